"""What a table's cell holds: text, or a list of words, tags or offsets."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from morphstore.errors import InputError
from morphstore.tasks import limits
from morphstore.tasks.read.text import most

Cell = str | tuple[str, ...]

# As R, pandas and spreadsheets write a gap among numbers. Among words, these are words.
GAP = re.compile(r"(?i)|n/?a|<na>|nan|none|null|_|-|#n/a|#[a-z/0]+[!?]")

# As Python, JSON, R and numpy print a list. numpy puts no commas in it, or types round its items.
_VALUE = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|-?\d++(?:\.\d*+)?"""
_ITEM = re.compile(rf"(?:np\.\w+\()?({_VALUE})")
_ITEMS = rf"\s*+(?:(?:np\.\w+\((?:{_VALUE})\)|{_VALUE})(?:\s*+,\s*+|\s++|(?=[\])])))*+"
LIST = re.compile(rf"\[{_ITEMS}\]|c?\({_ITEMS}\)")
_BRACKETED = re.compile(r"(\[|c?\().*[\])]", re.DOTALL)


def cell_of(value: Any, place: str) -> Cell:
    """From a value of any type, as a DataFrame or JSON holds it."""
    if isinstance(value, str) and value.isprintable() and len(value) <= limits.LINE_CHARACTERS:
        return value.strip(" ")  # as nearly every cell is
    listed = _is_collection(value)
    if isinstance(value, Mapping) or (listed and any(map(_is_collection, value))):
        raise InputError(
            f"{place}: {str(value)[:60]} is nested. A cell holds text, or a plain list such as "
            "['the', 'cat']. In JSON, give each row a line of its own."
        )
    cell = tuple(map(_text, value)) if listed else _text(value)
    text = cell if isinstance(cell, str) else " ".join(cell)
    if len(text) > limits.LINE_CHARACTERS:
        raise InputError(
            f"{place}: a cell has more than {limits.LINE_CHARACTERS:,} characters. "
            "Keep only the target's own sentence."
        )
    if text.encode(errors="replace").decode() != text:
        raise InputError(f"{place}: a cell holds bytes that are not decoded. Read them as UTF-8.")
    return cell


def with_lists(cells: Sequence[Cell], places: Sequence[str]) -> list[Cell]:
    """A column, with the lists that its cells spell. Alone, `[1]` may be a sentence."""
    every = most(_is_printed(cell) for cell in cells if cell and isinstance(cell, str))
    return [
        _parsed(cell, place)
        if isinstance(cell, str) and cell and (every or _is_plainly_list(cell))
        else cell
        for cell, place in zip(cells, places, strict=True)
    ]


def single(cell: Cell, place: str) -> Cell:
    """A cell as a list only if it is plainly one. A list of one item is that item."""
    items = _parsed(cell, place) if isinstance(cell, str) and _is_plainly_list(cell) else cell
    return items[0] if isinstance(items, tuple) and len(items) == 1 else items


def _is_collection(value: Any) -> bool:
    return not isinstance(value, str) and pd.api.types.is_list_like(value)


def _is_printed(text: str) -> bool:
    """As a list, even one that cannot be read: in `[a, ,, b]` a comma may be a word."""
    if not _BRACKETED.fullmatch(text):
        return False
    return bool(LIST.fullmatch(text)) or most(word.endswith(",") for word in text.split()[:-1])


def _is_plainly_list(text: str) -> bool:
    return bool(text[:1] == "[" and LIST.fullmatch(text) and re.search("""['"], ?['"]""", text))


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return "\udc80"  # as undecoded bytes are in text
    return "" if pd.isna(value) is True else str(value).strip(" \t\r\n")


def _parsed(cell: str, place: str) -> Cell:
    with suppress(ValueError, SyntaxError):
        if LIST.fullmatch(cell):
            return cell_of(list(map(_literal, _ITEM.findall(cell))), place)
    raise InputError(
        f"{place}: the column holds lists, and {cell[:60]!r} is no whole list of quoted items. "
        "Write it like ['the', 'cat']."
    )


def _literal(item: str) -> str:
    if "\\" not in item:
        return item[1:-1] if item[0] in "'\"" else item
    with suppress(ValueError):  # Python would read JSON's escape of an emoji as two halves
        return str(json.loads(item))
    return str(ast.literal_eval(item))
