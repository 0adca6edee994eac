"""Where a task comes from: a folder with a file for each split, one table, or a DataFrame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from morphstore.errors import InputError
from morphstore.progress import log
from morphstore.tasks.examples import Example
from morphstore.tasks.forms import form_key
from morphstore.tasks.metadata import Metadata
from morphstore.tasks.read.clean import read_clean
from morphstore.tasks.read.conll import Corpus, read_conll
from morphstore.tasks.read.corpora import corpus_of, tag_columns
from morphstore.tasks.read.frames import frame_table
from morphstore.tasks.read.header import recognised
from morphstore.tasks.read.kinds import kind_of
from morphstore.tasks.read.labels import spellings
from morphstore.tasks.read.partition import (
    Splits,
    check_classes,
    completed,
    partition,
    stated_splits,
)
from morphstore.tasks.read.records import Record, check_class_count, check_labels, examples_of, some
from morphstore.tasks.read.splits import parts_of, split_files, split_named
from morphstore.tasks.read.tables import Table, records_of, stacked
from morphstore.tasks.read.tagging import tagged_examples
from morphstore.tasks.read.tsv import read_table
from morphstore.tasks.task import SPLITS, Task


@dataclass(frozen=True)
class Reading:
    """The settings that decide what a source holds."""

    nfc: bool = True  # for labels, which are compared as they are read. Words are composed later.
    tag_column: str | None = None


_USUAL = Reading()


@dataclass(frozen=True)
class TaskFolder:
    path: Path
    name: str
    metadata: Metadata
    files: tuple[Path, ...]

    def read(self, how: Reading = _USUAL) -> Task:
        named = split_files(self.files)
        parts = {split: parts_of(named[split]) for split in SPLITS if split in named}
        files = {split: own[0] for split, own in parts.items()}
        if "dev" in files and (clean := read_clean(files)):
            return _task(self, clean)
        if _is_tagging(list(files.values()), how):
            corpora = {split: read_conll(path, how.tag_column) for split, path in files.items()}
            return _task(self, _of_corpora(corpora, how), tagging=True)
        tables = {split: stacked(list(map(read_table, own))) for split, own in parts.items()}
        if not (train := corpus_of(tables["train"])):
            return _task(self, _of_tables(tables, files, how))
        corpora = {s: train if s == "train" else _as_corpus(table) for s, table in tables.items()}
        return _task(self, _of_corpora(corpora, how), tagging=True)


@dataclass(frozen=True)
class TaskFile:
    path: Path
    name: str
    metadata: Metadata

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.path,)

    def read(self, how: Reading = _USUAL) -> Task:
        if _is_tagging(self.files, how):
            raise InputError(
                f"{self.path}: each line holds a word and its tag. Give a tagging task as a folder "
                "with train, dev and test files. A table needs a column named sentence."
            )
        return _of_table(self, read_table(self.path), str(self.path), how)


@dataclass(frozen=True, eq=False)
class TaskFrame:
    frame: pd.DataFrame
    name: str
    metadata: Metadata
    files: tuple[Path, ...] = ()

    def read(self, how: Reading = _USUAL) -> Task:
        return _of_table(self, frame_table(self.frame, self.name), self.name, how)


FoundTask = TaskFolder | TaskFile | TaskFrame


def _task(
    source: FoundTask, splits: Mapping[str, Sequence[Example]], tagging: bool = False
) -> Task:
    train, dev, test = (splits[split] for split in SPLITS)
    folder = source.path.absolute() if isinstance(source, TaskFolder) else None
    about = source.metadata.model_dump()
    task = Task(source.name, train, dev, test, tagging=tagging, trees=folder, **about)
    firsts: dict[str, str] = {}
    for label in task.classes:
        if (first := firsts.setdefault(form_key(label), label)) != label:
            log.warning(
                f"{task.name}: {first!r} and {label!r} differ only in case or in Unicode form, and "
                "count as two classes. If they are one, spell them alike."
            )
            break
    return task


def _is_tagging(files: Sequence[Path], how: Reading) -> bool:
    kinds = [(file, kind) for file in files if (kind := kind_of(file, how.tag_column))]
    for file, kind in kinds:
        if kind != kinds[0][1]:
            raise InputError(
                f"{file}: each line holds {kind}, but in {kinds[0][0].name} it holds "
                f"{kinds[0][1]}. Write a task's files alike."
            )
    return bool(kinds) and kinds[0][1] == "a word and its tag"


def _of_table(source: FoundTask, table: Table, place: str, how: Reading) -> Task:
    if not (corpus := corpus_of(table)):
        return _task(source, partition(_respelled([records_of(table)], how)[0], place))
    column = recognised(table.header).get("split")
    names = list(map(str, table.column(column[0]))) if column else []
    corpora = {
        split: replace(corpus, place=place, sentences=own)
        for split, own in stated_splits(corpus.sentences, names, table.places, place).items()
    }
    return _task(source, _of_corpora(corpora, how), tagging=True)


def _of_tables(tables: Mapping[str, Table], files: Mapping[str, Path], how: Reading) -> Splits:
    splits = {}
    read = _respelled(list(map(records_of, tables.values())), how)
    for split, records in zip(tables, read, strict=True):
        splits[split] = examples_of(records)
        for record in records:
            if record.split and split_named(record.split, record.place) != split:
                raise InputError(
                    f"{record.place}: the split is {record.split!r}, in the file of {split}. Move "
                    "the line, or drop the split column."
                )
        if split == "train":
            check_classes(splits[split], str(files[split]))
        else:
            check_labels(records, {e.label for e in splits["train"]}, files["train"].name)
    return completed(splits, str(files["train"]))


def _respelled(splits: Sequence[Sequence[Record]], how: Reading) -> list[list[Record]]:
    spelled = spellings({record.label.strip() for own in splits for record in own}, how.nfc)
    return [[replace(r, label=spelled[r.label.strip()]) for r in own] for own in splits]


def _as_corpus(table: Table) -> Corpus:
    if corpus := corpus_of(table):
        return corpus
    raise InputError(
        f"{table.place}: its rows do not hold a sentence and a tag for each word, as train's do. "
        "Write a task's files alike."
    )


def _of_corpora(corpora: Mapping[str, Corpus], how: Reading) -> Splits:
    own, place = list(corpora.values()), corpora["train"].place
    examples = tagged_examples(own, tag_columns(own, how.tag_column), how.nfc)
    splits = dict(zip(corpora, examples, strict=True))
    classes = {example.label for split in examples for example in split}
    check_class_count(len(classes), place)
    train = splits["train"]
    check_classes(train, place)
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
    return completed(splits, place, tagging=True)
