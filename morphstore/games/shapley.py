"""Shapley values of a score, with the uncertainty from test sentences, seeds and sampling."""

from dataclasses import dataclass
from functools import cache, cached_property
from math import comb
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from morphstore.games.regression import Fit, regress
from morphstore.games.sampling import Members
from morphstore.intervals import within
from morphstore.intervals.conditions import Conditions, Tally, by_sentence, pooled
from morphstore.intervals.student import ZERO, Floats


class Sample(NamedTuple):
    """The coalitions of a game that is not played in full."""

    coalitions: Members  # in the order of `sampling.sample`
    present: int  # the coalition of the players that some sentence has


@dataclass(frozen=True)
class Scores:
    """One game's results."""

    correct: NDArray[Any]  # (probes, examples): each probe's hits, such as whether it was right
    seeds: NDArray[np.intp]  # how many of the probes, in order, each distinct view has
    views: NDArray[np.intp]  # for each coalition, its index in `seeds`
    sentences: NDArray[np.int32]  # for each test example, its sentence's number from 0
    sample: Sample | None = None
    totals: NDArray[Any] | None = None  # of each example, if they are not all 1
    floor: float = 0  # the worst score
    seeded: bool = True  # whether another seed could give another probe

    @property
    def players(self) -> int:
        everyone = int(self.sample.coalitions[-1]) if self.sample else len(self.views) - 1
        return everyone.bit_length()

    @cached_property
    def conditions(self) -> Conditions:
        """One for each view."""
        hits = by_sentence(self.correct, self.sentences)
        totals = np.bincount(self.sentences, self.totals)
        return pooled(Tally.of(hits, totals, floor=self.floor), self.seeds, self.seeded)

    def by_view(self, weights: Floats) -> Floats:
        """From weights of the coalitions. Those of a player that changes no view cancel exactly."""
        summed = np.array([np.bincount(self.views, own, len(self.seeds)) for own in weights])
        return np.where(np.abs(summed) < ZERO, 0, summed)


@dataclass(frozen=True)
class Values:
    """A line for each player. `points` and `percent` hold estimate, low and high.

    If there are seeds and no view has two, there are no intervals, and no `seed_error`.
    """

    points: Floats
    percent: Floats  # NaN if the total's interval includes zero
    seed_error: Floats  # in points
    sampling_margin: Floats  # in points: half of a 95% interval; 0 in an exact game


def shapley_values(game: Scores) -> Values:
    conditions = game.conditions
    if game.sample:
        fit = regress(*game.sample, conditions, game.views)
    else:
        fit = Fit(_exact_weights(game.players), *np.zeros((2, game.players)))
    weights = game.by_view(fit.weights)
    points = within.sums(conditions, weights, fit.unexplained)[:, :3]
    percent = within.ratios(conditions, weights, weights.sum(axis=0), fit.unexplained)[:, :3]
    if not within.is_clear(conditions, weights.sum(axis=0)):
        percent[:] = np.nan
    return Values(points, percent, np.sqrt(conditions.seed_noise(weights).variance), fit.margin)


@cache
def _exact_weights(players: int) -> Floats:
    """(players, coalitions): plus the share of the orders in which a player has just joined a
    coalition, or minus that in which it is about to."""
    coalitions = np.arange(2**players)
    holds = coalitions >> np.arange(players)[:, None] & 1
    order_share = np.array([1 / (players * comb(players - 1, size)) for size in range(players)])
    return np.asarray((2 * holds - 1) * order_share[np.bitwise_count(coalitions) - holds])
