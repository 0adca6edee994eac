import tracemalloc
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from morphstore.games.shapley import Scores, shapley_values

some_games = given(st.integers(2, 6), st.integers(0, 10_000))


def random_scores(players, seed, examples=20, seeds=2):
    """(coalitions, seeds, examples), where more players get more examples right."""
    chance = np.random.default_rng(seed)
    odds = 0.15 + 0.7 * np.bitwise_count(np.arange(2**players)) / players
    return chance.random((2**players, seeds, examples)) < odds[:, None, None]


def solve(correct, views=None, sentences=None):
    views = np.arange(len(correct)) if views is None else views
    sentences = np.arange(correct[0].shape[1]) if sentences is None else sentences
    seeds = np.array([len(view) for view in correct])
    return shapley_values(Scores(np.concatenate(list(correct)), seeds, views, np.int32(sentences)))


@some_games
def test_values_are_the_mean_gain_over_all_orders(players, seed):
    correct = random_scores(players, seed)
    accuracy = correct.mean(axis=(1, 2))
    orders = list(permutations(range(players)))
    gains = np.zeros(players)
    for order in orders:
        coalition = 0
        for player in order:
            gains[player] += accuracy[coalition | 1 << player] - accuracy[coalition]
            coalition |= 1 << player
    assert_allclose(solve(correct).points[:, 0], 100 * gains / len(orders), atol=1e-9)


@some_games
def test_efficiency(players, seed):
    correct = random_scores(players, seed, examples=60)
    values = solve(correct)
    assert values.points[:, 0].sum() == pytest.approx(
        100 * (correct[-1].mean() - correct[0].mean())
    )
    assert values.percent[:, 0].sum() == pytest.approx(100)


@some_games
def test_symmetry(players, seed):
    coalitions = np.arange(2**players)
    views = np.where(coalitions % 4 == 2, coalitions - 1, coalitions)  # player 1 counts as 0 does
    values = solve(random_scores(players, seed), views)
    assert_allclose(values.points[0], values.points[1], atol=1e-9)


@some_games
def test_a_null_player_gets_exactly_zero(players, seed):
    null = seed % players
    values = solve(random_scores(players, seed), np.arange(2**players) & ~(1 << null))
    assert values.points[null].tolist() == [0, 0, 0]
    assert values.seed_error[null] == 0


def test_intervals_match_a_bootstrap_that_recomputes_the_denominator():
    """The seeds agree, so only the sentences count."""
    correct = random_scores(2, 0, examples=400, seeds=1).repeat(2, axis=1)
    none, a, b, both = correct.mean(axis=1)
    picks = np.random.default_rng(0).integers(400, size=(10_000, 400))
    points = 100 * ((a - none + both - b) / 2)[picks].mean(axis=1)
    percent = points / (both - none)[picks].mean(axis=1)
    values = solve(correct)
    for draws, own in ((points, values.points[0]), (percent, values.percent[0])):
        # The 2.5% quantile of 10,000 draws has a standard error of 0.027 deviations.
        assert_allclose(own[1:], np.quantile(draws, [0.025, 0.975]), atol=4 * 0.027 * draws.std())


def test_the_unit_is_the_sentence_and_not_the_example():
    correct = random_scores(3, 1, examples=50)
    copied = solve(np.repeat(correct, 4, axis=2), sentences=np.repeat(np.arange(50), 4))
    assert_allclose(copied.points, solve(correct).points, atol=1e-9)


@pytest.mark.parametrize("seeds", [1, 3])
def test_percentages_are_null_when_the_total_may_be_zero(seeds):
    correct = random_scores(3, 0, examples=100, seeds=seeds)
    correct[-1] = np.roll(correct[0], 1)
    correct[-1, :, :2] = True
    values = solve(correct)
    assert values.points[:, 0].sum() > 0
    assert np.isnan(values.percent).all()


def test_one_seed_gives_values_and_no_intervals():
    values = solve(random_scores(3, 0, examples=100, seeds=1))
    for estimates in (values.points, values.percent):
        assert np.isfinite(estimates[:, 0]).all()
        assert np.isnan(estimates[:, 1:]).all()
    assert np.isnan(values.seed_error).all()


def test_luck_that_all_coalitions_share_under_a_seed_cancels():
    lucky = np.arange(60) < 6 * np.random.default_rng(0).permutation(10)[:, None]
    values = solve([lucky] * 8)
    assert_allclose(values.seed_error, 0, atol=1e-6)


def test_the_seed_error_predicts_the_spread_over_retrainings():
    chance = np.random.default_rng(0)
    seeds = [10, 3, 3, 1, 3, 1, 1, 10]
    runs = [solve([chance.random((n, 30)) < 0.5 for n in seeds]) for _ in range(300)]
    spread = np.std([run.points[:, 0] for run in runs], axis=0)
    predicted = np.sqrt(np.mean([run.seed_error**2 for run in runs], axis=0))
    assert_allclose(predicted, spread, rtol=4 / np.sqrt(2 * 300))


def test_memory_is_less_than_a_float_for_each_probe_and_sentence():
    correct = random_scores(3, 0, examples=5000, seeds=20)
    solve(correct[:, :2, :10])  # whatever it imports is not counted
    tracemalloc.start()
    solve(correct)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * correct.size
