"""Our score for each task, model, pooling and layer, beside the authors'."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from morphstore import InputError
from replication.running import Outcome

_CELL = ["task", "source", "pooling", "layers"]
_COLUMNS = ["task", "model", "pooling", "layers", "metric", "test_mean", "test_sd", "runs"]


def read_published(path: Path) -> pd.DataFrame:
    try:
        table = pd.read_csv(path, usecols=_COLUMNS, dtype={"layers": str, "test_mean": float})
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path}: {error}. Give a CSV file with the columns {', '.join(_COLUMNS)}."
        ) from error
    return table.rename(columns={"model": "source"})


def paired(outcomes: Sequence[Outcome], published: pd.DataFrame) -> pd.DataFrame:
    """A row for each score that both have, in percent. `noise` is what the seeds alone would give
    as the mean absolute difference, were both sides the same program."""
    # The authors published scores by layer for a named pooling, which only these studies vary.
    tables = [o.probes for o in outcomes if len(o.probes) and "best_pooling" not in o.probes]
    if not tables:
        return pd.DataFrame()
    probes = pd.concat(tables).astype({"layers": str}).drop_duplicates([*_CELL, "seed"])
    probes = probes.merge(published, on=_CELL)
    probes["score"] = probes["test_f1"].where(probes["metric"] == "f1", probes["test_accuracy"])
    cells = probes.groupby([*_CELL, "model"], sort=False, as_index=False).agg(
        ours=("score", "mean"),
        ours_sd=("score", "std"),
        seeds=("score", "size"),
        published=("test_mean", "first"),
        published_sd=("test_sd", "first"),
        runs=("runs", "first"),
    )
    cells[["ours", "ours_sd", "published", "published_sd"]] *= 100
    variance = cells["ours_sd"] ** 2 / cells["seeds"] + cells["published_sd"] ** 2 / cells["runs"]
    return cells.drop(columns="source").assign(
        difference=cells["ours"] - cells["published"], noise=np.sqrt(2 / np.pi * variance)
    )


def summary(cells: pd.DataFrame) -> pd.DataFrame:
    """For each group of tasks and each pooling: every model, and then all of them together."""
    cells = cells.assign(tasks=cells["task"].str.extract("(probes|hungarian/[^/]+)")[0])
    both = pd.concat([cells, cells.assign(model="All")]).assign(
        distance=lambda table: table["difference"].abs()
    )
    groups = both.groupby(["tasks", "pooling", "model"], sort=False, as_index=False)
    table = groups.agg(
        scores=("ours", "size"),
        ours=("ours", "mean"),
        published=("published", "mean"),
        distance=("distance", "mean"),
        noise=("noise", "mean"),
        largest=("distance", "max"),
    )
    return table.sort_values(["tasks", "pooling"], ascending=[True, False], kind="stable")
