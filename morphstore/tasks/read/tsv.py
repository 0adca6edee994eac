"""Files with an example on each line: the authors' four or five columns, or any under a header."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from morphstore.errors import InputError
from morphstore.tasks.examples import Example, kind_of_examples, sentence_texts, target_columns
from morphstore.tasks.read.edges import with_row_per_target
from morphstore.tasks.read.frames import FORMATS
from morphstore.tasks.read.header import NEEDED, UNNAMED
from morphstore.tasks.read.layout import SAMPLE_LINES, SEPARATORS, Layout, find_layout, split_cells
from morphstore.tasks.read.records import examples_of
from morphstore.tasks.read.senteval import is_senteval, senteval_table
from morphstore.tasks.read.tables import Table, records_of
from morphstore.tasks.read.text import Line, read_lines

_COLUMNS = "the sentence, the target word, its index from 0 and the label"


def read_examples(path: Path) -> tuple[Example, ...]:
    return examples_of(records_of(read_table(path)))


def read_table(path: Path) -> Table:
    """In any format."""
    if read := FORMATS.get(path.suffix.lower()):
        return with_row_per_target(read(path))
    lines = [(number, line) for number, line in read_lines(path) if line.strip()]
    if not lines:
        raise InputError(f"{path}: there are no examples. Each line needs {_COLUMNS}.")
    if is_senteval(lines[:SAMPLE_LINES]):
        return senteval_table(path, list(split_cells(path, lines, "\t")))
    return text_table(path, lines, find_layout(lines[:SAMPLE_LINES]) or Layout(), _unnamed)


def text_table(
    path: Path, lines: Sequence[Line], layout: Layout, check: Callable[[str, list[str], str], None]
) -> Table:
    """With no header the columns are the authors', and `check` refuses a line that lacks some."""
    separator, top = layout
    cells = split_cells(path, [line for line in lines if line[0] >= (top or 0)], separator)
    header = next(cells)[1] if top else list(UNNAMED)
    spelling, places, rows = _spelling(header), [], []
    for number, row in cells:
        if not top:
            check(f"{path}:{number}", row, separator)
        elif len(row) > len(header):
            raise InputError(
                f"{path}:{number}: the header has {len(header)} columns and this line has "
                f"{len(row)}. {_too_many(separator, 'Name every column.')}"
            )
        if not top or _spelling(row) != spelling:  # files that were joined repeat the header
            places.append(f"{path}:{number}")
            rows.append(row)
    return Table(f"{path}:{top}" if top else str(path), header, places, rows)


def write_examples(path: Path, given: Iterable[Example], numeric: bool = False) -> None:
    """In the plain layout if it can hold them, and else under a header."""
    examples = list(given)
    rows: Iterable[Sequence[object]] = map(cells_of, examples)
    if (kind := kind_of_examples(examples)) != "word" or numeric:
        columns = {
            "sentence": sentence_texts(examples),
            **target_columns(examples, kind),
            "value" if numeric else "label": [example.label for example in examples],
        }
        rows = [list(columns), *zip(*columns.values(), strict=True)]
    lines = ("\t".join(map(str, row)) + "\n" for row in rows)
    path.write_text("".join(lines), encoding="utf-8", newline="\n")


def cells_of(example: Example) -> list[str]:
    """In the plain layout."""
    cells = [" ".join(example.words), example.form, str(example.anchor), example.label]
    offsets = ",".join(str(i - example.anchor) for i in example.masked)
    return [*cells, offsets] if offsets else cells


def _spelling(cells: Sequence[str]) -> list[str]:
    return [cell.strip('\ufeff"').casefold() for cell in cells]


def _unnamed(place: str, cells: list[str], separator: str) -> None:
    if len(cells) not in (4, 5):
        raise InputError(
            f"{place}: expected 4 columns ({_COLUMNS}) but found {len(cells)}. "
            f"{_remedy(cells, separator)}"
        )


def _remedy(cells: Sequence[str], separator: str) -> str:
    header = f"start the file with a header that names {NEEDED}."
    if len(cells) == 1:
        return f"Separate them with {SEPARATORS[separator]}s, and remove any title or comment."
    if len(cells) < 4:
        return f"Add the missing ones, or {header}"
    return _too_many(separator, f"A fifth may list offsets to mask. For others, {header}")


def _too_many(separator: str, remedy: str) -> str:
    if separator == "\t":
        return remedy
    return f"Put quotation marks round a cell that holds a {SEPARATORS[separator]}. {remedy}"
