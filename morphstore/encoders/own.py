"""A user's own encoder: any object with a `name` and an `encode`."""

import re
import runpy
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Protocol
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from morphstore import hashing, rng
from morphstore.encoders.identity import Model
from morphstore.encoders.requests import Request
from morphstore.encoders.sources import Source
from morphstore.errors import ModelError, first_line
from morphstore.machine import user_path
from morphstore.store.catalog import Catalog, EncoderRecord
from morphstore.store.rows import Indices

if TYPE_CHECKING:
    from torch import Tensor

PREFIX = "encoder:"
_BATCH_ROWS = 64
# Layers differ widely if one is this many times the size of another. mBERT's are within 2.
_UNEVEN = 5
# Shares of a layer's size within which two rows count as the same.
_SAME_HERE = 0.03  # more than another batch moves a layer in 16 bits
_SAME_ANYWHERE = 0.1  # more than another processor does
_SKETCH = 16  # numbers that stand for a layer of the sample
# The second differs from the first before the target, and the third only after it.
_SAMPLE = [
    Request(("The", "old", "dogs", "sleep", "."), 2, "last"),
    Request(("The", None, "dogs", "sleep", "."), 2, "last"),
    Request(("The", "old", "dogs", None, "!", "No"), 2, "last"),
]


class Encoder(Protocol):
    """What `model=` takes besides a model's name. It may also set `causal = True`."""

    @property
    def name(self) -> str:
        """Stands for its rows in every store, so it must change whenever they do."""

    def encode(self, sentences: list[list[str | None]], targets: list[int]) -> ArrayLike:
        """Return each target's vectors, as (rows, layers, dim). A masked word is None."""


# A study holds only text, so objects wait here under their names, for as long as their owner does.
_given: WeakValueDictionary[str, Encoder] = WeakValueDictionary()


def as_text(model: object) -> str:
    """The value of --model for a name, a path or an encoder object, which is then remembered."""
    if isinstance(model, str) or not hasattr(model, "encode"):
        return str(model)
    encoder = _checked(model)
    try:
        _given[encoder.name] = encoder
    except TypeError:
        raise ValueError(f"{encoder.name} has slots. Add __weakref__ to them") from None
    return f"{encoder.name}={PREFIX}{encoder.name}"


def is_importable(place: str) -> bool:
    return ":" in place


def own_model(place: str, catalog: Catalog, storage: str, offline: bool) -> Model | None:
    """By its name alone, the store's record serves for all that needs no new rows."""
    encoder = None if offline else _find(place)
    known = catalog.name(PREFIX + place) or {"content": place}
    name = encoder.name if encoder else known["content"]
    identity = {"encoder": name, "precision": "its own precision", "storage": storage}
    record = catalog.encoder(hashing.digest(identity))
    if encoder:
        new = _described(encoder, identity)
        if record and not _agree(record, new):
            raise ModelError(
                f"--model: {name} gives other rows than the encoder that the store has under that "
                "name. Give it a new name, or switch off what is random in it, such as dropout."
            )
        record = record or new
    if record is None and not offline:
        raise _absent(place)
    return Model(Source(PREFIX + place, name), record) if record else None


class OwnRows:
    """Gives a user's `Encoder` the interface of `forward.Encoder`."""

    mask = "[MASK]"

    def __init__(self, model: Model) -> None:
        place = model.source.name.removeprefix(PREFIX)
        encoder = _find(place)
        if encoder is None or encoder.name != model.source.content:
            raise _absent(place)
        self._encoder, self._shape = encoder, (model.encoder.layers, model.encoder.dim)

    def encode(
        self, requests: Sequence[Request], depth: int | None = None
    ) -> Iterator[tuple[Indices, "Tensor"]]:
        import torch

        for start in range(0, len(requests), _BATCH_ROWS):
            batch = np.arange(start, min(start + _BATCH_ROWS, len(requests)))
            rows = _rows(self._encoder, [requests[i] for i in batch.tolist()], self._shape)
            yield batch, torch.from_numpy(rows)

    def report(self, task: str) -> None:
        pass


def _find(place: str) -> Encoder | None:
    if not is_importable(place):
        return _given.get(place)
    module, _, name = place.rpartition(":")
    try:
        if not module.endswith(".py"):
            return _imported(module, name, None)
        file = user_path(module).resolve()
        return _imported(str(file), name, file.read_bytes())
    except Exception as error:  # whatever the user's code raises
        raise ModelError(
            f"--model: cannot load {place} ({type(error).__name__}: {first_line(error)}). Give "
            f"{PREFIX}FILE.py:NAME or {PREFIX}MODULE:NAME, where NAME is an encoder or its class."
        ) from error


