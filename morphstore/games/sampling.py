"""Which coalitions of a game to play, on a budget."""

from functools import cache
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from morphstore import rng

Members = NDArray[np.uint32]  # bit p of a coalition is set if it holds player p


def fewest(players: int) -> int:
    """A pair for each value to estimate, four more to estimate their error, and the two ends."""
    return min(2 * (players - 1 + 4) + 2, 2**players)


def sample(players: int, budget: int, seed: int) -> Members:
    """The empty coalition, pairs of a coalition and its complement, and the full one.

    Sizes take turns, and no pair repeats. A larger budget only adds pairs. If a small budget's
    pairs leave a value undetermined, or one of them cannot be spared, more are added.
    """
    strata = (
        own[rng.permutation(rng.draw(seed, size), len(own))] for size, own in _halves(players)
    )
    order = np.array([c for turn in zip_longest(*strata) for c in turn if c is not None], np.uint32)
    pairs = budget // 2 - 1
    while pairs < len(order) and not _determines(order[:pairs], players):
        pairs += 1
    full = 2**players - 1
    both = np.column_stack([order[:pairs], full - order[:pairs]])
    return np.concatenate([[0], both.ravel(), [full]]).astype(np.uint32)


@cache
def _halves(players: int) -> list[tuple[int, Members]]:
    """The smaller of each pair, by size. Of two halves, the one without the last player."""
    coalitions = np.arange(2**players, dtype=np.uint32)
    sizes = np.bitwise_count(coalitions)
    sizes[(2 * sizes == players) & (coalitions >> (players - 1) == 1)] = 0
    return [(size, coalitions[sizes == size]) for size in range(1, players // 2 + 1)]


def _determines(coalitions: Members, players: int) -> bool:
    """Whether they fix every value, and would still do so without any one of them."""
    members = (coalitions[:, None] >> np.arange(players)) & 1
    bases, singular, _ = np.linalg.svd(
        members - members.mean(axis=1, keepdims=True), full_matrices=False
    )
    spanning = bases[:, singular > 1e-9]
    leverage = float((spanning**2).sum(axis=1).max())
    return len(spanning.T) == players - 1 and leverage < 1 - 1e-9
