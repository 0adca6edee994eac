"""Reading a task from a folder with a file for each split, from one table, or from a DataFrame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from morphstore.errors import InputError
from morphstore.progress import log
from morphstore.tasks.examples import Example
from morphstore.tasks.forms import form_key
from morphstore.tasks.heads import HEAD_TAG
from morphstore.tasks.metadata import Metadata
from morphstore.tasks.read.beside import with_folder_columns
from morphstore.tasks.read.clean import read_clean
from morphstore.tasks.read.conll import Corpus, read_conll
from morphstore.tasks.read.corpora import corpus_of, tag_columns
from morphstore.tasks.read.frames import frame_table
from morphstore.tasks.read.header import names_value, recognised
from morphstore.tasks.read.heads import check_edges, check_trees
from morphstore.tasks.read.kinds import kind_of
from morphstore.tasks.read.labels import spellings
from morphstore.tasks.read.pairs import read_pairs
from morphstore.tasks.read.partition import completed, members, stated_splits
from morphstore.tasks.read.records import Record, check_class_count, examples_of, some
from morphstore.tasks.read.splits import parts_of, split_files, split_named
from morphstore.tasks.read.tables import Table, other_columns, read_columns, records_of, stacked
from morphstore.tasks.read.tagging import tagged_examples, word_columns
from morphstore.tasks.read.text import most
from morphstore.tasks.read.tsv import read_table
from morphstore.tasks.task import SPLITS, Columns, Task


class Reading(NamedTuple):
    """The settings that decide what a file holds."""

    nfc: bool = True  # for labels, which are compared as they are read. Words are composed later.
    tag_column: str | None = None


_USUAL = Reading()
_TARGETS = "a whole sentence", "one word or span", "a pair"


@dataclass(frozen=True, eq=False)
class FoundTask:
    """A task that has not been read yet."""

    place: Path | pd.DataFrame  # a folder, or a table
    name: str
    metadata: Metadata
    files: tuple[Path, ...] = ()
    pairs: bool = False  # it is a table of good and bad sentences

    def read(self, how: Reading = _USUAL) -> Task:
        if self.pairs:
            own = self.place
            table = read_table(own) if isinstance(own, Path) else frame_table(own, self.name)
            task = read_pairs(table, self.name)
        elif isinstance(self.place, pd.DataFrame):
            task = _of_table(frame_table(self.place, self.name), self.name, how)
        elif self.files == (self.place,):
            task = _of_file(self.place, how)
        else:
            folder = self.place.absolute()
            task = replace(_of_folder(self.files, how), name=self.name, trees=folder)
            task = replace(task, columns=Columns(partial(with_folder_columns, task, folder)))
        task = replace(task, name=self.name, **self.metadata.model_dump())
        if not task.numeric:
            _warn_of_like_classes(task)
        return task


def _of_file(path: Path, how: Reading) -> Task:
    if _is_tagging([path], how):
        raise InputError(
            f"{path}: each line holds a word and its tag. Give a tagging task as a folder "
            "with train, dev and test files. A table needs a column named sentence."
        )
    return _of_table(read_table(path), str(path), how)


def _of_folder(files: Sequence[Path], how: Reading) -> Task:
    named = split_files(files)
    parts = {split: parts_of(named[split]) for split in SPLITS if split in named}
    firsts = {split: own[0] for split, own in parts.items()}
    if "dev" in firsts and (clean := read_clean(firsts)):
        return Task("", clean["train"], clean["dev"], clean["test"])
    if _is_tagging(list(firsts.values()), how):
        return _of_corpora({s: read_conll(path, how.tag_column) for s, path in firsts.items()}, how)
    tables = {split: stacked(list(map(read_table, own))) for split, own in parts.items()}
    if not (train := _corpus(tables["train"], how)):
        return _of_tables(tables, firsts["train"], how)
    corpora = {s: train if s == "train" else _as_corpus(table) for s, table in tables.items()}
    return _of_corpora(corpora, how)


def _is_tagging(files: Sequence[Path], how: Reading) -> bool:
    kinds = [(file, kind) for file in files if (kind := kind_of(file, how.tag_column))]
    for file, kind in kinds:
        if kind != kinds[0][1]:
            raise InputError(
                f"{file}: each line holds {kind}, but in {kinds[0][0].name} it holds "
                f"{kinds[0][1]}. Write a task's files alike."
            )
    return bool(kinds) and kinds[0][1] == "a word and its tag"


def _of_table(table: Table, place: str, how: Reading) -> Task:
    if corpus := _corpus(table, how):
        column = recognised(table.header).get("split")
        cells = list(map(str, table.column(column[0]))) if column else []
        splits = stated_splits(cells, table.places, place)
        sentences = {s: list(compress(corpus.sentences, map(s.__eq__, splits))) for s in SPLITS}
        corpora = {s: replace(corpus, place=place, sentences=own) for s, own in sentences.items()}
        return _of_corpora({split: own for split, own in corpora.items() if own.sentences}, how)
    (records,) = _records([table], how)
    examples = examples_of(records, numeric=table.numeric)
    _check_classes(examples, place, table.numeric)
    splits = stated_splits([r.split for r in records], [r.place for r in records], place)
    if not table.numeric:
        _check_labels(records, members(examples, splits, "train"), "the train split")
    return _divided(examples, splits, [_columns(table, records)], place, numeric=table.numeric)


def _of_tables(tables: Mapping[str, Table], train: Path, how: Reading) -> Task:
    read = dict(zip(tables, _records(list(tables.values()), how), strict=True))
    examples, numeric = {}, tables["train"].numeric
    for split, records in read.items():
        examples[split] = examples_of(records, numeric=numeric)
        for record in records:
            if record.split and split_named(record.split, record.place) != split:
                raise InputError(
                    f"{record.place}: the split is {record.split!r}, in the file of {split}. Move "
                    "the line, or drop the split column."
                )
        _check_classes(examples["train"], str(train), numeric)
        if not numeric:
            _check_labels(records, examples["train"], train.name)
    columns = list(map(_columns, tables.values(), read.values()))
    return _divided(*_end_to_end(examples), columns, str(train), numeric=numeric)


def _of_corpora(corpora: Mapping[str, Corpus], how: Reading) -> Task:
    own, place = list(corpora.values()), corpora["train"].place
    tags = tag_columns(own, how.tag_column)
    splits = dict(zip(corpora, tagged_examples(own, tags, how.nfc), strict=True))
    columns = list(map(word_columns, own, tags))
    if most(HEAD_TAG.fullmatch(example.label) for example in splits["train"]):
        for corpus, column in zip(own, tags, strict=True):
            check_trees(corpus, column)
        task = replace(_divided(*_end_to_end(splits), columns, place, tagging=True), parsed=True)
        check_edges(task, corpora)
        return task
    classes = {example.label for split in splits.values() for example in split}
    check_class_count(len(classes), place)
    train = splits["train"]
    _check_classes(train, place)
    if train[0].words is train[-1].words:
        log.warning(
            f"{place}: it has no blank line, so it is read as one tagged sentence. "
            "Put a blank line after each sentence."
        )
    if unseen := classes - {example.label for example in train}:
        log.warning(
            f"{place}: no word has {some(unseen)}, which dev or test has. "
            "A probe will get those words wrong."
        )
    return _divided(*_end_to_end(splits), columns, place, tagging=True)


def _divided(
    examples: Sequence[Example],
    splits: Sequence[str],
    columns: Sequence[pd.DataFrame],
    place: str,
    tagging: bool = False,
    numeric: bool = False,
) -> Task:
    """From each example's stated split, and the columns of each file in turn."""
    splits = completed(examples, splits, place, tagging, numeric)
    train, dev, test = (members(examples, splits, split) for split in SPLITS)
    task = Task("", train, dev, test, tagging=tagging, numeric=numeric)
    if all(own.empty for own in columns):
        return task
    order = np.argsort(list(map(SPLITS.index, splits)), kind="stable")
    return replace(task, columns=Columns(lambda: pd.concat(columns).fillna("").iloc[order]))


