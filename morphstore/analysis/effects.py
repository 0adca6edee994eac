"""Perturbations' effects: the share of the unperturbed score that is lost, in percent."""

from itertools import combinations

import numpy as np
import pandas as pd

from morphstore.analysis.comparison import beside
from morphstore.analysis.scores import ABOUT, balanced, groupings, varying
from morphstore.analysis.statistics import (
    bonferroni,
    by_groups,
    corrected_means,
    means,
    with_estimates,
)
from morphstore.intervals import across, within
from morphstore.intervals.student import LEVEL, Estimate


def by_task(scores: pd.DataFrame) -> pd.DataFrame:
    """With intervals. An unperturbed score of zero has no effects."""
    pairs = _pairs(scores)
    estimates = list(
        map(within.loss, pairs["tally"], pairs["tally_against"], pairs["tally_against"])
    )
    table = pairs[[*ABOUT, "perturbation", "score", "score_against"]]
    table = table.rename(columns={"score_against": "unperturbed"})
    table = with_estimates(table, "effect", estimates, p=True)
    return table.assign(p_corrected=bonferroni(table["p"]))


def by_group(effects: pd.DataFrame) -> pd.DataFrame:
    return by_groups(effects, groupings(effects), ["model", "perturbation"], "effect")


def overall(effects: pd.DataFrame) -> pd.DataFrame:
    """Each model's means over the same tasks, so that they can be ranked."""
    rows, by = balanced(effects, "perturbation", 1), ["model", "perturbation"]
    table, scores = (
        corrected_means(rows, by, "effect"),
        rows.groupby(by)[["score", "unperturbed"]].mean(),
    )
    return pd.concat([table.iloc[:, :4].join(scores, by), table.iloc[:, 4:]], axis=1)


def leaders(scores: pd.DataFrame) -> dict[str, str]:
    """By model, the perturbation whose `overall` effect is clearly above each of the others'.

    All of these tests must pass, so they need no correction.
    """
    found = {}
    for model, own in balanced(_pairs(scores), "perturbation", 1).groupby("model", sort=False):
        first = own["perturbation"] == own.groupby("perturbation")["effect"].mean().idxmax()
        gaps = _gaps(own[first], own[~first], ["task", "model"])
        p = means(gaps, ["perturbation_other"], "difference", p=True)["p"]
        if len(p) and (p < LEVEL).all():
            found[str(model)] = own["perturbation"][first].iloc[0]
    return found


def left_against_right(scores: pd.DataFrame) -> pd.DataFrame:
    """For each model and each N, the effect of `lN` less that of `rN`, on the tasks with both."""
    pairs = _pairs(scores)
    left, right = (pairs[pairs["perturbation"].str.fullmatch(f"{side}[0-9]+")] for side in "lr")
    left, right = (
        own.assign(words=own["perturbation"].str[1:].astype(int)) for own in (left, right)
    )
    tasks = _gaps(left, right, ["task", "model", "words"])
    groups = tasks.assign(larger=tasks["difference"] > 0).groupby(["model", "words"], sort=False)
    sides = groups.agg(
        left=("effect", "mean"), right=("effect_other", "mean"), left_larger=("larger", "sum")
    )
    table = corrected_means(tasks, ["model", "words"], "difference")
    return pd.concat([table.iloc[:, :4], sides.reset_index(drop=True), table.iloc[:, 4:]], axis=1)


def _gaps(first: pd.DataFrame, other: pd.DataFrame, on: list[str]) -> pd.DataFrame:
    """Of two parts of the `_pairs`: the first's effect less the other's."""
    both = first.merge(other, on=on, suffixes=("", "_other"))
    estimates = map(within.loss, both["tally"], both["tally_other"], both["tally_against"])
    return with_estimates(both, "difference", list(estimates), p=True)


def correlations(effects: pd.DataFrame) -> pd.DataFrame:
    """Pearson's r over tasks, for each two perturbations, within a model and between models."""
    columns = {
        name: own.set_index("task")["effect"]
        for name, own in effects.groupby(["model", "perturbation"], sort=False)
    }
    languages = effects.groupby("task")["language"].first()
    rows: list[tuple[object, ...]] = []
    estimates: list[Estimate] = []
    for first, second in combinations(columns, 2):
        x, y = columns[first].align(columns[second], join="inner")
        if not np.isnan((estimate := across.correlation(x, y, languages[x.index])).value):
            rows.append((*first, *second, len(x), languages[x.index].nunique()))
            estimates.append(estimate)
    names = ["model", "perturbation", "other_model", "other_perturbation", "tasks", "languages"]
    table = with_estimates(pd.DataFrame(rows, columns=names), "r", estimates, p=True)
    return table.assign(p_corrected=bonferroni(table["p"]))


def _pairs(scores: pd.DataFrame) -> pd.DataFrame:
    rows = varying(scores, "perturbation")
    plain = rows["perturbation"] == "none"
    pairs = beside(rows[~plain], rows[plain & (rows["score"] > 0)], ["task", "model"])
    return pairs.assign(effect=100 - 100 * pairs["score"] / pairs["score_against"])
