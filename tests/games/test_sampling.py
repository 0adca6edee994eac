import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from morphstore.games import sampling
from morphstore.games.regression import regress
from morphstore.games.shapley import Sample, Scores, shapley_values
from morphstore.intervals.conditions import Tally, paired

EXAMPLES = 200
player_counts = st.sampled_from([4, 5, 6, 7, 9, 15])
seeds = st.integers(0, 2**32 - 1)


def members(coalitions, players):
    return (np.asarray(coalitions)[:, None] >> np.arange(players)) & 1


def game(players=9, seed=0):
    """(coalitions, examples). Players stand in for each other, and each probe has its own luck."""
    chance = np.random.default_rng(seed)
    worth = 1.5 * 0.4 ** abs(np.arange(players) - players // 2)
    accuracy = 0.95 - 0.65 * np.exp(-members(range(2**players), players) @ worth)
    luck = 0.9 * chance.random(EXAMPLES) + 0.1 * chance.random((2**players, EXAMPLES))
    return luck < accuracy[:, None]


def solve(correct, coalitions=None, present=None):
    sample = None if coalitions is None else Sample(coalitions, present or len(correct) - 1)
    played = correct if coalitions is None else correct[coalitions]
    views, sentences = np.arange(len(played)), np.arange(EXAMPLES, dtype=np.int32)
    twice = Scores(played.repeat(2, axis=0), np.full(len(played), 2), views, sentences, sample)
    return shapley_values(twice)


@given(player_counts, st.integers(0, 60), seeds)
def test_samples_are_paired_nested_and_even_over_sizes(players, more, seed):
    budget, full = sampling.fewest(players) + 2 * more, 2**players - 1
    small, large = (sampling.sample(players, n, seed) for n in (budget, budget + 10))
    assert (small[0], small[-1]) == (0, full)
    assert len(set(small)) == len(small) >= min(budget, full + 1)
    assert (small[1:-1:2] + small[2:-1:2] == full).all()
    assert set(small) <= set(large)
    counts = np.bincount(np.bitwise_count(small))
    everything = np.bincount(np.bitwise_count(np.arange(full + 1)))
    if players % 2 == 0:  # a pair of halves adds two of that size
        counts[players // 2], everything[players // 2] = (
            counts[players // 2] / 2,
            everything[players // 2] / 2,
        )
    assert ((counts >= counts.max() - 1) | (counts == everything)).all()


def test_a_sample_never_changes_and_64_coalitions_suffice_for_9_players():
    assert sampling.sample(9, 26, 7)[:9].tolist() == [0, 128, 383, 272, 239, 276, 235, 300, 211]
    assert {len(sampling.sample(9, 64, seed)) for seed in range(200)} == {64}


def test_the_values_of_all_coalitions_and_of_a_sample_are_shapiq_s():
    from shapiq import ExactComputer
    from shapiq.approximator.regression.base import solve_regression

    correct = game()
    accuracy = correct.mean(axis=1) - correct[0].mean()
    theirs = ExactComputer(n_players=9, game=lambda c: accuracy[c @ (1 << np.arange(9))])("SV")
    exact = [100 * theirs[(player,)] for player in range(9)]
    assert_allclose(solve(correct).points[:, 0], exact, atol=1e-9)

    whole = solve(correct, sampling.sample(9, 512, 0))
    assert_allclose(whole.points, solve(correct).points, atol=1e-9)
    assert_allclose(whole.sampling_margin, 0, atol=1e-6)

    # shapiq's regression holds the sum to the total with a large weight on the full coalition.
    coalitions = sampling.sample(9, 64, 0)
    sizes = np.bitwise_count(coalitions[1:-1]).astype(int)
    weights = [*(1 / (sizes * (9 - sizes) * np.bincount(sizes)[sizes])), 1e6]
    theirs = solve_regression(
        members(coalitions[1:], 9), accuracy[coalitions[1:]], np.array(weights)
    )
    assert_allclose(solve(correct, coalitions).points[:, 0], 100 * theirs, atol=1e-4)


@given(st.sampled_from([5, 6, 9]), seeds)
def test_values_sum_to_the_total_and_absent_players_get_exactly_zero(players, seed):
    present = 2 ** (players - 1) - 2
    correct = game(players)[np.arange(2**players) & present]
    values = solve(correct, sampling.sample(players, sampling.fewest(players), seed), present)
    assert values.points[:, 0].sum() == pytest.approx(
        100 * (correct[-1].mean() - correct[0].mean())
    )
    assert not values.points[[0, -1]].any()
    whole = solve(correct, sampling.sample(players, 2**players, seed), present)
    assert_allclose(whole.points[1:-1], solve(correct).points[1:-1], atol=1e-9)


def test_a_game_of_pairwise_interactions_is_recovered_exactly_with_15_players():
    chance, coalitions = np.random.default_rng(0), sampling.sample(15, 64, 0)
    terms, held = np.triu(chance.random((15, 15))), members(coalitions, 15)
    scores = np.einsum("ci,ij,cj->c", held, terms, held)
    conditions = paired(*(Tally.of(np.array([[score / 100]]), np.ones(1)) for score in scores))
    fit = regress(coalitions, 2**15 - 1, conditions, np.arange(len(scores)))
    assert_allclose(fit.weights @ scores, (terms.sum(axis=0) + terms.sum(axis=1)) / 2)
    assert_allclose(fit.margin, 0, atol=1e-9)


@pytest.mark.parametrize("budget", [32, 64, pytest.param(256, marks=pytest.mark.full)])
def test_the_margin_covers_the_exact_values_and_widens_the_intervals(budget):
    correct = game()
    exact = solve(correct).points
    runs = [solve(correct, sampling.sample(9, budget, seed)) for seed in range(200)]
    covered = [abs(run.points[:, 0] - exact[:, 0]) <= run.sampling_margin for run in runs]
    assert 0.9 <= np.mean(covered) <= 0.99
    widths = np.mean([np.ptp(run.points, axis=1) for run in runs], axis=0)
    assert widths[4] > np.ptp(exact[4])


def test_the_seed_error_of_a_sample_predicts_the_spread_over_retrainings():
    chance, sample = np.random.default_rng(0), Sample(sampling.sample(5, 20, 0), 31)
    count = len(sample.coalitions)
    parts = np.full(count, 2), np.arange(count), np.arange(30, dtype=np.int32), sample
    runs = [
        shapley_values(Scores(chance.random((2 * count, 30)) < 0.5, *parts)) for _ in range(300)
    ]
    spread = np.std([run.points[:, 0] for run in runs], axis=0)
    predicted = np.sqrt(np.mean([run.seed_error**2 for run in runs], axis=0))
    assert_allclose(predicted, spread, rtol=4 / np.sqrt(2 * 300))
