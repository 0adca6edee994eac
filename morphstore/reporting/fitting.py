"""Cutting a table into pieces that fit a paper's page. Lengths are in ems of the table's type."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from morphstore.reporting.cells import Column

# Widths are estimated from above, by 5 to 10%. At 9 points, an ACL page is then 54 across and
# one of its columns 26. The plain article class is a seventh narrower, and shrinks the table.
PAGE, COLUMN = 54, 26
GAP = 0.9  # between columns
_LINES = 40  # of a float: a 12-point article has 49, and the caption takes some
_RULES = 2  # the lines that a table's rules and the space below it take
_WRAPS = (32, 22, 16, 11)  # where names may wrap
_REMEMBERED = 4096  # texts, since a column repeats its names and numbers
_WIDTHS = {
    **dict.fromkeys(" .,:;!|'()[]-fijlrst", 0.42),
    **dict.fromkeys("mw%&#@+=<>\N{MINUS SIGN}", 0.9),
    **dict.fromkeys("MW", 1.1),
}
_CODE_POINT = 5.6  # which stands for a character that the fonts lack
# The characters that they may lack.
_FOREIGN = re.compile("([^\0-\u017e\N{EN DASH}\N{MINUS SIGN}]|[ĦħĸĿŀŉŦŧ])")
# A line may end after a separator, and within a run that is too long to be a word.
_PIECE = re.compile(r"[^ /:_-]{0,15}(?:[ /:_-]|$)|.{8}", re.DOTALL)
_LONGEST_PIECE = 16 * max(_WIDTHS.values())


class Block(NamedTuple):
    """Some of a table's rows and columns, with each column's width."""

    columns: list[Column]
    widths: list[float]
    rows: Sequence[int]
    titles: list[str]  # of each row's group, or empty ones

    @property
    def width(self) -> float:
        return sum(self.widths) + GAP * (len(self.widths) - 1)

    @property
    def title_width(self) -> float:
        """Less than the columns truly take, so that it does not push the last one out."""
        return max(0.8 * self.width, _LONGEST_PIECE)

    def groups(self) -> Iterator[tuple[str, Iterator[int]]]:
        return groupby(self.rows, self.titles.__getitem__)


def pieces(text: str) -> list[str]:
    return list(filter(None, _PIECE.findall(text)))


@lru_cache(_REMEMBERED)
def width(text: str) -> float:
    return sum(map(_width, text))


def floats(columns: list[Column]) -> list[list[Block]]:
    """Columns that do not fit go below the others, and rows that do not fit go overleaf.

    Of the ways to wrap names, or to put the models' names over their rows, it takes the shortest.
    """
    models = [column for column in columns if column.role == "model"]
    ways = [_panels(columns, [], wrap) for wrap in _WRAPS]
    if others := [column for column in columns if models and column.role != "model"]:
        ways += [_panels(others, models, wrap) for wrap in _WRAPS]
    panels = min(ways, key=_cost)
    rows, heights = panels[0].rows, np.max([_heights(panel) for panel in panels], axis=0)
    head = max(_head(panel) + _title(panel, max(panel.titles, key=width)) for panel in panels)
    runs = _runs(heights.tolist(), _LINES - head)
    blocks = [panel._replace(rows=rows[run]) for run in runs for panel in panels]
    return [blocks[run] for run in _runs(list(map(_lines, blocks)), _LINES)]


def _cost(panels: list[Block]) -> tuple[float, int]:
    return max(PAGE, *(panel.width for panel in panels)), sum(map(_lines, panels))


def _panels(columns: list[Column], titled: list[Column], wrap: float) -> list[Block]:
    """Each repeats the columns that tell the rows apart. An interval stays with its estimate."""
    titles = [
        ", ".join(f"{column.heading} {column.cells[row]}" for column in titled)
        for row in range(len(columns[0].cells))
    ]
    rows = np.argsort(pd.factorize(np.array(titles))[0], kind="stable").tolist()
    keys, widths = _keys(columns, titles), [_column_width(column, wrap) for column in columns]
    ends = [n for n in range(keys, len(columns)) if columns[n].role != "interval"] + [len(columns)]
    sizes = [sum(widths[a:b]) + GAP * (b - a) for a, b in pairwise(ends)]
    runs = _runs(sizes, PAGE - sum(widths[:keys]) - GAP * (keys - 1))
    return [
        Block(columns[:keys] + columns[own], widths[:keys] + widths[own], rows, titles)
        for own in (slice(ends[run.start], ends[run.stop]) for run in runs)
    ]


def _keys(columns: list[Column], titles: list[str]) -> int:
    """How many of the first columns it takes to tell the rows apart."""
    for count in range(1, len(columns)):
        rows = set(zip(titles, *(column.cells for column in columns[:count]), strict=True))
        if len(rows) == len(titles) or columns[count].role == "measure":
            return count
    return len(columns)


def _runs(sizes: Sequence[float], most: float) -> list[slice]:
    """Consecutive places whose sizes sum to `most` or less, but at least one in each."""
    starts, total = [0], 0.0
    for place, size in enumerate(sizes):
        if total and total + size > most:
            starts.append(place)
            total = 0
        total += size
    return [slice(*ends) for ends in pairwise([*starts, len(sizes)])]


def _column_width(column: Column, wrap: float) -> float:
    """A heading wraps to its cells' width, but no piece of it is broken."""
    cells = set(column.cells)
    widest = max(map(width, cells))
    if not column.numeric and widest > wrap:
        widest = max(wrap, *(_unbroken(cell) for cell in cells))
    return max(widest, _unbroken(column.heading), min(width(column.heading) / 4, wrap))


def _unbroken(text: str) -> float:
    return max(_sizes(text), default=0)


def _sizes(text: str) -> list[float]:
    """Of what stays on one line. Lines may break round a code point."""
    return [width(part) for piece in pieces(text) for part in _FOREIGN.split(piece)]


def _lines(block: Block) -> int:
    return _head(block) + sum(_heights(block))


def _head(block: Block) -> int:
    headings = (column.heading for column in block.columns)
    return _RULES + max(map(_height, headings, block.widths))


def _heights(block: Block) -> list[int]:
    """Of each row, with the title that stands over it."""
    names = [
        (c.cells, w) for c, w in zip(block.columns, block.widths, strict=True) if not c.numeric
    ]
    return [
        max((_height(cells[row], most) for cells, most in names), default=1)
        + (0 if place else _title(block, title))
        for title, rows in block.groups()
        for place, row in enumerate(rows)
    ]


def _title(block: Block, title: str) -> int:
    return 1 + _height(title, block.title_width) if title else 0


@lru_cache(_REMEMBERED)
def _height(text: str, most: float) -> int:
    return len(_runs(_sizes(text), most)) if width(text) > most else 1


def _width(character: str) -> float:
    if _FOREIGN.match(character):
        return _CODE_POINT
    base = unicodedata.normalize("NFD", character)[0]
    return _WIDTHS.get(base, 0.9 if base.isupper() or not base.isascii() else 0.59)
