"""Task counts, scores by task and by group, and the hardest tasks."""

import pandas as pd

from morphstore.analysis.scores import ABOUT, groupings
from morphstore.analysis.statistics import by_groups, with_estimates
from morphstore.intervals import within
from morphstore.metrics import Correlation
from morphstore.tasks.metadata import GROUPS


def task_counts(scores: pd.DataFrame) -> pd.DataFrame:
    """By language, with its family's count beside it."""
    tasks = scores.drop_duplicates("task")
    counts = tasks.groupby(["family", "language"]).size().reset_index(name="tasks")
    return counts.assign(family_tasks=counts.groupby("family")["tasks"].transform("sum"))


def by_task(rows: pd.DataFrame, settings: tuple[str, ...] = ()) -> pd.DataFrame:
    """With intervals, and the standard deviation between seeds."""
    estimates = within.scores(list(rows["tally"]))
    table = with_estimates(rows[[*ABOUT, *settings, "metric"]], "score", estimates)
    return table.assign(
        seeds=[len(own) for own in rows["seed_scores"]],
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


def hardest(tasks: pd.DataFrame, count: int = 20) -> pd.DataFrame:
    """From `by_task`: those with the lowest mean over the models that have the most tasks."""
    counts = tasks.groupby("model")["task"].transform("size")
    rows = tasks[counts == counts.max()]
    table = rows.groupby(["task", *GROUPS, "metric"]).agg(
        models=("model", "size"),
        score=("score", "mean"),
        best=("score", "max"),
        majority=("majority", "mean"),
    )
    ranked = table[table["models"] == table["models"].max()].sort_values(["metric", "score"])
    return pd.DataFrame(ranked.groupby("metric").head(count)).reset_index()
