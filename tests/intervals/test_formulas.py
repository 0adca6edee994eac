"""The formulas against other libraries', and at the edges."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.multitest import multipletests

from morphstore.analysis import statistics
from morphstore.intervals import across, student, within
from morphstore.intervals.conditions import Tally, paired

samples = given(st.integers(4, 60), st.integers(0, 10_000))


def tally(right, seeds=None):
    right = np.atleast_2d(right)
    return Tally.of(right, np.ones(right.shape[1]), range(len(right)) if seeds is None else seeds)


def bare(values):
    """Tasks with no interval of their own."""
    return np.array([student.Estimate(value) for value in values])


@samples
def test_over_seeds_and_over_even_languages_the_test_is_scipy_s(count, seed):
    values = np.random.default_rng(seed).normal(0.3, size=(count, 3))
    theirs = stats.ttest_1samp(values.mean(axis=1), 0)
    expected = [values.mean(), *theirs.confidence_interval(), theirs.pvalue]
    assert_allclose(student.over_seeds(values.mean(axis=1)), expected)
    assert_allclose(across.mean(bare(values.ravel()), np.arange(count).repeat(3)), expected)


@samples
def test_the_correction_is_that_of_statsmodels(count, seed):
    p = np.random.default_rng(seed).random(count) ** 4
    corrected = statistics.bonferroni(pd.Series([*p, np.nan]))
    assert_allclose(corrected[:-1], multipletests(p, method="bonferroni")[1])


def test_a_correlation_over_many_languages_is_scipy_s_and_copied_tasks_add_nothing():
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    y, theirs = 0.5 * x + noise, stats.pearsonr(x, 0.5 * x + noise)
    ours = across.correlation(x, y, range(300))
    assert ours.value == pytest.approx(theirs.statistic)
    assert ours.high - ours.low == pytest.approx(np.ptp(theirs.confidence_interval()), rel=0.15)
    assert_allclose(across.correlation(*np.repeat([x, y, range(300)], 4, axis=1)), ours)


def test_without_seeds_or_skew_a_difference_has_the_paired_t_test():
    first, second = np.repeat([[1, 0, 1, 0], [0, 1, 1, 0]], 50, axis=1)
    theirs = stats.ttest_rel(100 * first, 100 * second)
    ours = within.difference(tally(first, ()), tally(second, ()))
    assert_allclose(ours, [0, *theirs.confidence_interval(), 1], atol=1e-9)


def test_sentences_of_unequal_length_have_the_bootstrap_s_error():
    chance = np.random.default_rng(0)
    totals = chance.integers(1, 30, 300)
    hits = chance.binomial(totals, chance.beta(2, 2, 300))
    picks = chance.integers(300, size=(10_000, 300))
    draws = 100 * hits[picks].sum(axis=1) / totals[picks].sum(axis=1)
    ours = within.score(Tally.of(hits[None], totals))
    assert_allclose(ours[1:3], np.quantile(draws, [0.025, 0.975]), atol=0.15 * draws.std())


@pytest.mark.parametrize("count", [1, 12, 200])
def test_perfect_scores_and_ties_have_clopper_and_pearson_s_bound(count):
    bound = 100 * stats.binomtest(0, count).proportion_ci().high
    perfect, hopeless = tally(np.ones((10, count))), tally(np.zeros((10, count)))
    assert_allclose(within.score(perfect)[:3], [100, 100 - bound, 100])
    assert_allclose(within.score(hopeless)[:3], [0, 0, bound])
    assert_allclose(within.difference(perfect, perfect), [0, -bound, bound, 1])
    assert within.difference(perfect, hopeless).p == pytest.approx(
        stats.binomtest(count, count).pvalue
    )
    if count > 1:
        effect = within.loss(perfect, perfect, perfect)
        assert effect.low <= -bound * 0.99 < 0 < bound * 0.99 <= effect.high


def test_a_rare_kind_of_sentence_is_allowed_for_when_the_test_set_lacks_it():
    """One in 125 is always wrong, and the other errors are one probe's each."""
    chance = np.random.default_rng(0)
    runs = [(chance.random(200) > 0.008) & (chance.random((10, 200)) > 0.002) for _ in range(300)]
    _, low, high, _ = np.array([within.score(tally(right)) for right in runs]).T
    assert np.mean((low <= 99.2 * 0.998) & (high >= 99.2 * 0.998)) >= 0.93