def _end_to_end(splits: Mapping[str, Sequence[Example]]) -> tuple[list[Example], list[str]]:
    """The examples, and the split of each."""
    examples = [example for own in splits.values() for example in own]
    return examples, [split for split, own in splits.items() for _ in own]


def _columns(table: Table, records: Sequence[Record]) -> pd.DataFrame:
    return other_columns(table, read_columns(table)).iloc[[record.row for record in records]]


def _corpus(table: Table, how: Reading) -> Corpus | None:
    """Beside a label for each sentence, a column with an item for each word must be named tags."""
    corpus, answered = corpus_of(table), recognised(table.header).keys() & {"label", "value"}
    return None if corpus and answered and not (corpus.tags or how.tag_column) else corpus


def _records(tables: Sequence[Table], how: Reading) -> list[list[Record]]:
    """Of train's table and the others, which must be of its kind."""
    splits = list(map(records_of, tables))
    holds = [
        f"a {'value' if table.numeric else 'label'} for {_TARGETS[records[0].spans]}"
        for table, records in zip(tables, splits, strict=True)
    ]
    for table, own in zip(tables, holds, strict=True):
        if own != holds[0]:
            raise InputError(
                f"{table.place}: its columns give {own}, and train's give {holds[0]}. Name the "
                "columns of a task's files alike."
            )
    _note_kind(tables[0], splits[0][0], holds[0])
    if tables[0].numeric:
        return splits
    spelled = spellings({record.label.strip() for own in splits for record in own}, how.nfc)
    return [[replace(r, label=spelled[r.label.strip()]) for r in own] for own in splits]


