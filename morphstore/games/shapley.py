"""Exact Shapley values of accuracy, with the uncertainty from test sentences and from seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb

import numpy as np
from numpy.typing import NDArray

from morphstore import _core

# Puts the ends of a 95% interval within about 3% of its half-width of their limits.
_DRAWS = 2000


@dataclass(frozen=True)
class Scores:
    """One game's results."""

    # For each distinct view, (seeds, examples): whether each probe got each test example right.
    correct: Sequence[NDArray[np.bool_]]
    views: NDArray[np.intp]  # for each coalition, its index in `correct`
    sentences: NDArray[np.int32]  # for each test example, its sentence's number from 0


@dataclass(frozen=True)
class Values:
    """A line for each player. `points` and `percent` hold estimate, low and high."""

    points: NDArray[np.float64]
    percent: NDArray[np.float64]  # NaN if the total's interval includes zero
    seed_error: NDArray[np.float64]  # in points; NaN if no view has two seeds


def shapley_values(games: Sequence[Scores], threads: int) -> list[Values]:
    means = [np.array([c.mean(axis=0) for c in game.correct])[game.views] for game in games]
    solved = _core.shapley(
        [(mean, game.sentences) for mean, game in zip(means, games, strict=True)], _DRAWS, threads
    )
    return [
        Values(100 * values[:-1], 100 * shares[:-1], 100 * _seed_error(game))
        for game, (values, shares) in zip(games, solved, strict=True)
    ]


def _seed_error(game: Scores) -> NDArray[np.float64]:
    """Each value's standard error over seeds. A view with one seed gets the others' variance."""
    players = len(game.views).bit_length() - 1
    seeds = np.array([len(correct) for correct in game.correct])
    if seeds.max() == 1:
        return np.full(players, np.nan)
    squares = np.array([correct.mean(axis=1).var() for correct in game.correct]) * seeds
    pooled = squares.sum() / (seeds - 1).sum()
    variance = np.where(seeds > 1, squares / np.maximum(seeds - 1, 1), pooled) / seeds

    coalitions = np.arange(len(game.views))
    order_share = np.array([1 / (players * comb(players - 1, size)) for size in range(players)])
    errors = np.empty(players)
    for player in range(players):
        without = coalitions[(coalitions >> player) % 2 == 0]
        share = order_share[np.bitwise_count(without)]
        gained = np.bincount(game.views[without + (1 << player)], share, len(seeds))
        lost = np.bincount(game.views[without], share, len(seeds))
        errors[player] = np.sqrt((gained - lost) ** 2 @ variance)
    return errors
