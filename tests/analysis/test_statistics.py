import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.weightstats import DescrStatsW

from morphstore.analysis import statistics

samples = given(st.integers(4, 60), st.integers(0, 10_000))


def pairs(count, seed):
    x, noise = np.random.default_rng(seed).normal(size=(2, count))
    return x, 0.5 * x + noise + 0.3


@samples
def test_the_paired_test_is_scipy_s(count, seed):
    x, y = pairs(count, seed)
    theirs = stats.ttest_rel(x, y)
    assert_allclose(
        statistics.t_test(x - y), [np.mean(x - y), *theirs.confidence_interval(), theirs.pvalue]
    )


@samples
def test_the_correlation_is_scipy_s(count, seed):
    theirs = stats.pearsonr(*pairs(count, seed))
    expected = [theirs.statistic, *theirs.confidence_interval(), theirs.pvalue]
    assert_allclose(statistics.pearson(*pairs(count, seed)), expected)


@samples
def test_means_and_the_correction_are_those_of_statsmodels(count, seed):
    values, _ = pairs(count, seed)
    (row,) = statistics.means(pd.DataFrame({"g": 0, "v": [*values, np.nan]}), ["g"], "v").to_dict(
        "records"
    )
    assert row["tasks"] == count
    assert_allclose([row["low"], row["high"]], DescrStatsW(values).tconfint_mean())
    p = stats.norm.sf(values + 2)
    corrected = statistics.bonferroni(pd.Series([*p, np.nan]))
    assert_allclose(corrected[:-1], multipletests(p, method="bonferroni")[1])


def test_a_single_task_keeps_its_own_interval():
    table = pd.DataFrame({"g": [0, 1], "v": [5, np.nan], "low": [4, np.nan], "high": [7, np.nan]})
    summary = statistics.means(table, ["g"], "v")
    assert summary.iloc[0].tolist() == [0, 1, 5, 4, 7]
    assert summary["tasks"][1] == 0


def test_the_bootstrap_of_sentences_of_unequal_length_is_scipy_s():
    chance = np.random.default_rng(0)
    totals = chance.integers(1, 30, 300).astype(float)
    hits = chance.binomial(totals.astype(int), chance.beta(4, 1, 300)).astype(float)
    theirs = stats.bootstrap(
        (hits, totals),
        lambda hits, totals, axis: 100 * hits.sum(axis) / totals.sum(axis),
        paired=True,
        method="percentile",
        n_resamples=20_000,
        random_state=0,
    )
    draws = statistics.resampled(hits[None], totals[None])
    # With 2,000 draws, an end's own standard error is 0.06 of the estimate's, and the sd's is 1.6%.
    ours = statistics.central(0, draws)
    assert_allclose(ours[1:3], theirs.confidence_interval, atol=0.2 * theirs.standard_error)
    assert draws.std() == pytest.approx(theirs.standard_error, rel=0.05)


def test_the_bootstrap_test_of_one_word_sentences_is_the_paired_t_test():
    chance = np.random.default_rng(1)
    first, second = (chance.binomial(10, p, (1, 200)) / 10 for p in (0.8, 0.78))
    draws = [statistics.resampled(hits, np.ones((1, 200))) for hits in (first, second)]
    ours = statistics.bootstrap_test(100 * np.mean(first - second), draws[0] - draws[1], 200)
    theirs = stats.ttest_rel(100 * first[0], 100 * second[0])
    assert ours.high - ours.low == pytest.approx(np.ptp(theirs.confidence_interval()), rel=0.05)
    assert stats.t.isf(ours.p / 2, 199) == pytest.approx(abs(theirs.statistic), rel=0.05)


def test_what_cannot_be_estimated_is_null_and_equal_differences_count_by_sign():
    assert np.isnan(statistics.t_test([3.0])[1:]).all()
    assert np.isnan(statistics.bootstrap_test(3.0, np.full(9, 3.0), 1)[1:]).all()
    assert np.isnan(statistics.pearson([1, 2, 3], [1, 2, 4]).value)
    assert np.isnan(statistics.pearson([1, 1, 1, 1], [1, 2, 4, 5]).value)
    assert statistics.pearson([1, 2, 3, 4], [2, 4, 6, 8]) == pytest.approx((1, 1, 1, 0))
    assert statistics.t_test([0, 0, 0]).p == 1
    assert np.isnan(statistics.t_test([2, 2, 2]).low)
    perfect = statistics.score_interval(100, np.ones((1, 200)), np.ones((1, 200)))
    assert perfect.low == pytest.approx(100 * stats.binomtest(200, 200).proportion_ci().low)
    assert statistics.t_test([2, 2, 2]).p == stats.binomtest(3, 3).pvalue
