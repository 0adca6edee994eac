"""Shapley interaction values of pairs of players (Grabisch and Roubens, 1999)."""

from itertools import combinations
from math import comb

import numpy as np
from numpy.typing import NDArray

from morphstore import metrics
from morphstore.games.shapley import Scores


def interaction_values(game: Scores) -> NDArray[np.float64]:
    """In points, of an exact game: estimate, low and high for each of `combinations(players, 2)`.

    A value is what one player adds with the other present, less what it adds without, averaged
    over the orders in which the others and the pair can arrive.
    """
    players, means = game.players, game.means()
    coalitions = np.arange(len(means))
    share = np.array([1 / ((players - 1) * comb(players - 2, n)) for n in range(players - 1)])
    by_sentence = []
    for one, other in combinations(1 << np.arange(players), 2):
        rest = coalitions[coalitions & (one | other) == 0]
        beside = means[rest | one | other] - means[rest | other]
        alone = means[rest | one] - means[rest]
        by_example = share[np.bitwise_count(rest)] @ (beside - alone)
        by_sentence.append(np.bincount(game.sentences, by_example))
    sums, sizes = 100 * np.array(by_sentence), np.bincount(game.sentences)
    weights = metrics.bootstrap_weights(len(sizes))
    low, high = np.quantile(sums @ weights.T / (weights @ sizes), [0.025, 0.975], axis=1)
    return np.column_stack([sums.sum(axis=1) / sizes.sum(), low, high])
