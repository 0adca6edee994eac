"""Tables of minimal pairs: two sentences in each row, as in BLiMP, or a word's two forms."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from morphstore.errors import InputError
from morphstore.progress import counted, log
from morphstore.tasks import limits
from morphstore.tasks.forms import composed
from morphstore.tasks.pairs import Words, contrasted, of_alternatives, of_sentences
from morphstore.tasks.read.cells import Cell
from morphstore.tasks.read.frames import FORMATS, JSON_LINES
from morphstore.tasks.read.header import names_pairs, pair_columns
from morphstore.tasks.read.layout import SAMPLE_LINES, find_layout, loose_cells
from morphstore.tasks.read.records import examples_of, words_of
from morphstore.tasks.read.tables import Table, other_columns, read_columns, records_of
from morphstore.tasks.read.text import filled_lines
from morphstore.tasks.task import Columns, Task

TABLE_SUFFIXES = (".tsv", ".csv", ".txt", *FORMATS)
# As published, these two of BLiMP's paradigms have seven pairs of equal sentences between them.
_WITH_EQUAL_PAIRS = ("passive_1", "principle_A_case_2")
# What word processors and web pages make of typed marks. Other spaces go when a text is split.
_AS_TYPED = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--", "\u00ad\u200b\ufeff")


def holds_pairs(path: Path) -> bool:
    """By its header. Of a large file, that is all that is read."""
    with suppress(InputError, OSError, ValueError, RecursionError):
        return names_pairs(_header(path))
    return False


def _header(path: Path) -> Sequence[str]:
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        from pyarrow import parquet

        return list(parquet.read_schema(path).names)
    if suffix in FORMATS and suffix not in JSON_LINES:
        return FORMATS[suffix](path).header
    lines = list(islice(filled_lines(path), 1 if suffix in JSON_LINES else SAMPLE_LINES))
    if lines and suffix in JSON_LINES:
        return list(first) if isinstance(first := json.loads(lines[0][1]), dict) else []
    layout = find_layout(lines)
    return (
        loose_cells(dict(lines)[layout.header], layout.separator)
        if layout and layout.header
        else []
    )


def read_pairs(table: Table, name: str) -> Task:
    both = all(pair_columns(table.header).values())
    return _of_sentences(table, name) if both else _of_forms(table, name)


def _of_forms(table: Table, name: str) -> Task:
    """With no labels there is nothing to probe, so every row is judged."""
    records = records_of(table, labelled=False)
    examples = tuple(e._replace(label="good") for e in examples_of(records, labelled=False))
    own = other_columns(table, read_columns(table, labelled=False))
    own = own.iloc[[record.row for record in records]]
    task = of_alternatives(Task(name, (), (), examples, columns=Columns(lambda: own)), True)
    return replace(task, pairs=task.pairs and task.pairs._replace(source=""))


def _of_sentences(table: Table, name: str) -> Task:
    numbers = _columns(table)
    paradigms = table.column(table.header.index("UID")) if "UID" in table.header else None
    pairs, rows, ties, retyped = [], [], [], []
    for row, (place, *cells) in enumerate(
        zip(table.places, *map(table.column, numbers), strict=True)
    ):
        good, bad = (_words(cell, place) for cell in cells)
        if not (good or bad):
            continue
        if not (good and bad):
            raise InputError(
                f"{place}: the {'bad' if good else 'good'} sentence is missing. Fill it in, or "
                "drop the row."
            )
        if list(map(composed, good)) == list(map(composed, bad)):
            if not paradigms or paradigms[row] not in _WITH_EQUAL_PAIRS:
                raise InputError(
                    f"{place}: the good and the bad sentence are equal. Correct one of them, or "
                    "drop the row."
                )
            ties.append(place)
        if _differ_in_typography(good, bad):
            retyped.append(place)
        pairs.append((good, bad))
        rows.append(row)
    if not pairs:
        raise InputError(f"{table.place}: there are no pairs. Put each in a row below the header.")
    if ties:
        log.warning(
            f"{ties[0]}: as BLiMP published it, this paradigm has {counted(len(ties), 'pair')} of "
            "equal sentences. A tie counts a half."
        )
    if retyped:
        log.warning(
            f"{retyped[0]}: the two sentences have different kinds of space, quotation mark or "
            f"dash, which alone can decide a pair ({counted(len(retyped), 'such pair')}). Unless "
            "that is the point, write them alike."
        )
    return of_sentences(name, pairs, other_columns(table, numbers).iloc[rows])


def _differ_in_typography(good: Words, bad: Words) -> bool:
    """Whether less of them would differ if both were typed plainly."""

    def plain(*words: str) -> Words:
        return tuple(" ".join(words).translate(_AS_TYPED).split())

    if "".join(good + bad).isascii() or not (plain(*good) and plain(*bad)):
        return False
    wide, narrow = contrasted(good, bad)[0], contrasted(plain(*good), plain(*bad))[0]
    return plain(*good) == plain(*bad) or len(plain(wide.form)) > len(plain(narrow.form))


def _columns(table: Table) -> list[int]:
    found = pair_columns(table.header)
    for side, (first, *others) in found.items():
        if others:
            raise InputError(
                f"{table.place}: {table.header[first]!r} and {table.header[others[0]]!r} could "
                f"each be the {side} sentence. Name one {side}, and the other something else."
            )
    return [found["good"][0], found["bad"][0]]


def _words(cell: Cell, place: str) -> Words:
    words = tuple(words_of(cell if isinstance(cell, str) else " ".join(cell)))
    if len(words) > limits.SENTENCE_WORDS:
        raise InputError(
            f"{place}: a sentence has more than {limits.SENTENCE_WORDS:,} words. Keep only the "
            "sentence that differs."
        )
    return words
