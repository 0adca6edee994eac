"""Shapley interaction values of pairs of players (Grabisch and Roubens, 1999)."""

from itertools import combinations
from math import comb

import numpy as np

from morphstore.games.shapley import Scores
from morphstore.intervals import within
from morphstore.intervals.student import Floats


def interaction_values(game: Scores) -> Floats:
    """In points, of an exact game: estimate, low and high for each of `combinations(players, 2)`.

    A value is what one player adds with the other present, less what it adds without, averaged
    over the orders in which the others and the pair can arrive.
    """
    players, coalitions = game.players, np.arange(len(game.views))
    share = np.array([1 / ((players - 1) * comb(players - 2, n)) for n in range(players - 1)])
    pairs = np.array([one | other for one, other in combinations(1 << np.arange(players), 2)])
    sign = np.where(np.bitwise_count(coalitions & pairs[:, None]) == 1, -1, 1)
    weights = sign * share[np.bitwise_count(coalitions & ~pairs[:, None])]
    return within.sums(game.conditions, game.by_view(weights))[:, :3]
