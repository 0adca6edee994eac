from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

from morphstore.games.interactions import interaction_values
from morphstore.games.shapley import Scores


def values_of(correct):
    views, sentences = np.arange(len(correct)), np.arange(correct.shape[1], dtype=np.int32)
    twice = Scores(correct.repeat(2, axis=0), np.full(len(correct), 2), views, sentences)
    return interaction_values(twice)


@pytest.mark.parametrize("players", [3, 4, 9])
def test_values_are_shapiq_s(players):
    from shapiq import ExactComputer

    correct = np.random.default_rng(players).random((2**players, 50)) < 0.6
    accuracy = 100 * correct.mean(axis=1)
    exact = ExactComputer(n_players=players, game=lambda c: accuracy[c @ (1 << np.arange(players))])
    theirs = exact("SII", order=2)
    wanted = [theirs[pair] for pair in combinations(range(players), 2)]
    assert_allclose(values_of(correct)[:, 0], wanted, atol=1e-9)


def test_intervals_cover_the_overlap_of_two_players_and_a_null_player_has_none():
    """Either of the first two solves 40% of the sentences."""
    chance, either = np.random.default_rng(0), np.arange(8)[:, None] & 3 > 0
    runs = np.array([values_of(either & (chance.random(200) < 0.4)) for _ in range(200)])
    assert 0.9 <= np.mean((runs[:, 0, 1] <= -40) & (runs[:, 0, 2] >= -40)) <= 0.99
    assert_allclose(runs[:, 1:, 0], 0, atol=1e-9)