@given(st.integers(1, 60), st.integers(2, 5), st.floats(0, 1), st.floats(0, 1))
def test_an_interval_has_width_stays_in_range_and_agrees_with_its_p(count, seeds, first, second):
    luck = np.random.default_rng(count).random((2, seeds, count))
    one, other = tally(luck[0] < first), tally(luck[1] < second)
    score, gap = within.score(one), within.difference(one, other)
    assert -1e-9 <= score.low <= score.value <= score.high <= 100 + 1e-9
    assert score.high - score.low > 1
    assert gap.high - gap.low > 1
    assert (gap.p < 0.05 - 1e-9) == (gap.low > 1e-9 or gap.high < -1e-9)


def test_shared_luck_cancels_only_between_the_same_seeds():
    right = np.arange(200) < 100 + 8 * np.arange(10)[:, None]
    same = within.difference(tally(right), tally(right))
    other = within.difference(tally(right), tally(right, range(10, 20)))
    assert same.high < 2 < 10 < other.high


def test_one_seed_has_no_interval_and_a_baseline_has_one():
    right = np.arange(200) < 150
    assert np.isnan(within.score(tally(right))[1:]).all()
    assert np.isnan(within.difference(tally(right), tally(right, ()))[1:]).all()
    assert within.score(tally(right, ())).low == pytest.approx(68.4, abs=0.3)  # Wilson's is 68.6


def test_a_mean_is_no_surer_than_its_tasks_and_a_single_task_keeps_its_interval():
    table = pd.DataFrame({"g": [0, 1], "v": [5, np.nan], "low": [4, np.nan], "high": [7, np.nan]})
    summary = statistics.means(table.assign(language="a"), ["g"], "v")
    assert summary.iloc[0].tolist() == [0, 1, 1, 5, 4, 7]
    assert summary["tasks"][1] == 0
    equal = np.array([[5.0, 1, 11, 0.01]] * 4)
    assert across.mean(equal, list("abcd"))[:3] == (5, 3, 8)
    assert across.mean(equal, list("aaaa"))[:3] == (5, 1, 11)


def test_what_cannot_be_estimated_is_null():
    assert np.isnan(student.over_seeds([3.0])[1:]).all()
    assert np.isnan(student.over_seeds([2, 2, 2])[1:]).all()
    assert np.isnan(across.mean(bare([2, 2, 2]), list("abc"))[1:]).all()
    assert np.isnan(across.correlation([1, 2, 3], [1, 2, 4], list("abc")).value)
    assert np.isnan(across.correlation([1, 1, 1, 1], [1, 2, 4, 5], list("abcd")).value)
    assert np.isnan(across.correlation([1, 2, 3, 4], [1, 2, 4, 5], list("aabb"))[1:]).all()


def test_a_share_is_as_uncertain_as_the_sentences_that_the_test_set_lacks_make_it():
    """The part hardly varies, and in step with the whole. Unseen sentences need not follow that."""
    none = np.arange(12) % 2 == 0
    nearly = np.vstack([none] * 9 + [~none])
    conditions = paired(*(tally(right) for right in (np.ones((10, 12)), [none] * 10, nearly)))
    _, low, high, _ = within.sums(conditions, [[0, -1, 1]])[0]
    share = within.ratios(conditions, [[0, -1, 1]], [1, -1, 0])[0]
    assert (low, high) == pytest.approx((-26.5, 26.5), abs=0.1)
    assert share[1] <= 100 * low / 50 < 100 * high / 50 <= share[2]


def test_scores_that_are_worked_out_together_are_each_one_s_own():
    chance = np.random.default_rng(0)
    totals = chance.integers(1, 5, (3, 40))
    tallies = [
        Tally.of(chance.random((len(seeds) or 2, 40)) < share, np.ones(40), seeds)
        for share in (0.5, 0.9, 1)
        for seeds in ((), (0,), (0, 1), range(5))
    ]
    tallies += [Tally.of(chance.integers(0, totals + 1), totals, range(3)) for _ in range(2)]
    alone = np.array([within.score(tally) for tally in tallies])
    assert np.array(within.scores(tallies)) == pytest.approx(alone, nan_ok=True)
