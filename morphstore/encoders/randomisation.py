"""Random weights for a model, as before pretraining.

The architecture says how each weight is drawn, and morphstore's own generator draws it. That of
torch may change between versions, and one fingerprint would then stand for two models.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import NormalDist
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import initialization

from morphstore import hashing, rng
from morphstore.encoders.architecture import skeleton, text_config, text_half
from morphstore.encoders.blocks import spare_modules
from morphstore.encoders.layers import Layers

_CHUNK = 1 << 20  # draws at a time: an embedding table has hundreds of millions
_BERT_DEVIATION = 0.02
# BERT's `embeddings`, XLM's `layer_norm_emb`, Llama's `embed_tokens`, GPT-2's `wte`, T5's `shared`.
_EMBEDDINGS = re.compile(r"(decoder\.)?\w*emb|(wte|wpe|shared)\.")
# Their layer 0 has weights of other names too. A store may hold rows from before those were kept.
_OTHER_EMBEDDINGS = ("albert", "ctrl", "rembert")

Step = tuple[str, *tuple[float, ...]]  # an operation and its numbers


def recipe_of(config: Any, kind: str) -> str | None:
    """A digest of how the architecture initialises its weights. None if it does so as BERT does."""
    network = skeleton(config)
    half, layers_only = text_half(network), kind == "random-layers"
    names = {n: w for n, w in half.named_parameters() if not (layers_only and _EMBEDDINGS.match(n))}
    steps = _initialise(network, names, None)
    plain = all(
        steps[name] in ([], [_plain_step(name, weights, half.config)]) or not weights.requires_grad
        for name, weights in names.items()
    )
    if plain and not (layers_only and text_config(config).model_type in _OTHER_EMBEDDINGS):
        return None
    return hashing.digest(steps)


def randomise(network: Any, layers: Layers, settings: dict[str, Any]) -> None:
    """Of the whole network, the part that `layers` runs. `settings` are the identity's."""
    half, key = layers.network, rng.stream_key(settings["seed"], rng.Stream.RANDOM_MODEL)
    spare = spare_modules(half, layers.depth)
    held = {w for part in half.modules() if part not in spare for w in part.parameters(False)}
    names = {name: weights for name, weights in half.named_parameters() if weights in held}
    if settings["kind"] == "random-layers":
        kept = layers.embedding_weights() if layers.corrected else set()
        names = {n: w for n, w in names.items() if not (w in kept or _EMBEDDINGS.match(n))}
    steps = _initialise(network, names, key) if "recipe" in settings else {}
    # With a recipe, only what it left out. Fixed tables, such as sinusoids, stay.
    for name, weights in names.items():
        if weights.requires_grad and not steps.get(name):
            operation, *numbers = _plain_step(name, weights, half.config)
            if operation == "fill_":
                weights.data = torch.full_like(weights, *numbers)
            else:
                weights.data = _drawn(_named(key, name), weights, operation, numbers)


def _plain_step(name: str, weights: Tensor, config: Any) -> Step:
    """Matrices are normal, biases 0 and gains 1."""
    if name.endswith("bias") or weights.ndim == 1:
        return "fill_", 0.0 if name.endswith("bias") else 1.0
    deviation = getattr(config, "initializer_range", getattr(config, "init_std", _BERT_DEVIATION))
    return "normal_", 0.0, deviation


def _initialise(
    network: Any, names: dict[str, Tensor], key: rng.Bits | None
) -> dict[str, list[Step]]:
    """Run the architecture's initialiser on these weights, and return what it did to each."""
    for part in (*network.modules(), *network.parameters(), *network.buffers()):
        part.__dict__.pop("_is_hf_initialized", None)  # or what was loaded would be spared
    mode = _Drawing(network, names, key)
    with _truncating_by_inverse(), torch.random.fork_rng([]), mode:
        torch.manual_seed(0 if key is None else int(key))  # for any other way of drawing
        network.initialize_weights()
    return mode.steps


