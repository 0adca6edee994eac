"""Paired differences: between models, and between two values of a setting."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from morphstore.analysis.scores import ABOUT, SETTINGS
from morphstore.analysis.statistics import bonferroni, grouped, means, with_estimates
from morphstore.intervals import student, within
from morphstore.intervals.student import LEVEL, ZERO

SIZES = ["train_size", "train_size_against"]

_PAIR = ["model", "against"]
_COUNTS = ["won", "lost", "tied", "clearly_won", "clearly_lost"]


def beside(rows: pd.DataFrame, base: pd.DataFrame, on: Sequence[str]) -> pd.DataFrame:
    """Each row with its base, whose columns end in `_against`."""
    return rows.merge(base, on=list(on), suffixes=("", "_against"))


def differences(pairs: pd.DataFrame, kept: Sequence[str]) -> pd.DataFrame:
    """For each of the pairs from `beside`."""
    estimates = list(map(within.difference, pairs["tally"], pairs["tally_against"]))
    table = pairs[[*ABOUT, *kept, "score", "score_against"]]
    return with_estimates(table, "difference", estimates, p=True)


def model_pairs(rows: pd.DataFrame, against: Sequence[str]) -> pd.DataFrame:
    """Every other model `beside` each of `against`, by task.

    A row may stand for `each` of its model's layers. It is then paired with the other's at that
    layer, or with the other's only row.
    """
    parts = [
        beside(rows[~rows["model"].isin(against[: i + 1])], rows[rows["model"] == base], ["task"])
        for i, base in enumerate(against)
    ]
    pairs = pd.concat(parts).rename(columns={"model_against": "against"})
    if "each" not in rows:
        return pairs
    own, other = pairs["each"], pairs["each_against"]
    pairs = pairs.assign(each=own.where(own != "", other).to_numpy())
    return pairs[(own == other) | (own == "") | (other == "")]


def setting_pairs(rows: pd.DataFrame, setting: str, value: str, title: str) -> pd.DataFrame:
    """The `nearest` row at each other value of a setting `beside` its counterpart at this one."""
    same = ["task", "model", *(name for name in SETTINGS if name != setting)]
    base = rows[rows[setting] == value].drop_duplicates(same)
    return beside(rows[rows["nearest"] & (rows[setting] != value)], base, same).assign(
        against=title
    )


def between_models(rows: pd.DataFrame, against: Sequence[str]) -> pd.DataFrame:
    return corrected(model_pairs(rows, against))


def standings(rows: pd.DataFrame, models: Sequence[str]) -> pd.DataFrame:
    """Each task's scores, and then their means over the tasks that all of these models have.

    `best` marks the highest of a line, and `clear` each that is clearly below that. The test scores
    choose the best, so the correction is for every two models: of all tasks, or of the means.
    """
    rows = rows.sort_values("model", key=lambda own: own.map(models.index), kind="stable")
    sizes = rows.groupby("task")["model"].transform("size")
    tops = rows.loc[rows.groupby("task")["score"].idxmax()]
    tasks = _standings(differences(beside(rows, tops.drop(columns=ABOUT[1:]), ["task"]), []), sizes)
    tasks = tasks.sort_values("task", kind="stable")
    shared = rows[sizes == len(models)]
    if (count := shared["task"].nunique()) < 2:
        return tasks.reset_index(drop=True)
    top = shared[shared["model"] == shared.groupby("model")["score"].mean().idxmax()]
    gaps = differences(beside(shared, top.drop(columns=ABOUT[1:]), ["task"]), [])
    mean = overall(gaps, ["model"]).assign(task=f"mean of {count} tasks")
    return pd.concat([tasks, _standings(mean, [len(models)] * len(models))], ignore_index=True)


def _standings(gaps: pd.DataFrame, sizes: ArrayLike) -> pd.DataFrame:
    """`gaps` are from the best of each line, and `sizes` say how many models its line has."""
    pairs = (np.asarray(sizes) - 1).sum() / 2
    best = gaps["difference"] > -ZERO
    p = (gaps["p"] * pairs).clip(upper=1).mask(best)
    table = gaps[["task", "model", "score", "difference", "low", "high"]].copy()
    table.loc[best, ["low", "high"]] = np.nan
    return table.assign(p_corrected=p, best=best, clear=p < LEVEL)


def corrected(
    pairs: pd.DataFrame, kept: Sequence[str] = (), seed_test: bool = False
) -> pd.DataFrame:
    """The `differences`, as one family for Bonferroni's correction."""
    table = differences(pairs, ["against", *kept, *SIZES])
    table["p_corrected"] = bonferroni(table["p"])
    if seed_test:
        both = zip(pairs["seed_scores"], pairs["seed_scores_against"], strict=True)
        table["p_seeds"] = [_seed_test(own, other) for own, other in both]
        table["p_seeds_corrected"] = bonferroni(table["p_seeds"])
    return table


