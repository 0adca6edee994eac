"""A user's own encoder: any object with a `name` and an `encode`."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any, Protocol
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from morphstore import rng
from morphstore.encoders.identity import Model
from morphstore.encoders.requests import Request
from morphstore.encoders.usercode.loading import Code, code_of, load
from morphstore.encoders.usercode.versions import (
    PREFIX,
    identity_of,
    model_of,
    record_of,
    recorded,
    written_code,
)
from morphstore.encoders.usercode.versions import is_importable as is_importable
from morphstore.errors import ModelError, first_line
from morphstore.progress import log
from morphstore.store.catalog import Catalog, EncoderRecord
from morphstore.store.rows import Indices

if TYPE_CHECKING:
    from torch import Tensor

_FORMS = f"Give {PREFIX}FILE.py:NAME or {PREFIX}MODULE:NAME, where NAME is an encoder or its class."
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
        """With its code, it stands for its rows. So it must change with its arguments and data."""

    def encode(self, sentences: list[list[str | None]], targets: list[int]) -> ArrayLike:
        """Return each target's vectors, as (rows, layers, dim). A masked word is None."""


# A study holds only text, so objects wait here under their names, for as long as their owner does.
_given: WeakValueDictionary[str, Encoder] = WeakValueDictionary()


def as_texts(models: Iterable[object]) -> list[str]:
    """The values of --model for names, paths and encoder objects, which are then remembered."""
    texts = []
    objects: dict[str, Encoder] = {}
    for model in models:
        if isinstance(model, str) or not hasattr(model, "encode"):
            texts.append(str(model))
            continue
        name = (encoder := _checked(model)).name
        if objects.setdefault(name, encoder) is not encoder:
            raise ValueError(f"two encoders have the name {name!r}. Give each its own")
        try:
            _given[name] = encoder
        except TypeError:
            raise ValueError(f"{name} has slots. Add __weakref__ to them") from None
        texts.append(f"{name}={PREFIX}{name}")
    return texts


def own_model(place: str, catalog: Catalog, storage: str, offline: bool) -> Model | None:
    """Offline, no code runs. The store's record serves for all that needs no new rows."""
    if offline or not (found := _find(place)):
        model = recorded(place, _current_code(place, catalog), catalog, storage, reading=True)
        if model is None and not offline:
            raise _absent(place)
        return model
    encoder, code = found
    new = _described(encoder, identity_of(f"{encoder.name}#{code.digest}", storage))
    record = catalog.encoder(new.fingerprint)
    if record and not _agree(record, new):
        raise ModelError(
            f"--model: {encoder.name} gives other vectors than the encoder that the store has "
            "under that name. Give it a new name, or switch off what is random in it, such as "
            "dropout."
        )
    return model_of(place, record or new, code)


def planned_model(place: str, catalog: Catalog, storage: str, layers: int) -> Model | None:
    """For a dry run, which runs no code that a text names. It has at least `layers` layers."""
    if not is_importable(place):
        return own_model(place, catalog, storage, offline=False)
    if (code := _current_code(place, catalog)) is None:
        raise ModelError(
            f"--model: cannot load {place} (there is no such file or module). {_FORMS}"
        )
    if model := recorded(place, code, catalog, storage, reading=False):
        return model
    identity = identity_of(f"{place}#{code.digest}", storage)
    known = catalog.name(PREFIX + place)
    if known and (earlier := record_of(known["content"], catalog, storage)):
        return model_of(
            place, replace(earlier, identity=identity, layers=max(layers, earlier.layers))
        )
    log.warning(
        f"A dry run does not run {place}, so its layers and width are unknown. The plan takes "
        "each to be as small as it can be."
    )
    return model_of(place, EncoderRecord(identity, PREFIX + place, layers, 1, False, time.time()))


def check_distinct(model: Model, others: Iterable[Model]) -> None:
    """Of one study's encoders. Versions that are asked for as NAME#VERSION may share a name."""
    for other in others:
        named = "encoder" in other.encoder.identity and other.encoder.name == model.encoder.name
        if not named or other.source.content in other.source.name:
            continue
        same = other.source.content == model.source.content and _agree(other.encoder, model.encoder)
        if not same and model.source.content not in model.source.name:
            raise ModelError(
                f"--model: two encoders, {other.source.name} and {model.source.name}, have the "
                f"name {model.encoder.name.removeprefix(PREFIX)!r}. Give each its own."
            )


def _current_code(place: str, catalog: Catalog) -> Code | None:
    if is_importable(place):
        return written_code(place, catalog)
    return code_of(_given[place]) if place in _given else None


class OwnRows:
    """Gives a user's `Encoder` the interface of `forward.Encoder`."""

    mask = "[MASK]"

    def __init__(self, model: Model) -> None:
        place = model.source.name.removeprefix(PREFIX)
        if not (found := _find(place)):
            raise _absent(place)
        encoder, code = found
        if f"{encoder.name}#{code.digest}" != model.source.content:
            raise ModelError(
                f"--model: {place}, or a module that it imports, has changed since the command "
                "began, or is another on this machine. Run the command again."
            )
        self._encoder, self._shape = encoder, (model.encoder.layers, model.encoder.dim)

    def encode(
        self, requests: Sequence[Request], depth: int | None = None
    ) -> Iterator[tuple[Indices, "Tensor"]]:
        import torch

        for start in range(0, len(requests), _BATCH_ROWS):
            batch = np.arange(start, min(start + _BATCH_ROWS, len(requests)))
            each = [requests[i].by_word() for i in batch.tolist()]
            words, sizes = list(chain(*each)), np.array(list(map(len, each)))
            parts = (words[n : n + _BATCH_ROWS] for n in range(0, len(words), _BATCH_ROWS))
            rows = np.concatenate([_rows(self._encoder, part, self._shape) for part in parts])
            means = np.add.reduceat(rows, sizes.cumsum() - sizes) / sizes[:, None, None]
            yield batch, torch.from_numpy(means.astype(np.float32))

    def report(self, task: str) -> None:
        pass


def _find(place: str) -> tuple[Encoder, Code] | None:
    if not is_importable(place):
        encoder = _given.get(place)
        return None if encoder is None else (encoder, code_of(encoder))
    try:
        found, code = load(place)
        return _checked(found), code
    except Exception as error:  # whatever the user's code raises
        raise ModelError(
            f"--model: cannot load {place} ({type(error).__name__}: {first_line(error)}). {_FORMS}"
        ) from error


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
            f"--model: {encoder.name} is called causal, but its vectors depend on the words after "
            "the target. Take `causal` away."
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
