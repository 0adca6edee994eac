"""Task counts, scores by task and by group, and the hardest tasks."""

import numpy as np
import pandas as pd

from morphstore.analysis.scores import ABOUT, groupings
from morphstore.analysis.statistics import bonferroni, by_groups, implied_p, with_estimates
from morphstore.intervals import within
from morphstore.metrics import Correlation
from morphstore.tasks.metadata import GROUPS

_HARDEST = 20  # tasks of each metric


def task_counts(scores: pd.DataFrame) -> pd.DataFrame:
    """By language, with its family's count beside it."""
    tasks = scores.drop_duplicates("task")
    counts = tasks.groupby(["family", "language"]).size().reset_index(name="tasks")
    return counts.assign(family_tasks=counts.groupby("family")["tasks"].transform("sum"))


def by_task(rows: pd.DataFrame, settings: tuple[str, ...] = ()) -> pd.DataFrame:
    """With intervals, and the standard deviation between seeds. Ridge and baselines have none."""
    estimates = within.scores(list(rows["tally"]))
    table = with_estimates(rows[[*ABOUT, *settings, "metric"]], "score", estimates)
    return table.assign(
        seeds=pd.array([len(own.seeds) or None for own in rows["tally"]], "Int64"),
        seed_sd=[pd.Series(own).std() for own in rows["seed_scores"]],
        majority=rows["majority"].to_numpy(),
    )


def by_group(tasks: pd.DataFrame) -> pd.DataFrame:
    """From `by_task`. The metrics are kept apart."""
    return bounded(by_groups(tasks, groupings(tasks), ["metric", "model"], "score"), tasks)


def bounded(table: pd.DataFrame, tasks: pd.DataFrame) -> pd.DataFrame:
    """An interval of a mean of these tasks, over a few languages, can leave a score's range."""
    own = table if "metric" in table else tasks
    floors = 100 * Correlation.floor * (own["metric"] == Correlation.name)
    floor = floors if own is table else floors.min()
    return table.assign(low=table["low"].clip(floor, 100), high=table["high"].clip(floor, 100))


def hardest(tasks: pd.DataFrame) -> pd.DataFrame:
    """From `by_task`: those with the lowest mean over the models that have the most tasks.

    Each is tested against the mean of the others. Models share a task's sentences, so the mean of
    their intervals is taken as it is, and not narrowed.
    """
    counts = tasks.groupby("model")["task"].transform("size")
    rows = tasks[counts == counts.max()]
    table = rows.groupby(["task", *GROUPS, "metric"]).agg(
        models=("model", "size"),
        score=("score", "mean"),
        low=("low", "mean"),
        high=("high", "mean"),
        best=("score", "max"),
        majority=("majority", "mean"),
    )
    ranked = table[table["models"] == table["models"].max()].sort_values(["metric", "score"])
    each = (_against_the_rest(own)[:_HARDEST] for _, own in ranked.groupby("metric"))
    return pd.concat(each).reset_index()


def _against_the_rest(tasks: pd.DataFrame) -> pd.DataFrame:
    score, others = tasks["score"], len(tasks) - 1 or np.nan
    squares = ((tasks["high"] - tasks["low"]) / 2) ** 2
    doubt = (squares.sum() - squares) / others**2
    below, above = (((tasks[end] - score) ** 2 + doubt) ** 0.5 for end in ("low", "high"))
    rest = (score.sum() - score) / others
    p = implied_p(tasks.assign(low=score - below, high=score + above), "score", rest)
    return tasks.assign(others=rest, p_corrected=bonferroni(p))
