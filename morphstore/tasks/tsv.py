"""Files with an example on each line: the authors' four or five columns, or any under a header."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from morphstore.errors import InputError
from morphstore.tasks.columns import NEEDED, UNNAMED, named_columns
from morphstore.tasks.examples import Example
from morphstore.tasks.layout import SAMPLE_LINES, SEPARATORS, Layout, find_layout, split_cells
from morphstore.tasks.records import Record, examples_of, record_of
from morphstore.tasks.text import read_lines

_COLUMNS = "the sentence, the target word, its index from 0 and the label"

_Cells = Iterator[tuple[int, list[str]]]


def read_examples(path: Path) -> tuple[Example, ...]:
    return examples_of(read_records(path))


def read_records(path: Path) -> list[Record]:
    lines = [(number, line) for number, line in read_lines(path) if line.strip()]
    separator, header = find_layout(lines[:SAMPLE_LINES]) or Layout()
    cells = split_cells(path, [line for line in lines if line[0] >= (header or 0)], separator)
    records = list((named_records if header else _unnamed)(path, cells, separator))
    if not records:
        raise InputError(f"{path}: there are no examples. Each line needs {_COLUMNS}.")
    return records


def write_examples(path: Path, examples: Iterable[Example]) -> None:
    path.write_text("".join(map(_line, examples)), encoding="utf-8", newline="\n")


def _line(example: Example) -> str:
    words, target, label, masked = example
    offsets = "\t" + ",".join(str(i - target) for i in masked) if masked else ""
    return f"{' '.join(words)}\t{words[target]}\t{target}\t{label}{offsets}\n"


def named_records(
    path: Path, lines: _Cells, separator: str, labelled: bool = True
) -> Iterator[Record]:
    number, header = next(lines)
    columns, spelling = named_columns(header, f"{path}:{number}", labelled), _spelling(header)
    for number, cells in lines:
        if len(cells) > len(header):
            raise InputError(
                f"{path}:{number}: the header has {len(header)} columns and this line has "
                f"{len(cells)}. {_too_many(separator, 'Name every column.')}"
            )
        if _spelling(cells) != spelling:  # files that were joined repeat the header
            yield record_of(f"{path}:{number}", cells, columns)


def _spelling(cells: Sequence[str]) -> list[str]:
    return [cell.strip('\ufeff"').casefold() for cell in cells]


def _unnamed(path: Path, lines: _Cells, separator: str) -> Iterator[Record]:
    for number, cells in lines:
        if len(cells) not in (4, 5):
            raise InputError(
                f"{path}:{number}: expected 4 columns ({_COLUMNS}) but found {len(cells)}. "
                f"{_remedy(cells, separator)}"
            )
        yield record_of(f"{path}:{number}", cells, UNNAMED)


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
