"""Task counts, scores by task and by group, and the hardest tasks."""

import pandas as pd

from morphstore.analysis.scores import ABOUT, GROUPS, groupings
from morphstore.analysis.statistics import by_groups, central, resampled, with_estimates


def task_counts(scores: pd.DataFrame) -> pd.DataFrame:
    """By language, with its family's count beside it."""
    tasks = scores.drop_duplicates("task")
    counts = tasks.groupby(["family", "language"]).size().reset_index(name="tasks")
    return counts.assign(family_tasks=counts.groupby("family")["tasks"].transform("sum"))


def by_task(rows: pd.DataFrame, settings: tuple[str, ...] = ()) -> pd.DataFrame:
    """With intervals over test sentences, and the standard deviation between seeds."""
    estimates = [
        central(score, resampled(hits, totals))
        for score, hits, totals in zip(rows["score"], rows["hits"], rows["totals"], strict=True)
    ]
    table = with_estimates(rows[[*ABOUT, *settings, "metric"]], "score", estimates)
    return table.assign(
        seeds=[len(own) for own in rows["seed_scores"]],
        seed_sd=[pd.Series(own).std() for own in rows["seed_scores"]],
        majority=rows["majority"].to_numpy(),
    )


def by_group(tasks: pd.DataFrame) -> pd.DataFrame:
    """From `by_task`."""
    return bounded(by_groups(tasks, groupings(tasks), ["model"], "score"))


def bounded(table: pd.DataFrame) -> pd.DataFrame:
    """Student's interval over a few tasks can leave the range of a score."""
    return table.assign(low=table["low"].clip(0, 100), high=table["high"].clip(0, 100))


def hardest(tasks: pd.DataFrame, count: int = 20) -> pd.DataFrame:
    """From `by_task`: those with the lowest mean over their models."""
    table = tasks.groupby(["task", *GROUPS]).agg(
        models=("model", "size"),
        score=("score", "mean"),
        best=("score", "max"),
        majority=("majority", "mean"),
    )
    return table.nsmallest(count, "score").reset_index()
