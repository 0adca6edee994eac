"""How a file lays out its table: the separator, the header and the quoting."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

from morphstore.errors import InputError
from morphstore.tasks.read.cells import LIST
from morphstore.tasks.read.header import UNNAMED, names_pairs, names_tags, recognised
from morphstore.tasks.read.records import whole_number
from morphstore.tasks.read.text import Line

SEPARATORS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar"}
# Enough for the examples to outvote a title, a header and a few faulty lines.
SAMPLE_LINES = 200

_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')


class Layout(NamedTuple):
    separator: str = "\t"
    header: int | None = None  # its line's number. What is above it is a title.


def find_layout(sample: Sequence[Line]) -> Layout | None:
    """From a file's first lines that are not blank. None if they hold no header and no example."""
    partial = None
    for (number, line), separator in product(sample, SEPARATORS):
        cells = loose_cells(line, separator)
        if has_index(cells) and cells[UNNAMED["target"]] in cells[UNNAMED["sentence"]].split(" "):
            break  # an example, which must not be dropped as part of a title
        named = recognised(cells).keys()
        if "sentence" in named and named & {"label", "value"} and named & {"index", "target"}:
            return Layout(separator, number)
        if not partial and names_pairs(cells):
            return Layout(separator, number)
        tagged = "sentence" in named and any(map(names_tags, cells))
        if (len(named) >= 2 or tagged) and not partial:
            partial = Layout(separator, number)
    votes = {s: sum(has_index(loose_cells(line, s)) for _, line in sample) for s in SEPARATORS}
    return partial or (Layout(max(votes, key=lambda s: votes[s])) if any(votes.values()) else None)


def loose_cells(line: str, separator: str) -> list[str]:
    """One line's cells, well enough to tell what kind of line it is."""
    if separator == "\t":
        return [cell.strip(' "') for cell in line.split("\t")]
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def split_cells(
    path: Path, lines: Sequence[Line], separator: str
) -> Iterator[tuple[int, list[str]]]:
    """The number and the cells of each line that has any, without the empty ones at its end."""
    tabbed = separator == "\t" and not any(_ends_inside_list(line) for _, line in lines)
    table = _tab_cells(lines) if tabbed else _csv_cells(path, lines, separator)
    for number, padded in table:
        cells = [cell.strip(" \t\n") for cell in padded]
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield number, cells


def has_index(cells: Sequence[str]) -> bool:
    return len(cells) > UNNAMED["label"] and whole_number(cells[UNNAMED["index"]]) is not None


def are_quoted(lines: Iterable[str]) -> bool:
    """Whether a spreadsheet must have saved these lines with tabs. The authors' have no quoting.

    Real sentences start and end with quotation marks too. So every cell with a mark must be a
    well-formed quoted one, and some line must show why a spreadsheet would have quoted it.
    """
    needed = False
    for cells in (line.split("\t") for line in lines if '"' in line):
        if not all(_QUOTED.fullmatch(cell.strip(" ")) for cell in cells if '"' in cell):
            return False
        needed = needed or _needs_quoting(cells)
    return needed


def _ends_inside_list(line: str) -> bool:
    """numpy prints a long list on several lines, which only CSV's quoting holds together."""
    last = line.rpartition("\t")[2]
    return last.startswith('"[') and bool(LIST.fullmatch(last[1:].replace('""', '"') + "]"))


def _tab_cells(lines: Sequence[Line]) -> Iterator[tuple[int, list[str]]]:
    quoted = are_quoted(line for _, line in lines)
    for number, line in lines:
        cells = line.split("\t")
        yield number, [_unquoted(cell) for cell in cells] if quoted else cells


def _needs_quoting(cells: Sequence[str]) -> bool:
    texts = [cell.strip(" ") for cell in cells if cell.strip() and whole_number(cell) is None]
    return all(text.startswith('"') for text in texts) or any(
        re.match(r'"(?! ).*[,;"].*"', text) for text in texts
    )


def _unquoted(cell: str) -> str:
    match = _QUOTED.fullmatch(cell.strip(" "))
    return match[1].replace('""', '"') if match else cell


def _csv_cells(
    path: Path, lines: Sequence[Line], separator: str
) -> Iterator[tuple[int, list[str]]]:
    texts = (f"{line.rstrip(' ')}\n" for _, line in lines)
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=True)
    while reader.line_num < len(lines):
        number = lines[reader.line_num][0]
        try:
            cells = next(reader)
            # A cell may span lines, but a stray mark must not swallow the examples up to the next.
            spanning = (
                cell.partition("\n")[0]
                for cell in cells
                if "\n" in cell and not LIST.fullmatch(cell)
            )
            if any(start.count(separator) >= max(2, len(cells) - 1) for start in spanning):
                raise csv.Error
        except csv.Error:
            raise InputError(
                f"{path}:{number}: a quotation mark opens a cell and does not close it. Put marks "
                "round the cell and double those inside it, or separate the columns with tabs."
            ) from None
        yield number, cells
