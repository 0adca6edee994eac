"""A table with named columns, whatever it was saved as, and the records in its rows."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd

from morphstore.errors import InputError
from morphstore.progress import log
from morphstore.tasks import limits
from morphstore.tasks.columns import named_columns, recognised, token_columns
from morphstore.tasks.records import Record, whole_number, words_of
from morphstore.tasks.text import most

Cell = str | tuple[str, ...]  # text, or a list of words, tags or offsets

# As Python, JSON and numpy print a list. numpy puts no commas between the items.
_ITEM = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|-?\d++(?:\.\d*+)?""")
_LIST = re.compile(rf"\[\s*+(?:(?:{_ITEM.pattern})(?:\s*+,\s*+|\s++|(?=\])))*+\]")


@dataclass(frozen=True)
class Table:
    place: str  # of its header
    header: Sequence[str]
    places: Sequence[str]  # of its rows
    rows: Sequence[Sequence[Cell]]  # a row may end before the header does
    if_missing: str = ""  # how a value may have been lost on its way here

    def column(self, number: int) -> list[Cell]:
        return [row[number] if number < len(row) else "" for row in self.rows]

    def lists(self, number: int) -> list[Cell]:
        """A column, with the lists that its cells spell. Alone, `[1]` may be a sentence."""
        cells = self.column(number)
        texts = [cell for cell in cells if cell and isinstance(cell, str)]
        every = most(map(_LIST.fullmatch, texts))
        return [
            _parsed(cell, place)
            if isinstance(cell, str) and cell and (every or _is_list(cell))
            else cell
            for cell, place in zip(cells, self.places, strict=True)
        ]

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


def records_of(table: Table, labelled: bool = True) -> list[Record]:
    numbers = named_columns(table.header, table.place, labelled)
    columns = {name: table.column(number) for name, number in numbers.items()}
    columns["sentence"] = table.lists(table.sentence_column())
    if "mask" not in columns and "offsets" in map(str.casefold, table.header):
        log.info(f"{table.place}: offsets masks nothing. To mask words, name the column mask.")
    needed = ("sentence", "label") if labelled else ("sentence",)
    records = []
    for place, *row in zip(table.places, *columns.values(), strict=True):
        given = dict(zip(columns, row, strict=True))
        cells = {name: _joined(cell) for name, cell in given.items()}
        if table.if_missing and not any(cells.values()):
            continue
        if (cut := isinstance(given["sentence"], tuple)) and "target" in cells:
            cells["target"] = as_word(cells["target"]) if cells["target"] else ""
        for name in needed if cells.get("index") else (*needed, "target"):
            if table.if_missing and cells.get(name) == "":
                raise InputError(f"{place}: the {name} is missing. {table.if_missing}")
        records.append(Record(place, cut=cut, **cells))
    if not records:
        raise InputError(f"{table.place}: there are no examples. Put each in a row below a header.")
    return records


def cell_of(value: Any, place: str) -> Cell:
    """From a value of any type, as a DataFrame or JSON holds it."""
    cell = tuple(map(_text, value)) if pd.api.types.is_list_like(value) else _text(value)
    text = cell if isinstance(cell, str) else " ".join(cell)
    if len(text) > limits.LINE_CHARACTERS:
        raise InputError(
            f"{place}: a cell has more than {limits.LINE_CHARACTERS:,} characters. "
            "Keep only the target's own sentence."
        )
    if text.encode(errors="replace").decode() != text:
        raise InputError(f"{place}: a cell holds bytes that are not decoded. Read them as UTF-8.")
    return cell


def items_of(cell: Cell) -> Sequence[str]:
    return words_of(cell) if isinstance(cell, str) else cell


def _is_list(text: str) -> bool:
    return bool(_LIST.fullmatch(text) and re.search("""['"], ?['"]""", text))


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return "\udc80"  # as undecoded bytes are in text
    return "" if pd.isna(value) is True else str(value).strip(" \t\r\n")


def _parsed(cell: str, place: str) -> Cell:
    with suppress(ValueError, SyntaxError):
        if _LIST.fullmatch(cell):
            return cell_of(list(map(_literal, _ITEM.findall(cell))), place)
    raise InputError(
        f"{place}: {cell[:60]!r} is no whole list, as the other cells of its column are. "
        "Write it like ['the', 'cat']."
    )


def _literal(item: str) -> str:
    if "\\" not in item:
        return item[1:-1] if item[0] in "'\"" else item
    with suppress(ValueError):  # Python would read JSON's escape of an emoji as two halves
        return str(json.loads(item))
    return str(ast.literal_eval(item))


def _joined(cell: Cell) -> str:
    return cell if isinstance(cell, str) else " ".join(map(as_word, cell))


def as_word(item: str) -> str:
    """One word, so that those after it keep their indices."""
    return re.sub("[ \t\r\n]", "_", item) or "_"


def _fits(sentence: Cell, target: str, index: str) -> bool:
    words, place = items_of(sentence), whole_number(index)
    if target:
        return target in (words if place is None else words[place : place + 1])
    return bool(words) and whole_number(_joined(sentence)) is None  # or it counts the tokens
