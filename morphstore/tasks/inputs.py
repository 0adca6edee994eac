"""New sentences for a probe: a table whose labels are optional, a tagging file, or plain text."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import pandas as pd

from morphstore.errors import InputError
from morphstore.progress import log
from morphstore.tasks.columns import NEEDED_TO_PREDICT, UNNAMED, recognised
from morphstore.tasks.examples import Example
from morphstore.tasks.frames import frame_records
from morphstore.tasks.kinds import OTHER_FORMATS, is_conllu_word, most
from morphstore.tasks.layout import (
    SAMPLE_LINES,
    SEPARATORS,
    Layout,
    find_layout,
    loose_cells,
    split_cells,
)
from morphstore.tasks.records import Record, examples_of, record_of
from morphstore.tasks.tagging import read_tagging
from morphstore.tasks.text import Line, filled_lines, refuse_compressed
from morphstore.tasks.tsv import named_records

Input = Path | pd.DataFrame | Sequence[str]

_NAME = "input"
_TABLES = {".csv": ",", ".tsv": "\t"}
# Two words with some space between them that does not separate words, such as a no-break one.
_JOINED = re.compile(r"(?<!\S)\S+[^\S \t\r\n]+\S+")
_FORMS = (
    f"A table needs a header that names {NEEDED_TO_PREDICT}. Plain text goes in a .txt file, "
    "with a sentence on each line."
)


def read_targets(source: Input, classes: Collection[str]) -> tuple[Example, ...]:
    """An example for each target, whose label is empty unless it is given."""
    if isinstance(source, pd.DataFrame):
        return _of_table(frame_records(source, _NAME, labelled=False))
    if not isinstance(source, Path):
        if not any(sentence.strip() for sentence in source):
            raise InputError(f"{_NAME}: there are no sentences. Give at least one.")
        return _every_word(frame_records(pd.DataFrame({"sentence": source}), _NAME, labelled=False))

    lines = _lines(source)
    sample = lines[:SAMPLE_LINES]
    if _is_tagging(sample, classes):
        return read_tagging(source)
    if layout := _layout(source, sample):
        return _of_table(_records(source, lines, layout))
    return _every_word([Record(f"{source}:{number}", line) for number, line in lines])


def _lines(path: Path) -> list[Line]:
    refuse_compressed(path)
    if path.suffix.lower() in OTHER_FORMATS:
        raise InputError(
            f"{path}: sentences cannot be read from a {path.suffix} file. Save it as CSV in UTF-8, "
            "or read it with pandas and give the DataFrame in Python."
        )
    lines = list(filled_lines(path))
    if not lines:
        raise InputError(f"{path}: there are no sentences. Check that this is the right file.")
    words = [line for _, line in lines[:SAMPLE_LINES] if not line.startswith("# ")]
    if most(map(is_conllu_word, words)):
        raise InputError(f"{path}: this is a CoNLL-U treebank, which is not read here. {_FORMS}")
    return lines


def _is_tagging(sample: Sequence[Line], classes: Collection[str]) -> bool:
    """With no tab, only the probe's classes tell a word and its tag from a sentence of two."""
    return most(
        len(parts := line.split()) == 2
        and not line.startswith("\t")
        and (parts[1] in classes or (line.strip().count("\t") == 1 and parts[0] != parts[1]))
        for _, line in sample
    ) and not _names_sentence(sample[0][1], "\t", strict=True)


def _layout(path: Path, sample: Sequence[Line]) -> Layout | None:
    """None for plain text. Prose has commas and numbers too, so they do not make a table."""
    usual = _TABLES.get(path.suffix.lower())
    table = usual is not None or most("\t" in line.strip() for _, line in sample)
    found = find_layout(sample)
    if found and found.header and (table or found.header == sample[0][0]):
        return found
    for separator in SEPARATORS:
        examples = [_is_example(loose_cells(line, separator)) for _, line in sample]
        if most(examples) or (table and examples[0]):
            return Layout(separator)
    for (number, line), separator in product(sample, [usual or "\t", *SEPARATORS]):
        first = number == sample[0][0]
        if (table or first) and _names_sentence(line, separator, strict=not (table and first)):
            return Layout(separator, number)
    if table and not found:
        raise InputError(f"{path}:{sample[0][0]}: this is no header, and no example. {_FORMS}")
    return found if table else None


def _is_example(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and cells[UNNAMED["target"]] in cells[UNNAMED["sentence"]].split()


def _names_sentence(line: str, separator: str, strict: bool) -> bool:
    """Whether a cell names the sentence column.

    `strict` accepts only `sentence`: other names, such as `text`, could be a title or a word.
    """
    cells = loose_cells(line, separator)
    return "sentence" in (map(str.casefold, cells) if strict else recognised(cells))


def _records(path: Path, lines: Sequence[Line], layout: Layout) -> list[Record]:
    separator, header = layout
    cells = split_cells(path, [line for line in lines if line[0] >= (header or 0)], separator)
    if header:
        records = list(named_records(path, cells, separator, labelled=False))
    else:
        records = list(_unnamed(path, cells))
    if not records:
        raise InputError(f"{path}: there is only a header. Put a sentence on each line below it.")
    return records


def _unnamed(path: Path, lines: Iterable[tuple[int, list[str]]]) -> Iterator[Record]:
    for number, cells in lines:
        if not 1 < len(cells) <= len(UNNAMED):
            raise InputError(
                f"{path}:{number}: expected the sentence and the target, and then perhaps its "
                f"index, the label and offsets to mask, but the line has {len(cells)} of those "
                "columns. Correct it, remove any title or comment, or add a header."
            )
        yield record_of(f"{path}:{number}", cells, UNNAMED)


def _of_table(records: Sequence[Record]) -> tuple[Example, ...]:
    if any(r.target or r.index or r.label or r.mask for r in records):
        return examples_of(records, labelled=False)
    log.info("The table gives no index and no target, so every word is a target.")
    return _every_word(records)


def _every_word(records: Sequence[Record]) -> tuple[Example, ...]:
    firsts = examples_of([replace(record, index="0") for record in records], labelled=False)
    if most(re.search(r"\w[.!?]\Z", example.words[-1]) for example in firsts):
        log.warning(
            f"{records[0].place}: only spaces separate words, so a full stop is read as part of "
            "the word before it. Put spaces round punctuation if the probe's task has them."
        )
    for record in records:
        if joined := _JOINED.search(record.sentence):
            log.warning(
                f"{record.place}: a no-break or other special space is inside {joined[0]!r}, which "
                "is read as one word. Separate words with plain spaces."
            )
            break
    return tuple(e._replace(target=i) for e in firsts for i in range(len(e.words)))
