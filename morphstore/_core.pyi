from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

WHY_NO_CUDA: str  # empty if `_cuda` was built

def builds() -> dict[str, bool]:
    """Each kernel build, fastest first, and whether this processor can run it."""

def train(
    pool: Any,
    probes: list[Any],
    build: str,
    threads: int,
    finished: Callable[[int, dict[str, Any]], None],
) -> None:
    """Train `Probe`s on a `Pool`, calling `finished` with each one's index and `Outcome` fields."""

def attend(
    queries: NDArray[Any],
    key_values: NDArray[Any],
    asking: NDArray[Any],
    tokens: NDArray[Any],
    heads: int,
    build: str,
    /,
) -> NDArray[Any]:
    """The contexts of csrc/cpu/attention.h. Values are float32, or bfloat16's bits as int16."""

def attend_in_float64(
    queries: NDArray[Any],
    key_values: NDArray[Any],
    asking: NDArray[Any],
    tokens: NDArray[Any],
    heads: int,
    build: str,
    /,
) -> NDArray[Any]:
    """The same for float32 values, with each context rounded only once."""

def int8_builds() -> list[str]:
    """Those that this processor can run, fastest first. They all give the same bits."""

def int8_activation(values: NDArray[Any], name: str, build: str, /) -> NDArray[Any]:
    """What `Int8Layer.multiply` applies: gelu, gelu_tanh, swish, or nothing for ""."""

class Int8Layer:
    """The linear layer of csrc/cpu/int8/matrix.h, from float32 weights as (outputs, inputs)."""

    def __init__(self, weights: NDArray[Any], bias: NDArray[Any] | None, build: str, /) -> None: ...
    def multiply(self, values: NDArray[Any], then: str, threads: int, /) -> NDArray[Any]:
        """From (tokens, inputs) to (tokens, outputs), with the activation `then`."""

def canonical_examples(
    sentence_offsets: NDArray[Any],
    sentence_bytes: NDArray[Any],
    anchors: NDArray[Any],
    label_offsets: NDArray[Any],
    label_bytes: NDArray[Any],
    /,
) -> NDArray[Any]:
    """The bytes of `hashing.canonical` for each example's words, anchor and label."""