def _seed_test(own: dict[int, float], other: dict[int, float]) -> float:
    """The first paper's p. A baseline has one score, under None, which pairs with every seed's."""
    seeds = [s for s in own | other if s is not None and _has(own, s) and _has(other, s)]
    return student.over_seeds([_at(own, seed) - _at(other, seed) for seed in seeds]).p


def _has(scores: dict[int, float], seed: int) -> bool:
    return seed in scores or None in scores


def _at(scores: dict[int, float], seed: int) -> float:
    return scores.get(seed, next(iter(scores.values())))


def across_tasks(
    tasks: pd.DataFrame,
    groupings: Sequence[str] = (),
    pair: Sequence[str] = tuple(_PAIR),
    summed: Sequence[str] = (),
) -> pd.DataFrame:
    """From `differences`: their mean and its test, over all tasks and in each group.

    A group of one task has that task's test. Each grouping is a family for Bonferroni's correction.
    """
    clear, difference = bonferroni(tasks["p"]) < LEVEL, tasks["difference"]
    won, lost = difference > ZERO, difference < -ZERO
    outcomes = (won, lost, ~won & ~lost, won & clear, lost & clear)
    tasks = tasks.assign(**dict(zip(_COUNTS, outcomes, strict=True)))
    parts = []
    for name in ("all", *groupings):
        ordered, by = grouped(tasks, name), ["by", "group", *pair]
        table, groups = means(ordered, by, "difference", p=True), ordered.groupby(by, sort=False)
        for column in ("score", "score_against"):
            table.insert(
                table.columns.tolist().index("difference"), column, groups[column].mean().to_numpy()
            )
        table[["low", "high"]] = table[["low", "high"]].clip(-100, 100)  # as over two languages
        table["p_corrected"] = bonferroni(table["p"])
        parts.append(
            table.join(groups[[*_COUNTS, *summed]].sum(min_count=1).reset_index(drop=True))
        )
    return pd.concat(parts, ignore_index=True)


def overall(tasks: pd.DataFrame, pair: Sequence[str]) -> pd.DataFrame:
    """As `across_tasks`, with no groups."""
    return across_tasks(tasks, (), pair).drop(columns=["by", "group"])


def listed(
    tasks: pd.DataFrame,
    groupings: Sequence[str],
    kept: Sequence[str],
    summed: Sequence[str],
    by_examples: Mapping[str, pd.DataFrame],
) -> pd.DataFrame:
    """From `corrected`: for each comparison its tasks, its groups and then all its tasks.

    `by_examples` has, under a column's name, the same with a row for each `group` of examples.
    """
    pair = [*_PAIR, *kept]
    pooled = across_tasks(tasks, groupings, pair, summed)
    parts = [
        across_tasks(own, ["group"], pair, ["examples"]).query("by != 'all'").assign(by=name)
        for name, own in by_examples.items()
    ]
    own = tasks.rename(columns={"task": "group"}).assign(by="task", tasks=1, languages=1)
    is_all = pooled["by"] == "all"
    table = pd.concat([own, pooled[~is_all], *parts, pooled[is_all]], ignore_index=True)
    more = [*own.filter(like="p_seeds").columns, *(["examples"] if parts else [])]
    order = table.groupby(pair, sort=False).ngroup().argsort(kind="stable")
    table = table.iloc[order][[*pair, *pooled.columns.drop(pair), *more]]
    counts = [name for name in (*_COUNTS, "examples") if name in table]
    return (
        table.astype(dict.fromkeys(counts, "Int64"))
        .rename(columns={"by": "scope"})
        .reset_index(drop=True)
    )