class _Drawing(TorchDispatchMode):
    """Takes torch's draws from our generator, and lets only the given weights change.

    With no key, it only takes notes.
    """

    def __init__(self, network: Any, names: dict[str, Tensor], key: rng.Bits | None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._key = key
        self._owners: dict[object, str | None] = {
            **{weights.untyped_storage(): None for weights in network.parameters()},
            **{weights.untyped_storage(): name for name, weights in names.items()},
        }
        self._sizes = {name: weights.numel() for name, weights in names.items()}
        # Under no name are the draws that go into no weight directly.
        self.steps: dict[str, list[Step]] = {name: [] for name in ("", *names)}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        operation, kwargs = func.overloadpacket.__name__, kwargs or {}
        if operation in ("rand", "rand_like", "randn", "randn_like"):
            drawing = "normal_" if operation.startswith("randn") else "uniform_"
            return self._apply(drawing, func(*args, **kwargs), [], lambda: None)
        if not operation.endswith("_"):
            return func(*args, **kwargs)
        numbers = [float(value) for value in args[1:] if isinstance(value, int | float)]
        if operation == "zero_":
            operation, numbers = "fill_", [0.0]
        return self._apply(operation, args[0], numbers, lambda: func(*args, **kwargs))

    def _apply(
        self, operation: str, target: Tensor, numbers: list[float], run: Callable[[], object]
    ) -> Tensor:
        name = self._owners.get(target.untyped_storage(), "")
        if name is None:
            return target
        if random := operation in ("normal_", "uniform_"):
            numbers += [0.0, 1.0][len(numbers) :]
        steps, whole = self.steps[name], target.numel() == self._sizes.get(name)
        if whole and (random or operation in ("fill_", "copy_")):
            steps.clear()
        # The padding's row is set to zero. No row of ours depends on it.
        padding = name and not whole and target.ndim == 1 and (operation, numbers) == ("fill_", [0])
        if (name or random) and not padding:
            steps.append((operation, *numbers))
        if self._key is not None and random:
            own = _named(self._key, name if whole else f"{name}/{len(steps)}")
            target.copy_(_drawn(own, target, operation, numbers))
        elif self._key is not None:
            run()
        return target


@contextmanager
def _truncating_by_inverse() -> Iterator[None]:
    """torch's own way to draw from a truncated normal has changed between versions."""

    def truncated(tensor: Tensor, mean: float, std: float, a: float, b: float, **_: Any) -> Tensor:
        low, high = map(NormalDist(mean, std).cdf, (a, b)) if std else (0.5, 0.5)
        shares = torch.empty_like(tensor, dtype=torch.float64).uniform_(low, high)
        if tensor.is_meta:
            return tensor.normal_(mean, std).clamp_(a, b)
        return tensor.copy_(torch.special.ndtri(shares) * std + mean)

    functions = initialization.TORCH_INIT_FUNCTIONS
    before, functions["trunc_normal_"] = functions["trunc_normal_"], truncated
    try:
        yield
    finally:
        functions["trunc_normal_"] = before


def _named(key: rng.Bits, name: str) -> rng.Bits:
    return rng.draw(key, int(hashing.digest(name)[:8], 16))


def _drawn(key: rng.Bits, like: Tensor, operation: str, numbers: list[float]) -> Tensor:
    """`numbers` are a normal's mean and deviation, or a uniform's bounds."""
    first, second = numbers
    values = torch.empty(count := like.numel(), dtype=like.dtype)
    for start in range(0, count, _CHUNK):
        bits = rng.draw(key, np.arange(start, min(start + _CHUNK, count)))
        uniform = torch.from_numpy((bits + 0.5) / 2**32)
        normal = operation == "normal_"
        spread = second * torch.special.ndtri(uniform) if normal else (second - first) * uniform
        values[start : start + _CHUNK] = (first + spread).to(
            torch.promote_types(like.dtype, torch.float32)
        )
    return values.view(like.shape)
