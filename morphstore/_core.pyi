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

def canonical_examples(
    sentence_offsets: NDArray[Any],
    sentence_bytes: NDArray[Any],
    anchors: NDArray[Any],
    label_offsets: NDArray[Any],
    label_bytes: NDArray[Any],
    /,
) -> NDArray[Any]:
    """The bytes of `hashing.canonical` for each example's words, anchor and label."""
