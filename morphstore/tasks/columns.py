"""What is known of each example besides its label: to group results by, and never in a key."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from morphstore import hashing
from morphstore.progress import log
from morphstore.store.statistics import Statistics
from morphstore.tasks import kept, trees
from morphstore.tasks.examples import Example
from morphstore.tasks.read.beside import tree_columns
from morphstore.tasks.read.cells import GAP
from morphstore.tasks.read.text import most
from morphstore.tasks.task import SPLITS, Task

KEY = hashing.digest("columns")

# With a leading zero, or more digits than a float holds, it is a code and not an amount.
_NUMBER = r"[-+]?(?:(?:0|[1-9][0-9]{0,14})(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?"
_INFINITE = re.compile(r"(?i)[-+]?inf(inity)?")  # it would be in no bin
_LIKE_NUMBER = re.compile(r"[-+]?\d[\d.,\s]*%?")
# The columns that tables of results have themselves.
_TAKEN = frozenset({
    "task", "language", "family", "pos", "feature", "model", "perturbation", "pooling", "head",
    "control", "seed", "seeds", "metric", "sentence", "target", "index", "label", "prediction",
    "correct", "pieces", "examples", "score", "low", "high", "game", "player", "other", "points",
    "percent", "exists", "majority", "against", "difference", "p", "leaked", "unspelt",
    "target2", "index2",
})  # fmt: skip


def columns_of(task: Task, split: str | None = None, taken: Collection[str] = ()) -> pd.DataFrame:
    """A row for each example, or for those of one split: `length`, `position`, and its own.

    A name that results use themselves, or that is `taken`, gets `own_` before it. But a task's
    `length` or the like replaces ours.
    """
    columns = {name: pd.Series(own) for name, own in _measures(task).items()}
    own, taken = task.columns.table, (*taken, *("value", "error") * task.numeric)
    for name in own.columns:
        columns[_shown(name, own, taken)] = _typed(own[name].reset_index(drop=True))
    table = pd.DataFrame(columns)
    return table.iloc[task.splits()[SPLITS.index(split)]].reset_index(drop=True) if split else table


def answer_column(examples: Sequence[Example], numeric: bool) -> dict[str, Any]:
    """What is right for each, if that is known: its `label`, or its `value`."""
    labels = [example.label or None for example in examples]
    return {"value": np.array(labels, float)} if numeric else {"label": labels}


def _measures(task: Task) -> dict[str, Any]:
    if task.kind == "word":  # its sentences need not be cut into words
        left, right = task.context.T
        return {"length": left + 1 + right, "position": left}
    examples = task.examples
    measures = {"length": [len(example.words) for example in examples]}
    if task.kind != "sentence":
        measures["position"] = [example.anchor for example in examples]
    if task.kind == "span":
        measures["width"] = [len(example.spans[0]) for example in examples]
    if task.kind == "pair":
        measures["distance"] = [_distance(*example.spans) for example in examples]
    return measures


def _distance(first: range, second: range) -> int:
    """Between their nearest words. It is negative if the second comes first."""
    return max(second[0] - first[-1], 0) + min(second[-1] - first[0], 0)


def joined(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Several tasks' tables. A column that is text in one of them is text in all."""
    table = pd.concat(tables, ignore_index=True)
    mixed = [
        name for name, own in table.items() if pd.api.types.infer_dtype(own).startswith("mixed")
    ]
    return table.assign(**{str(name): table[name].map(str, na_action="ignore") for name in mixed})


def keep_columns(task: Task, statistics: Statistics) -> None:
    """Copy the task's own into the store, unless it has them as they are."""
    if not task.columns.known:
        return
    if (own := task.columns.table).empty:
        statistics.replace(task.digest, KEY, None)
        return
    # As one column of the store's table, so that none can take the name of another there.
    cells = pa.StructArray.from_arrays(
        [pa.array(own[n].tolist(), pa.string()) for n in own], list(own)
    )
    if kept.keep(task.digest, KEY, pa.table({"columns": cells}), statistics):
        for name in own.columns:
            _note_surprises(task.name, name, own)


def kept_columns(task: Task, statistics: Statistics) -> pd.DataFrame:
    """As `Task.columns` holds them. A store from before there were columns may have trees."""
    if (table := kept.newest(task.digest, KEY, statistics)) is None:
        table = kept.newest(task.digest, trees.KEY, statistics)
        return pd.DataFrame() if table is None else tree_columns(task, trees.trees_in(table))
    cells = table["columns"].combine_chunks()
    columns = {field.name: cells.field(field.name).to_pylist() for field in cells.type}
    return pd.DataFrame(columns, index=task.places())


def _shown(name: str, table: pd.DataFrame, taken: Collection[str] = ()) -> str:
    shown = name
    while shown in _TAKEN or shown in taken or (shown != name and shown in table):
        shown = f"own_{shown}"
    return shown


def _note_surprises(task: str, name: str, table: pd.DataFrame) -> None:
    if name in _TAKEN:
        shown = _shown(name, table)
        log.info(f"{task}: results have a column named {name}, so they call the task's {shown}.")
    cells = table[name]
    if most(_LIKE_NUMBER.fullmatch(cell) for cell in cells if cell) and len(odd := _texts(cells)):
        log.info(
            f"{odd.index[0]}: {name} is {odd.iloc[0][:60]!r}, so that column holds text. If it is "
            "to hold amounts, write each like 1234.5."
        )


def _texts(cells: "pd.Series[str]") -> "pd.Series[str]":
    """Those that are neither numbers nor gaps."""
    others = cells[~cells.str.fullmatch(_NUMBER)]
    gaps = [cell for cell in others.unique() if GAP.fullmatch(cell) or _INFINITE.fullmatch(cell)]
    return others[~others.isin(gaps)]


def _typed(cells: "pd.Series[str]") -> pd.Series:
    """Numbers if all of its values are, and else text. A gap is null."""
    numeric = cells.str.fullmatch(_NUMBER).to_numpy(bool)
    if not numeric.any() or len(_texts(cells)):
        return cells.where(cells != "")
    numbers = pd.Series(np.where(numeric, cells, "nan").astype(float))
    whole = ((numbers[numeric] % 1 == 0) & (numbers[numeric].abs() < 2**53)).all()
    return numbers.astype("int64" if numeric.all() else "Int64") if whole else numbers
