"""Intervals and tests: within a task over its test sentences, and across tasks over their means."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri, stdtr, stdtrit

from morphstore.metrics import bootstrap_weights

Floats = NDArray[np.float64]

LEVEL = 0.05
# In points. Scores are ratios of small whole numbers, so anything less is rounding error.
ZERO = 1e-9


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    p: float = np.nan


def resampled(hits: Floats, totals: Floats) -> Floats:
    """A score in each bootstrap draw. A task's draws are always the same, so they are paired."""
    weights = bootstrap_weights(hits.shape[1])
    return np.asarray(100 * np.mean(weights @ hits.T / (weights @ totals.T).clip(ZERO), axis=1))


def central(value: float, draws: Floats) -> Estimate:
    """With the central 95% of the draws in which it is defined."""
    defined = draws[np.isfinite(draws)]
    low, high = np.quantile(defined, [LEVEL / 2, 1 - LEVEL / 2]) if len(defined) else [np.nan] * 2
    return Estimate(value, low, high)


def score_interval(score: float, hits: Floats, totals: Floats) -> Estimate:
    """No draw of a perfect score differs, so it gets Clopper and Pearson's bound, as does zero."""
    margin = 100 * (1 - (LEVEL / 2) ** (1 / hits.shape[1]))
    if min(score, 100 - score) < ZERO:
        return Estimate(score, max(score - margin, 0), min(score + margin, 100))
    return central(score, resampled(hits, totals))


def bootstrap_test(difference: float, draws: Floats, sentences: int) -> Estimate:
    """Student's test with the bootstrap's standard error, which unlike a count of draws can give
    the small p that a correction for hundreds of tasks needs."""
    if sentences < 2:
        return Estimate(difference, np.nan, np.nan)
    return _student(
        difference, float(draws.std() * np.sqrt(sentences / (sentences - 1))), sentences
    )


def t_test(differences: ArrayLike) -> Estimate:
    """Of a mean against zero, which for differences is the paired t-test."""
    values = np.asarray(differences, float)
    if len(values) < 2:
        return Estimate(values[0] if len(values) else np.nan, np.nan, np.nan)
    return _student(values.mean(), values.std(ddof=1) / np.sqrt(len(values)), len(values))


def _student(mean: float, error: float, count: int) -> Estimate:
    if error < ZERO:  # all differences are equal, and only their signs are evidence
        tied = abs(mean) < ZERO
        return Estimate(0, 0, 0, 1) if tied else Estimate(mean, np.nan, np.nan, 2.0 ** (1 - count))
    margin = stdtrit(count - 1, 1 - LEVEL / 2) * error
    return Estimate(mean, mean - margin, mean + margin, 2 * stdtr(count - 1, -abs(mean) / error))


def bonferroni(p: "pd.Series[float]") -> "pd.Series[float]":
    """The family is every test in the series that could be made."""
    return (p * p.count()).clip(upper=1)


def pearson(x: ArrayLike, y: ArrayLike) -> Estimate:
    """With Fisher's interval. Undefined for under four pairs, or for a constant."""
    pairs = np.array([x, y], float)
    count = pairs.shape[1]
    if count < 4 or np.ptp(pairs, axis=1).min() < ZERO:
        return Estimate(np.nan, np.nan, np.nan)
    r = np.corrcoef(pairs)[0, 1]
    margin = ndtri(1 - LEVEL / 2) / np.sqrt(count - 3)
    with np.errstate(divide="ignore"):
        low, high = np.tanh(np.arctanh(r) + np.array([-margin, margin]))
        return Estimate(
            r, low, high, 2 * stdtr(count - 2, -abs(r) * np.sqrt((count - 2) / (1 - r * r)))
        )


def means(table: pd.DataFrame, by: Sequence[str], value: str) -> pd.DataFrame:
    """Each group's mean over the `tasks` in which the value is defined, with `low` and `high`.

    Those are Student's interval over tasks. A group of one task keeps that task's own, if any.
    """
    groups = table.groupby(list(by), sort=False)
    summary = groups[value].agg(tasks="count", mean="mean", deviation="std")
    count = summary["tasks"].to_numpy(float)
    margin = stdtrit(count - 1, 1 - LEVEL / 2) * summary["deviation"] / np.sqrt(count)
    ends: dict[str, Any] = {"low": summary["mean"] - margin, "high": summary["mean"] + margin}
    for end in ends.keys() & set(table.columns):
        ends[end] = ends[end].where(count != 1, groups[end].first())
    return pd.DataFrame({"tasks": summary["tasks"], value: summary["mean"], **ends}).reset_index()


def by_groups(
    table: pd.DataFrame, groupings: Sequence[str], by: Sequence[str], value: str
) -> pd.DataFrame:
    """The `means` of all tasks and then of each grouping, under `by` and `group`."""
    parts = [
        means(grouped(table, name).sort_values("group", kind="stable"), ["by", "group", *by], value)
        for name in ("all", *groupings)
    ]
    return pd.concat(parts, ignore_index=True)


def grouped(table: pd.DataFrame, name: str) -> pd.DataFrame:
    return table.assign(by=name, group="all" if name == "all" else table[name])


def with_estimates(
    table: pd.DataFrame, name: str, estimates: Sequence[Estimate], p: bool = False
) -> pd.DataFrame:
    values = np.array(estimates, float).reshape(-1, 4).T
    columns = dict(zip([name, "low", "high", *(["p"] if p else [])], values, strict=False))
    return table.assign(**columns).reset_index(drop=True)
