from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_CLASSES: int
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

def shapley(
    games: Sequence[tuple[NDArray[np.float64], NDArray[np.int32]]], draws: int, threads: int
) -> list[tuple[NDArray[np.float64], NDArray[np.float64]]]:
    """For each game's scores and sentences, the values and shares of csrc/shapley/exact.h."""
