"""Perturbations' effects: the share of the unperturbed score that is lost, in percent."""

from collections.abc import Hashable
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from morphstore.analysis.comparison import beside
from morphstore.analysis.scores import ABOUT, balanced, groupings, varying
from morphstore.analysis.statistics import (
    Estimate,
    Floats,
    bonferroni,
    bootstrap_test,
    by_groups,
    central,
    means,
    pearson,
    resampled,
    t_test,
    with_estimates,
)


def by_task(scores: pd.DataFrame) -> pd.DataFrame:
    """With paired intervals over test sentences. An unperturbed score of zero has no effects."""
    pairs = _pairs(scores)
    estimates = [central(*_effect(pair)) for pair in pairs.to_dict("records")]
    table = pairs[[*ABOUT, "perturbation", "score", "score_against"]]
    return with_estimates(
        table.rename(columns={"score_against": "unperturbed"}), "effect", estimates
    )


def by_group(effects: pd.DataFrame) -> pd.DataFrame:
    return by_groups(effects, groupings(effects), ["model", "perturbation"], "effect")


def overall(effects: pd.DataFrame) -> pd.DataFrame:
    """Each model's means over the same tasks, so that they can be ranked."""
    return means(balanced(effects, "perturbation", 1), ["model", "perturbation"], "effect")


def left_against_right(scores: pd.DataFrame) -> pd.DataFrame:
    """For each model and each N, the effect of `lN` less that of `rN`, on the tasks with both."""
    pairs = _pairs(scores)
    pairs = pairs[pairs["perturbation"].str.fullmatch("[lr][0-9]+")]
    rows, estimates = [], []
    for (model, words), own in pairs.groupby(["model", pairs["perturbation"].str[1:]], sort=False):
        tasks = [
            task.sort_values("perturbation").to_dict("records")
            for _, task in own.groupby("task")
            if len(task) == 2
        ]
        if not tasks:
            continue
        effects = [(_effect(left), _effect(right)) for left, right in tasks]
        left, right = np.array([(a[0], b[0]) for a, b in effects]).T
        rows.append(
            (model, int(str(words)), len(tasks), left.mean(), right.mean(), sum(left > right))
        )
        if len(tasks) > 1:
            estimates.append(t_test(left - right))
        else:
            draws, sentences = effects[0][0][1] - effects[0][1][1], tasks[0][0]["hits"].shape[1]
            estimates.append(
                bootstrap_test(left[0] - right[0], draws[np.isfinite(draws)], sentences)
            )
    table = pd.DataFrame(rows, columns=["model", "words", "tasks", "left", "right", "left_larger"])
    table = with_estimates(table, "difference", estimates, p=True)
    return table.assign(p_corrected=bonferroni(table["p"]))


def correlations(effects: pd.DataFrame) -> pd.DataFrame:
    """Pearson's r over tasks, for each two perturbations, within a model and between models."""
    columns = {
        name: own.set_index("task")["effect"]
        for name, own in effects.groupby(["model", "perturbation"], sort=False)
    }
    rows: list[tuple[object, ...]] = []
    estimates: list[Estimate] = []
    for first, second in combinations(columns, 2):
        x, y = columns[first].align(columns[second], join="inner")
        if not np.isnan((estimate := pearson(x, y)).value):
            rows.append((*first, *second, len(x)))
            estimates.append(estimate)
    names = ["model", "perturbation", "other_model", "other_perturbation", "tasks"]
    return with_estimates(pd.DataFrame(rows, columns=names), "r", estimates, p=True)


def _pairs(scores: pd.DataFrame) -> pd.DataFrame:
    rows = varying(scores, "perturbation")
    plain = rows["perturbation"] == "none"
    return beside(rows[~plain], rows[plain & (rows["score"] > 0)], ["task", "model"])


def _effect(pair: dict[Hashable, Any]) -> tuple[float, Floats]:
    """The effect, and its bootstrap draws."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = resampled(pair["hits"], pair["totals"]) / resampled(
            pair["hits_against"], pair["totals_against"]
        )
    return 100 * (1 - pair["score"] / pair["score_against"]), 100 * (1 - ratios)
