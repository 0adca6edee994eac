"""Estimates as columns of tables, and their means over tasks."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from morphstore.intervals import across, student
from morphstore.intervals.student import Estimate


def bonferroni(p: "pd.Series[float]") -> "pd.Series[float]":
    """The family is every test in the series that could be made."""
    return (p * p.count()).clip(upper=1)


def implied_p(table: pd.DataFrame, value: str, null: ArrayLike = 0) -> "pd.Series[float]":
    """From the interval alone, so it is below the level just where that leaves out `null`."""
    gap = table[value] - np.asarray(null)
    margin = (table[value] - table["low"]).where(gap > 0, table["high"] - table[value])
    return pd.Series(student.p_value(gap, margin / student.factor(np.inf), np.inf), table.index)


def corrected_means(
    table: pd.DataFrame, by: Sequence[str], value: str, null: float = 0
) -> pd.DataFrame:
    """The `means` with their tests against `null`, as one family for Bonferroni's correction."""
    own = table.assign(p=table["p"] if "p" in table else implied_p(table, value, null))
    ends = [value, "low", "high"]
    own[ends] -= null
    found = means(own, by, value, p=True)
    found[ends] += null
    return found.assign(p_corrected=bonferroni(found["p"]))


def means(table: pd.DataFrame, by: Sequence[str], value: str, p: bool = False) -> pd.DataFrame:
    """Each group's mean over the `tasks` in which the value is defined, with `low` and `high`.

    The table has a `language`, and each task's own `low`, `high` and `p` if there are any.
    """
    estimates = table.reindex(columns=[value, "low", "high", "p"]).to_numpy(float)
    defined, languages = ~np.isnan(estimates[:, 0]), table["language"].to_numpy()
    numbers = table.groupby(list(by), sort=False).ngroup().to_numpy()
    firsts = np.unique(numbers, return_index=True)[1]
    groups = [np.flatnonzero((numbers == number) & defined) for number in range(len(firsts))]
    summary = table.iloc[firsts][list(by)].assign(
        tasks=[len(own) for own in groups], languages=[len(set(languages[own])) for own in groups]
    )
    found = [across.mean(estimates[own], languages[own]) for own in groups]
    return with_estimates(summary, value, found, p)


def by_groups(
    table: pd.DataFrame, groupings: Sequence[str], by: Sequence[str], value: str
) -> pd.DataFrame:
    """The `means` of all tasks and then of each grouping, under `by` and `group`."""
    parts = [
        means(grouped(table, name), ["by", "group", *by], value) for name in ("all", *groupings)
    ]
    return pd.concat(parts, ignore_index=True)


def grouped(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """With `by` and `group`, in the order of the groups."""
    named = table.assign(by=name, group="all" if name == "all" else table[name])
    return named.sort_values("group", kind="stable")


def with_estimates(
    table: pd.DataFrame, name: str, estimates: Sequence[Estimate], p: bool = False
) -> pd.DataFrame:
    values = np.array(estimates, float).reshape(-1, 4).T
    columns = dict(zip([name, "low", "high", *(["p"] if p else [])], values, strict=False))
    return table.assign(**columns).reset_index(drop=True)
