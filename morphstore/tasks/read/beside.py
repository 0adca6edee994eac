"""Columns from the files beside a task's splits. The sentence is the key, so a task may be cut."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from morphstore.errors import InputError
from morphstore.progress import log
from morphstore.tasks.examples import Example, sentence_keys
from morphstore.tasks.forms import composed
from morphstore.tasks.read.header import recognised
from morphstore.tasks.read.records import whole_number
from morphstore.tasks.read.syntax import SYNTAX_FILE, TREE_COLUMNS, Tree, read_syntax
from morphstore.tasks.read.tables import items_of, other_columns
from morphstore.tasks.read.tsv import cells_of, read_table
from morphstore.tasks.task import Task

COLUMNS_FILE = "columns.tsv"

_EXAMPLE = ("sentence", "target", "index", "label")
_Target = tuple[str, int | None]  # its sentence's key, and its index


def write_columns(folder: Path, rows: Iterable[tuple[Example, Mapping[str, str]]]) -> None:
    """Every example has the same columns."""
    with (folder / COLUMNS_FILE).open("w", encoding="utf-8", newline="\n") as file:
        for number, (example, cells) in enumerate(rows):
            if not number:
                print(*_EXAMPLE, *cells, sep="\t", file=file)
            print(*cells_of(example), *cells.values(), sep="\t", file=file)


def with_folder_columns(task: Task, folder: Path) -> pd.DataFrame:
    """The columns of the task's tables, then those of columns.tsv, then those of its trees."""
    table = task.columns.table
    if (folder / COLUMNS_FILE).exists():
        table = _added(table, lambda: _listed_columns(task, folder / COLUMNS_FILE))
    if (folder / SYNTAX_FILE).exists() and not {*TREE_COLUMNS} <= {*table.columns}:
        table = _added(table, lambda: tree_columns(task, read_syntax(folder)))
    return table


def tree_columns(task: Task, trees: Mapping[str, Tree]) -> pd.DataFrame:
    rows = [
        trees[key].columns(index) if key in trees else ("", "") for key, index in _targets(task)
    ]
    return pd.DataFrame(rows, index=task.places(), columns=TREE_COLUMNS)


def _added(table: pd.DataFrame, read: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """No result depends on such a file, so a fault in it must not stop a sweep."""
    try:
        more = read()
    except InputError as error:
        log.warning(f"Leaving out the columns of one file. {error}")
        return table
    if table.empty:
        return more
    new = more.drop(columns=table.columns, errors="ignore")
    return pd.concat([table, new.set_axis(table.index)], axis=1)


def _listed_columns(task: Task, path: Path) -> pd.DataFrame:
    table = read_table(path)
    named = {name: numbers[0] for name, numbers in recognised(table.header).items()}
    if not named.keys() >= {"sentence", "index"}:
        raise InputError(f"{table.place}: its header must name sentence and index, as a table's.")
    sentences, indices = table.column(named["sentence"]), table.column(named["index"])
    rows: dict[_Target, int] = {}
    for row, (sentence, index) in enumerate(zip(sentences, indices, strict=True)):
        rows.setdefault((composed(" ".join(items_of(sentence))), whole_number(str(index))), row)
    found = [rows.get(target, -1) for target in _targets(task)]
    if max(found) < 0:
        raise InputError(f"{path}: no line has the sentence and index, from 0, of an example.")
    repeated = (n for n, name in enumerate(table.header) if name.casefold() in _EXAMPLE)
    own = other_columns(table, {named["sentence"], named["index"], *repeated})
    return pd.concat([own, pd.DataFrame("", index=[str(path)], columns=own.columns)]).iloc[found]


def _targets(task: Task) -> Sequence[tuple[str, int]]:
    keys = [key for split in (task.train, task.dev, task.test) for key in sentence_keys(split)]
    return list(zip(keys, task.context[:, 0].tolist(), strict=True))