@lru_cache(maxsize=1)
def _imported(module: str, name: str, code: bytes | None) -> Encoder:
    """A file runs again once its code changes. A class or a function is called."""
    found = resolve_name(f"{module}:{name}") if code is None else runpy.run_path(module)[name]
    return _checked(found() if isinstance(found, type) or not hasattr(found, "encode") else found)


def _checked(model: Any) -> Encoder:
    name = getattr(model, "name", None)
    if isinstance(model, type):
        raise ValueError(f"{model.__name__} is a class. Give an object of it")
    if not hasattr(model, "encode") or not re.fullmatch(r"[\w.+@-]+", str(name or "")):
        raise ValueError(
            "an encoder needs an `encode` and a `name` of letters, digits and . + @ -, and this "
            f"one's name is {name!r}"
        )
    encoder: Encoder = model
    return encoder


def _described(encoder: Encoder, identity: dict[str, Any]) -> EncoderRecord:
    """From its rows for the sample, which also test its claim to be causal."""
    rows, causal = _rows(encoder, _SAMPLE, None), bool(getattr(encoder, "causal", False))
    centred = rows - rows.mean(axis=2, keepdims=True) * (rows.shape[2] > 1)
    if causal and not _near(centred[2], centred[0], _SAME_HERE):
        raise ModelError(
            f"--model: {encoder.name} is called causal, but its row depends on the words after the "
            "target. Take `causal` away."
        )
    _, layers, dim = rows.shape
    sizes = np.linalg.norm(rows[0], axis=1)
    uneven = bool(sizes.max() > _UNEVEN * sizes[sizes > 0].min(initial=np.inf))
    # Random directions keep distances, roughly, so a few numbers show whether a layer has changed.
    directions = rng.signed_unit(rng.draw(0, np.arange(2 * dim * _SKETCH))).reshape(2, dim, -1)
    sample = np.einsum("rld,rds->ls", centred[:2], directions).ravel().tolist()
    name = PREFIX + encoder.name
    return EncoderRecord(identity, name, layers, dim, causal, time.time(), uneven, sample)


def _agree(first: EncoderRecord, second: EncoderRecord) -> bool:
    shapes = {(record.layers, record.dim, record.causal) for record in (first, second)}
    one, other = (np.array(record.sample).reshape(-1, _SKETCH) for record in (first, second))
    return len(shapes) == 1 and _near(one, other, _SAME_ANYWHERE)


def _near(first: NDArray[Any], second: NDArray[Any], share: float) -> bool:
    """Layer by layer, or a large one would hide a change in a small one."""
    apart, sizes = np.linalg.norm(first - second, axis=1), np.linalg.norm(second, axis=1)
    return bool((apart <= share * sizes).all())


def _rows(
    encoder: Encoder, requests: Sequence[Request], shape: tuple[int, int] | None
) -> NDArray[np.float32]:
    """The encoder's answer, checked. With no `shape`, any layers and width will do."""
    given: Any = encoder.encode([list(r.words) for r in requests], [r.target for r in requests])
    rows = np.empty(0, np.float32)
    with suppress(TypeError, ValueError):
        is_tensor = hasattr(given, "detach")
        rows = np.array(given.detach().float().cpu().numpy() if is_tensor else given, np.float32)
    if rows.ndim != 3 or not rows.size or rows.shape != (len(requests), *(shape or rows.shape[1:])):
        wanted = ", ".join(map(str, (len(requests), *(shape or ("layers", "dim")))))
        got = f"the shape {rows.shape}" if rows.ndim and rows.size else "no array of numbers"
        raise ModelError(
            f"--model: {encoder.name} returned {got} for {len(requests)} targets. Return an array "
            f"of shape ({wanted}); for one layer, rows[:, None]."
        )
    if not (finite := np.isfinite(rows).all(axis=(1, 2))).all():
        words = requests[int(finite.argmin())].words
        raise ModelError(f"--model: {encoder.name} returned a NaN or an infinity for {words}.")
    return rows


def _absent(place: str) -> ModelError:
    return ModelError(
        f"--model: this needs the encoder {place} itself. Pass the object as model=, or give "
        f"{PREFIX}FILE.py:NAME."
    )
