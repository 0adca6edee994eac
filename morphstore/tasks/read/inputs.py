"""New sentences for a probe: a table whose labels are optional, a tagging file, or plain text."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import pandas as pd

from morphstore.errors import InputError
from morphstore.progress import log
from morphstore.tasks.examples import Example, Kind, kind_of_examples
from morphstore.tasks.read.conll import Corpus, read_conll
from morphstore.tasks.read.corpora import corpus_of, tag_column
from morphstore.tasks.read.frames import FORMATS, frame_table
from morphstore.tasks.read.header import (
    NEEDED_TO_PREDICT,
    SECOND,
    UNNAMED,
    names_value,
    recognised,
    without,
)
from morphstore.tasks.read.kinds import (
    first_lines,
    has_tag_columns,
    is_example,
    is_table,
    is_treebank,
    refuse_other_format,
    refuse_tags_in_csv,
)
from morphstore.tasks.read.labels import spellings
from morphstore.tasks.read.layout import SAMPLE_LINES, SEPARATORS, Layout, find_layout, loose_cells
from morphstore.tasks.read.records import Record, examples_of
from morphstore.tasks.read.senteval import is_senteval
from morphstore.tasks.read.tables import Table, number_of, records_of
from morphstore.tasks.read.tagging import tagged_examples
from morphstore.tasks.read.text import Line, filled_lines, most, refuse_compressed
from morphstore.tasks.read.tsv import read_table, text_table

Input = Path | pd.DataFrame | Sequence[str]

_NAME = "input"
_TABLES = {".csv": ",", ".tsv": "\t"}
# Two words with some space between them that does not separate words, such as a no-break one.
_JOINED = re.compile(r"(?<!\S)\S+[^\S \t\r\n]+\S+")
_TAKES = {
    "word": "The probe labels single words: give one index for each.",
    "span": "The probe labels spans: give a table with sentence and index, such as 2-4.",
    "pair": "The probe labels pairs: give a table with sentence, index and index2.",
}
_FORMS = (
    f"A table needs a header that names {NEEDED_TO_PREDICT}. Plain text goes in a .txt file, "
    "with a sentence on each line."
)


def read_targets(
    source: Input, classes: Collection[str], kind: Kind = "word"
) -> tuple[Example, ...]:
    """An example of the probe's kind for each target, whose label is empty unless it is given.

    With no classes, the labels are numbers.
    """
    examples = _read(source, classes, kind)
    if not classes:
        return examples
    labels = {example.label for example in examples}
    spelled = spellings(labels | {*classes}, nfc=True)
    # A label is spelled as the probe's class is, even if that was before its scheme was known.
    entities = spellings(classes, nfc=True, tagging=True)
    own = {name[label]: label for name in (entities, spelled) for label in classes}
    known = {label: own.get(spelled[label], label) for label in labels.difference(classes)}
    return tuple(e._replace(label=known.get(e.label, e.label)) for e in examples)


def _read(source: Input, classes: Collection[str], kind: Kind) -> tuple[Example, ...]:
    if isinstance(source, pd.DataFrame):
        return _of_table(frame_table(source, _NAME), classes, kind)
    if not isinstance(source, Path):
        if not any(sentence.strip() for sentence in source):
            raise InputError(f"{_NAME}: there are no sentences. Give at least one.")
        table = frame_table(pd.DataFrame({"sentence": source}), _NAME)
        return _of_sentences(records_of(table, labelled=False), kind)

    refuse_compressed(source)
    refuse_other_format(source)
    if source.suffix.lower() in FORMATS or is_senteval(sample := first_lines(source)):
        return _of_table(read_table(source), classes, kind)
    if not sample:
        raise InputError(f"{source}: there are no sentences. Check that this is the right file.")
    if is_treebank(sample):
        raise InputError(f"{source}: this is a CoNLL-U treebank, which is not read here. {_FORMS}")
    if kind == "word" and _is_tagging(sample, classes):
        return _of_corpus(read_conll(source), classes)
    lines = list(filled_lines(source))
    if not (layout := _layout(source, lines[:SAMPLE_LINES])):
        refuse_tags_in_csv(source, sample, classes)
        return _of_sentences([Record(f"{source}:{n}", line) for n, line in lines], kind)
    if not (table := text_table(source, lines, layout, _unnamed)).rows:
        raise InputError(f"{source}: there is only a header. Put a sentence on each line below it.")
    return _of_table(table, classes, kind)


def _is_tagging(sample: Sequence[Line], classes: Collection[str]) -> bool:
    """With no tab, only the tags tell a word and its tag from a sentence of two."""
    if _names_sentence(sample[0][1], "\t", strict=True) or is_table(sample):
        return False
    return has_tag_columns(sample, classes) or most(
        len(parts := line.split()) == 2
        and not line.startswith("\t")
        and (parts[1] in classes or (line.strip().count("\t") == 1 and parts[0] != parts[1]))
        for _, line in sample
        if not line.startswith("# ")
    )


def _layout(path: Path, sample: Sequence[Line]) -> Layout | None:
    """None for plain text. Prose has commas and numbers too, so they do not make a table."""
    usual = _TABLES.get(path.suffix.lower())
    table = usual is not None or most("\t" in line.strip() for _, line in sample)
    found = find_layout(sample)
    if found and found.header and (table or found.header == sample[0][0]):
        return found
    for separator in SEPARATORS:
        examples = [is_example(loose_cells(line, separator)) for _, line in sample]
        if most(examples) or (table and examples[0]):
            return Layout(separator)
    for (number, line), separator in product(sample, [usual or "\t", *SEPARATORS]):
        first = number == sample[0][0]
        if (table or first) and _names_sentence(line, separator, strict=not (table and first)):
            return Layout(separator, number)
    if table and not found:
        raise InputError(f"{path}:{sample[0][0]}: this is no header, and no example. {_FORMS}")
    return found if table else None


def _names_sentence(line: str, separator: str, strict: bool) -> bool:
    """Whether a cell names the sentence column.

    `strict` accepts only `sentence`: other names, such as `text`, could be a title or a word.
    """
    cells = loose_cells(line, separator)
    return "sentence" in (map(str.casefold, cells) if strict else recognised(cells))


def _unnamed(place: str, cells: list[str], _separator: str) -> None:
    if not 1 < len(cells) <= len(UNNAMED):
        raise InputError(
            f"{place}: expected the sentence and the target, and then perhaps its index, the "
            f"label and offsets to mask, but the line has {len(cells)} of those columns. "
            "Correct it, remove any title or comment, or add a header."
        )


def _of_corpus(corpus: Corpus, classes: Collection[str]) -> tuple[Example, ...]:
    examples = tagged_examples([corpus], [tag_column(corpus, None, classes)], nfc=False)[0]
    if classes:
        return examples
    return tuple(e._replace(label=number_of(e.label, corpus.place, False)) for e in examples)


def _of_table(table: Table, classes: Collection[str], kind: Kind) -> tuple[Example, ...]:
    table = replace(table, header=without(table.header, *_unread(table, classes, kind)))
    if kind == "word" and (corpus := corpus_of(table, labelled=False)):
        return _of_corpus(corpus, classes)
    records = records_of(table, labelled=False)
    if not classes:
        records = [replace(r, label=number_of(r.label.strip(), r.place, False)) for r in records]
    if kind == "sentence" or not any(r.target or r.index or r.label or r.mask for r in records):
        if kind == "word":
            log.info("The table gives no index and no target, so every word is a target.")
        return _of_sentences(records, kind, not classes)
    spans = 2 if kind == "pair" else 1
    records = [replace(record, spans=max(record.spans, spans)) for record in records]
    examples = examples_of(records, labelled=False, numeric=not classes)
    for record, example in zip(records, examples, strict=True):
        if (found := kind_of_examples([example])) != kind and (found, kind) != ("word", "span"):
            raise InputError(f"{record.place}: this is a {found}. {_TAKES[kind]}")
    return examples


def _unread(table: Table, classes: Collection[str], kind: Kind) -> list[str]:
    """The columns that would make another kind of task. The probe has settled that."""
    columns = ["value"] if classes else ["label"] * names_value(table.header)
    if kind == "word" and (second := [c for c in SECOND if c in recognised(table.header)]):
        log.info(f"{table.place}: the probe labels single words, so {second[0]} is not read.")
        columns += second
    return columns


def _of_sentences(
    records: Sequence[Record], kind: Kind, numeric: bool = False
) -> tuple[Example, ...]:
    if kind == "word":
        return _every_word(records)
    if kind != "sentence":
        raise InputError(f"{records[0].place}: the sentence has no target. {_TAKES[kind]}")
    return examples_of(
        [replace(r, spans=0, mask="") for r in records], labelled=False, numeric=numeric
    )


def _every_word(records: Sequence[Record]) -> tuple[Example, ...]:
    firsts = examples_of(
        [replace(record, index="0", spans=1, cut=True) for record in records], labelled=False
    )
    if most(re.search(r"\w[.!?]\Z", example.words[-1]) for example in firsts):
        log.warning(
            f"{records[0].place}: only spaces separate words, so a full stop is read as part of "
            "the word before it. Put spaces round punctuation if the probe's task has them."
        )
    for record in records:
        if not record.cut and (joined := _JOINED.search(record.sentence)):
            log.warning(
                f"{record.place}: a no-break or other special space is inside {joined[0]!r}, which "
                "is read as one word. Separate words with plain spaces."
            )
            break
    return tuple(e._replace(anchor=i) for e in firsts for i in range(len(e.words)))
