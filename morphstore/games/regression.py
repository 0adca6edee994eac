"""Shapley values from some of the coalitions, by the weighted regression that is exact on all.

A coalition S and its complement give one equation. With T the total, p players present and k of
them in S, the values are T / p + b, where b sums to zero and

    (v(S) - v(not S)) / 2 - (k / p - 1 / 2) T   is fitted by   (membership - k / p) . b
"""

from math import comb
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from morphstore.games.sampling import Members
from morphstore.intervals import student
from morphstore.intervals.conditions import Conditions
from morphstore.intervals.student import ZERO, Floats


class Fit(NamedTuple):
    weights: Floats  # (players, coalitions): each value is this sum of the coalitions' scores
    margin: Floats  # of the values around those of the whole game, on the same sentences and seeds
    unexplained: Floats  # what is left of it without the noise of those sentences and seeds


def regress(
    coalitions: Members, present: int, conditions: Conditions, views: NDArray[np.intp]
) -> Fit:
    """Each coalition has one of the conditions' `views`. A player not `present` gets zeros."""
    players, firsts = int(coalitions[-1]).bit_length(), coalitions[1:-1:2]
    here = present >> np.arange(players) & 1
    members = (firsts[:, None] >> np.arange(players)) & here
    share = members.sum(axis=1) / here.sum()
    design, tilt = (members - share[:, None]) * here, share - 0.5

    # A size's part of the Shapley kernel is shared among the pairs that were drawn of it.
    size = np.minimum(np.bitwise_count(firsts), players - np.bitwise_count(firsts)).astype(int)
    drawn, halved = np.bincount(size)[size], np.where(2 * size == players, 0.5, 1)
    weighted = design.T * halved / (size * (players - size) * drawn)
    # The design is zero along these directions, so they change no solution but make it unique.
    pulls = np.linalg.solve(weighted @ design + np.outer(here, here) + np.diag(1 - here), weighted)

    weights = np.empty((players, len(coalitions)))
    weights[:, 1:-1:2], weights[:, 2:-1:2] = pulls / 2, -pulls / 2
    weights[:, -1] = here / here.sum() - pulls @ tilt
    weights[:, 0] = -weights[:, -1]

    # The jackknife: how far each value moves if a pair is left out.
    lines = np.column_stack([conditions.scores, conditions.pulls])[views]
    sides = (lines[1:-1:2] - lines[2:-1:2]) / 2 - np.outer(tilt, lines[-1] - lines[0])
    squares = (sides - design @ (pulls @ sides)) ** 2
    slack = np.maximum(1 - (pulls.T * design).sum(axis=1), ZERO)
    undrawn = 1 - drawn / (halved * [comb(players, own) for own in size])
    moves = (pulls / slack) ** 2 * undrawn
    kept = np.zeros_like(weights)
    kept[:, 1:-1] = weights[:, 1:-1] * np.sqrt(undrawn / slack).repeat(2)
    seeds = conditions.seed_noise(np.array([np.bincount(views, own) for own in kept]))
    variance = moves @ squares[:, 0]
    noise = moves @ squares[:, 1:].sum(axis=1) + np.maximum(seeds.variance - seeds.counted, 0)
    factor = student.factor(len(firsts) - (here.sum() - 1))  # all values but one are free
    return Fit(weights, factor * np.sqrt(variance), factor * np.sqrt((variance - noise).clip(0)))
