"""Counts that go wherever a score does: test examples that train has too, and test targets that
the model's tokenizer does not know. A table has a count's column only if some row's is not zero."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from morphstore.progress import counted
from morphstore.store.root import Store
from morphstore.study.grid import Grid
from morphstore.tasks.flaws import leaked
from morphstore.tokenization.pieces import unspelt

# What each column counts.
MEANINGS = {
    "leaked": ("test example", "that train has too"),
    "unspelt": ("test target", "that the model cannot spell"),
    "unspelt_against": ("test target", "that the other model cannot spell"),
}

Counts = dict[str, int | None]


def of(grid: Grid, store: Store) -> Counts:
    return {"leaked": leaked(grid.task), "unspelt": unspelt(store, grid.task, grid.learner.origin)}


def table(grids: Sequence[Grid], counts: Sequence[Counts]) -> pd.DataFrame:
    """By task and model."""
    distinct = {(grid.task.name, grid.label): own for grid, own in zip(grids, counts, strict=True)}
    rows = [{"task": task, "model": model} | own for (task, model), own in distinct.items()]
    return nonzero(pd.DataFrame(rows))


def added(table: pd.DataFrame, counts: pd.DataFrame) -> pd.DataFrame:
    """With the counts by task and model, if its rows are of one task and model each."""
    if not (columns(counts) and {"task", "model"} <= set(table.columns)):
        return table
    table = table.merge(counts, "left", ["task", "model"])
    if "against" in table and "unspelt" in counts:
        theirs = counts.rename(columns={"model": "against", "unspelt": "unspelt_against"})
        table = table.merge(theirs[["task", "against", "unspelt_against"]], "left")
    return nonzero(table)


def nonzero(table: pd.DataFrame) -> pd.DataFrame:
    table = table.assign(**{name: table[name].astype("Int64") for name in columns(table)})
    return table.drop(columns=[name for name in columns(table) if not table[name].any()])


def columns(table: pd.DataFrame) -> list[str]:
    return [name for name in MEANINGS if name in table]


def phrase(row: Mapping[Any, Any]) -> str:
    """Such as `3 test examples that train has too`. Empty if a row has nothing to count."""
    return " and ".join(
        f"{counted(row[name], noun)} {clause}"
        for name, (noun, clause) in MEANINGS.items()
        if pd.notna(row.get(name)) and row[name]
    )


def legend(table: pd.DataFrame) -> list[str]:
    return [f"{name} counts the {'s '.join(MEANINGS[name])}." for name in columns(table)]
