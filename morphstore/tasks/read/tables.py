"""A table with named columns, whatever it was saved as, and the records in its rows."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from morphstore.errors import InputError
from morphstore.progress import log
from morphstore.tasks.forms import composed
from morphstore.tasks.read.cells import Cell, cell_of, single, with_lists
from morphstore.tasks.read.header import named_columns, recognised, token_columns
from morphstore.tasks.read.records import MULTI_LABEL, Record, whole_number, words_of
from morphstore.tasks.read.text import visible

# A longer list is a vector or a signal, which describes no group of examples and is slow to read.
_MOST_ITEMS = 256
_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Table:
    place: str  # of its header
    header: Sequence[str]
    places: Sequence[str]  # of its rows
    rows: Sequence[Sequence[Any]]  # a row may end before the header does
    if_missing: str = ""  # how a value may have been lost on its way here

    def column(self, number: int) -> list[Cell]:
        """Checked only now, since a column that is not read may hold anything, such as images."""
        values = (row[number] if number < len(row) else "" for row in self.rows)
        return list(map(cell_of, values, self.places))

    def lists(self, number: int) -> list[Cell]:
        return with_lists(self.column(number), self.places)

    @property
    def numeric(self) -> bool:
        return "value" in recognised(self.header)

    def sentence_column(self) -> int:
        """An index counts tokens, so those win over raw text, unless the targets fit them worse."""
        named = recognised(self.header)
        first, *others = dict.fromkeys([*token_columns(self.header), *named["sentence"]])
        if not others:
            return first
        targets, indices = (
            list(map(_joined, self.column(named[name][0])))
            if name in named
            else [""] * len(self.rows)
            for name in ("target", "index")
        )
        return max(first, *others, key=lambda n: sum(map(_fits, self.lists(n), targets, indices)))


def stacked(tables: Sequence[Table]) -> Table:
    """The parts of one table, end to end."""
    first = tables[0]
    for table in tables:
        if table.header != first.header:
            raise InputError(
                f"{table.place}: its columns are not those of {first.place}. Name and order them "
                "alike."
            )
    places = [place for table in tables for place in table.places]
    return replace(first, places=places, rows=[row for table in tables for row in table.rows])


def records_of(table: Table, labelled: bool = True) -> list[Record]:
    numbers = named_columns(table.header, table.place, labelled)
    columns = {name: table.column(number) for name, number in numbers.items()}
    columns["sentence"] = table.lists(table.sentence_column())
    if "mask" not in columns and "offsets" in map(str.casefold, table.header):
        log.info(f"{table.place}: offsets masks nothing. To mask words, name the column mask.")
    answer = "value" if table.numeric else "label"
    needed = ("sentence", answer) if labelled else ("sentence",)
    spans = sum(bool(numbers.keys() & {f"index{n}", f"target{n}"}) for n in ("", "2"))
    records = []
    for number, (place, *row) in enumerate(zip(table.places, *columns.values(), strict=True)):
        given = dict(zip(columns, row, strict=True))
        if answer in given:
            given[answer] = _answer(given[answer], answer, place)
        cells = {name: _joined(cell) for name, cell in given.items()}
        if table.if_missing and not any(cells.values()):
            continue
        cut = isinstance(given["sentence"], tuple)
        for name in needed if cells.get("index") else (*needed, "target"):
            if table.if_missing and cells.get(name) == "":
                raise InputError(f"{place}: the {name} is missing. {table.if_missing}")
        if "value" in cells:
            cells["label"] = number_of(cells.pop("value"), place, labelled)
        records.append(Record(place, spans=spans, cut=cut, row=number, **cells))
    if not records:
        raise InputError(f"{table.place}: there are no examples. Put each in a row below a header.")
    return records


def _answer(cell: Cell, name: str, place: str) -> str:
    if isinstance(own := single(cell, place), tuple) and own:
        raise InputError(f"{place}: the {name} is a list of {len(own)}. {MULTI_LABEL}")
    return _joined(own)


def number_of(cell: str, place: str, needed: bool) -> str:
    """One spelling for each number."""
    if not cell and not needed:
        return cell
    text = cell.replace("\N{MINUS SIGN}", "-")
    if not _DECIMAL.fullmatch(text) or not math.isfinite(float(text)):
        raise InputError(
            f"{place}: the value is {cell[:60]!r}, not a finite number. Write it like -1234.5, or "
            "drop the line. For classes, name the column label."
        )
    return repr(float(text) + 0.0)  # -0.0 is 0.0


def read_columns(table: Table, labelled: bool = True) -> set[int]:
    """Those that its examples are made of. Beside the words, `tokens` may be a count."""
    named = named_columns(table.header, table.place, labelled).values()
    return {*named} - {*token_columns(table.header)} | {table.sentence_column()}


def other_columns(table: Table, read: Collection[int]) -> pd.DataFrame:
    """As text, with each row under its place."""
    columns = {}
    for number, name in column_names(table.header).items():
        if number in read:
            continue
        if (cells := _plain_cells(table, number)) is None:
            log.info(f"{table.place}: the column {name} is not kept, as it is not plain text.")
        else:
            columns[name] = cells
    return pd.DataFrame(columns, index=list(table.places))


def column_names(header: Iterable[str]) -> dict[int, str]:
    """By their places, of the columns that have one. A second `note` is `note_2`."""
    names: dict[int, str] = {}
    for number, cell in enumerate(header):
        name = composed(visible(cell.strip(" \ufeff")))
        tries = (name if n == 1 else f"{name}_{n}" for n in count(1))
        if name:
            names[number] = next(own for own in tries if own not in names.values())
    return names


def _plain_cells(table: Table, number: int) -> list[str] | None:
    values = (row[number] for row in table.rows if number < len(row))
    if any(isinstance(value, list | np.ndarray) and len(value) > _MOST_ITEMS for value in values):
        return None
    try:
        cells = table.column(number)
    except InputError:
        return None
    return [composed(cell if isinstance(cell, str) else " ".join(cell)) for cell in cells]


def items_of(cell: Cell) -> Sequence[str]:
    return words_of(cell) if isinstance(cell, str) else cell


def _joined(cell: Cell) -> str:
    return cell if isinstance(cell, str) else " ".join(map(as_word, cell))


def as_word(item: str) -> str:
    """One word, so that those after it keep their indices."""
    return re.sub("[ \t\r\n]", "_", item) or "_"


def _fits(sentence: Cell, target: str, index: str) -> bool:
    words, place = items_of(sentence), whole_number(index)
    if target:
        return target.split(" ")[0] in (words if place is None else words[place : place + 1])
    return bool(words) and whole_number(_joined(sentence)) is None  # or it counts the tokens