def _note_kind(table: Table, first: Record, holds: str) -> None:
    """Where a column's name may have decided it by chance."""
    if not first.spans:
        log.info(f"{table.place}: with no index and no target, each line gives {holds}.")
    elif bool(first.index2) != bool(first.target2):
        log.info(f"{table.place}: a column names a second word, so each line gives {holds}.")
    if not table.numeric and names_value(table.header):
        name = table.header[recognised(table.header)["label"][0]]
        if name.casefold() != "label":
            log.info(f"{table.place}: {name} holds the labels. To predict value, rename {name}.")


def _as_corpus(table: Table) -> Corpus:
    if corpus := corpus_of(table):
        return corpus
    raise InputError(
        f"{table.place}: its rows do not hold a sentence and a tag for each word, as train's do. "
        "Write a task's files alike."
    )


def _check_classes(examples: Sequence[Example], place: str, numeric: bool = False) -> None:
    if all(example.label == examples[0].label for example in examples):
        one, several = ("value", "values") if numeric else ("label", "classes")
        raise InputError(
            f"{place}: every {one} is {examples[0].label!r}. A task needs at least two {several}."
        )


def _check_labels(records: Sequence[Record], train: Sequence[Example], name: str) -> None:
    """A probe cannot answer with a label that it never saw."""
    classes = {example.label for example in train}
    for record in records:
        if record.label not in classes:
            raise InputError(
                f"{record.place}: the label {record.label!r} is not in {name}, which has "
                f"{some(classes)}. Correct it, drop the line, or add training examples with that "
                "label."
            )


def _warn_of_like_classes(task: Task) -> None:
    firsts: dict[str, str] = {}
    for label in task.classes:
        if (first := firsts.setdefault(form_key(label), label)) != label:
            log.warning(
                f"{task.name}: {first!r} and {label!r} differ only in case or in Unicode form, and "
                "count as two classes. If they are one, spell them alike."
            )
            break
