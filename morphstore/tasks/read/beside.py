"""Columns from the files beside a task's splits. The sentence is the key, so a task may be cut."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from morphstore.errors import InputError
from morphstore.progress import log
from morphstore.tasks.examples import Example, index_text, sentence_keys
from morphstore.tasks.forms import composed
from morphstore.tasks.read.cells import Cell
from morphstore.tasks.read.header import recognised
from morphstore.tasks.read.records import RANGE, whole_number
from morphstore.tasks.read.syntax import SYNTAX_FILE, TREE_COLUMNS, Tree, read_syntax
from morphstore.tasks.read.tables import items_of, other_columns
from morphstore.tasks.read.tsv import cells_of, read_table
from morphstore.tasks.task import Task

COLUMNS_FILE = "columns.tsv"

_EXAMPLE = ("sentence", "target", "index", "label")
_INDICES = ("index", "index2")
_Target = tuple[str, ...]  # its sentence's key, and each span's index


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
    """Only a single word has a relation, and a distance from its head."""
    if task.kind != "word":
        return pd.DataFrame(index=task.places())
    rows = [
        trees[key].columns(int(index)) if key in trees else ("", "")
        for key, index in _targets(task)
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
    needed = ["sentence", *_INDICES[: {"sentence": 0, "pair": 2}.get(task.kind, 1)]]
    if not named.keys() >= {*needed}:
        names = " and ".join(needed)
        raise InputError(f"{table.place}: its header must name {names}, as a table's.")
    columns = [table.column(named[name]) for name in needed]
    rows: dict[_Target, int] = {}
    for row, (sentence, *cells) in enumerate(zip(*columns, strict=True)):
        rows.setdefault((composed(" ".join(items_of(sentence))), *map(_index, cells)), row)
    found = [rows.get(target, -1) for target in _targets(task)]
    if max(found) < 0:
        raise InputError(f"{path}: no line has the sentence and index, from 0, of an example.")
    known = (*_EXAMPLE, "target2", *["value"] * task.numeric)
    repeated = (n for n, name in enumerate(table.header) if name.casefold() in known)
    own = other_columns(table, {*(named[name] for name in needed), *repeated})
    return pd.concat([own, pd.DataFrame("", index=[str(path)], columns=own.columns)]).iloc[found]


def _index(cell: Cell) -> str:
    """As `index_text` writes it."""
    ends = match.groups() if (match := RANGE.fullmatch(str(cell))) else [str(cell)]
    return "-".join(dict.fromkeys(str(whole_number(end)) for end in ends))


def _targets(task: Task) -> Sequence[_Target]:
    keys = [key for split in (task.train, task.dev, task.test) for key in sentence_keys(split)]
    if task.kind == "word":
        return list(zip(keys, map(str, task.context[:, 0].tolist()), strict=True))
    return [(key, *map(index_text, e.spans)) for key, e in zip(keys, task.examples, strict=True)]
