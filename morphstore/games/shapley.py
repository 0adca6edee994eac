"""Exact Shapley values of accuracy, with the uncertainty from test sentences and from seeds."""

from dataclasses import dataclass
from functools import cache
from math import comb

import numpy as np
from numpy.typing import NDArray

from morphstore import _core

# Puts the ends of a 95% interval within about 3% of its half-width of their limits.
_DRAWS = 2000


@dataclass(frozen=True)
class Scores:
    """One game's results."""

    correct: NDArray[np.bool_]  # (probes, examples): whether each probe got each test example right
    seeds: NDArray[np.intp]  # how many of the probes, in order, each distinct view has
    views: NDArray[np.intp]  # for each coalition, its index in `seeds`
    sentences: NDArray[np.int32]  # for each test example, its sentence's number from 0


@dataclass(frozen=True)
class Values:
    """A line for each player. `points` and `percent` hold estimate, low and high."""

    points: NDArray[np.float64]
    percent: NDArray[np.float64]  # NaN if the total's interval includes zero
    seed_error: NDArray[np.float64]  # in points; NaN if no view has two seeds


def shapley_values(game: Scores) -> Values:
    ((values, shares),) = _core.shapley([(_means(game), game.sentences)], _DRAWS, 1)
    return Values(100 * values[:-1], 100 * shares[:-1], 100 * _seed_error(game))


def _means(game: Scores) -> NDArray[np.float64]:
    """(coalitions, examples): over each coalition's probes, of which most have only one."""
    starts, seeds = (np.cumsum(game.seeds) - game.seeds)[game.views], game.seeds[game.views]
    hits: NDArray[np.float64] = game.correct[starts].astype(np.float64)
    for seed in range(1, seeds.max()):
        hits[seeds > seed] += game.correct[starts[seeds > seed] + seed]
    hits[seeds > 1] /= seeds[seeds > 1, None]
    return hits


def _seed_error(game: Scores) -> NDArray[np.float64]:
    """Each value's standard error over seeds. A view with one seed gets the others' variance."""
    players, seeds = len(game.views).bit_length() - 1, game.seeds
    if seeds.max() == 1:
        return np.full(players, np.nan)
    starts, accuracy = np.cumsum(seeds) - seeds, game.correct.mean(axis=1)
    deviations = accuracy - np.repeat(np.add.reduceat(accuracy, starts) / seeds, seeds)
    squares = np.add.reduceat(deviations**2, starts)
    pooled = squares.sum() / (seeds - 1).sum()
    variance = np.where(seeds > 1, squares / np.maximum(seeds - 1, 1), pooled) / seeds

    errors = np.empty(players)
    for player, (without, share) in enumerate(_arrivals(players)):
        gained = np.bincount(game.views[without + (1 << player)], share, len(seeds))
        lost = np.bincount(game.views[without], share, len(seeds))
        errors[player] = np.sqrt((gained - lost) ** 2 @ variance)
    return errors


@cache
def _arrivals(players: int) -> list[tuple[NDArray[np.intp], NDArray[np.float64]]]:
    """For each player, the coalitions it can join, and the share of orders in which it does."""
    coalitions = np.arange(2**players)
    order_share = np.array([1 / (players * comb(players - 1, size)) for size in range(players)])
    joinable = (coalitions[(coalitions >> player) % 2 == 0] for player in range(players))
    return [(without, order_share[np.bitwise_count(without)]) for without in joinable]
