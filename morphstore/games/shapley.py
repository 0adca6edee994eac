"""Shapley values of accuracy, with the uncertainty from test sentences, seeds and sampling."""

from dataclasses import dataclass
from functools import cache
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from morphstore import _core, metrics
from morphstore.games.sampling import Members


class Sample(NamedTuple):
    """The coalitions of a game that is not played in full."""

    coalitions: Members  # in the order of `sampling.sample`
    present: int  # the coalition of the players that some sentence has


@dataclass(frozen=True)
class Scores:
    """One game's results."""

    correct: NDArray[np.bool_]  # (probes, examples): whether each probe got each test example right
    seeds: NDArray[np.intp]  # how many of the probes, in order, each distinct view has
    views: NDArray[np.intp]  # for each coalition, its index in `seeds`
    sentences: NDArray[np.int32]  # for each test example, its sentence's number from 0
    sample: Sample | None = None

    @property
    def players(self) -> int:
        everyone = int(self.sample.coalitions[-1]) if self.sample else len(self.views) - 1
        return everyone.bit_length()

    def means(self) -> NDArray[np.float64]:
        """(coalitions, examples): over each coalition's probes, of which most have only one."""
        starts, seeds = (np.cumsum(self.seeds) - self.seeds)[self.views], self.seeds[self.views]
        hits: NDArray[np.float64] = self.correct[starts].astype(np.float64)
        for seed in range(1, seeds.max()):
            hits[seeds > seed] += self.correct[starts[seeds > seed] + seed]
        hits[seeds > 1] /= seeds[seeds > 1, None]
        return hits


@dataclass(frozen=True)
class Values:
    """A line for each player. `points` and `percent` hold estimate, low and high."""

    points: NDArray[np.float64]
    percent: NDArray[np.float64]  # NaN if the total's interval includes zero
    seed_error: NDArray[np.float64]  # in points; NaN if no view has two seeds
    sampling_margin: NDArray[np.float64]  # in points: half of a 95% interval; 0 in an exact game


def shapley_values(game: Scores) -> Values:
    values, shares, weights, errors = _core.shapley(
        game.means(), game.sentences, game.players, metrics.DRAWS, *game.sample or ()
    )
    points, percent, margin = 100 * values[:-1], 100 * shares[:-1], np.zeros(game.players)
    if game.sample:
        # Each pair of coalitions is an observation, and all values but one are free.
        freedom = len(game.views) // 2 - 1 - (game.sample.present.bit_count() - 1)
        margin = 100 * errors * metrics.student_factor(freedom)
        points, percent = _widened(points, margin), _widened(percent, margin / (values[-1, 0] or 1))
        by_view = np.array([np.bincount(game.views, own) for own in weights])
    else:
        by_view = _exact_weights(game)
    return Values(points, percent, 100 * np.sqrt(by_view**2 @ _seed_variance(game)), margin)


def _widened(estimates: NDArray[np.float64], margin: NDArray[np.float64]) -> NDArray[np.float64]:
    """Intervals that also cover an independent error of this margin."""
    value, low, high = estimates.T
    below, above = np.hypot(value - low, margin), np.hypot(high - value, margin)
    return np.column_stack([value, value - below, value + above])


def _seed_variance(game: Scores) -> NDArray[np.float64]:
    """Of each view's mean accuracy. A view with one seed gets the others' pooled variance."""
    seeds = game.seeds
    if seeds.max() == 1:
        return np.full(len(seeds), np.nan)
    starts, accuracy = np.cumsum(seeds) - seeds, game.correct.mean(axis=1)
    deviations = accuracy - np.repeat(np.add.reduceat(accuracy, starts) / seeds, seeds)
    squares = np.add.reduceat(deviations**2, starts)
    pooled = squares.sum() / (seeds - 1).sum()
    return np.asarray(np.where(seeds > 1, squares / np.maximum(seeds - 1, 1), pooled) / seeds)


def _exact_weights(game: Scores) -> NDArray[np.float64]:
    """(players, views): each value is this sum of the views' scores."""
    weights = np.empty((game.players, len(game.seeds)))
    for player, (without, share) in enumerate(_arrivals(game.players)):
        gained = np.bincount(game.views[without + (1 << player)], share, len(game.seeds))
        weights[player] = gained - np.bincount(game.views[without], share, len(game.seeds))
    return weights


@cache
def _arrivals(players: int) -> list[tuple[NDArray[np.intp], NDArray[np.float64]]]:
    """For each player, the coalitions it can join, and the share of orders in which it does."""
    coalitions = np.arange(2**players)
    order_share = np.array([1 / (players * comb(players - 1, size)) for size in range(players)])
    joinable = (coalitions[(coalitions >> player) % 2 == 0] for player in range(players))
    return [(without, order_share[np.bitwise_count(without)]) for without in joinable]
