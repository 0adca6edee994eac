"""Where a task comes from: a folder of three files, one table in a file, or a DataFrame."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from morphstore.errors import InputError
from morphstore.progress import log
from morphstore.tasks.clean import read_clean
from morphstore.tasks.examples import Example
from morphstore.tasks.forms import composed, form_key
from morphstore.tasks.frames import frame_records
from morphstore.tasks.kinds import kind_of
from morphstore.tasks.metadata import Metadata
from morphstore.tasks.partition import SPLIT_NAMES, Splits, check_classes, partition, split_of
from morphstore.tasks.records import Record, check_class_count, check_labels, examples_of, some
from morphstore.tasks.tagging import read_tagging
from morphstore.tasks.task import SPLITS, Task
from morphstore.tasks.tsv import read_records

_SPLIT_FILE = re.compile(rf"({'|'.join(SPLIT_NAMES)})(\.tsv|\.txt|\.csv)?", re.IGNORECASE)


@dataclass(frozen=True)
class Reading:
    """The settings that decide what a source holds."""

    nfc: bool = True

    def label(self, text: str) -> str:
        """Labels are compared and counted as they are read. Words are composed afterwards."""
        return composed(text) if self.nfc else text

    def labelled(self, records: Iterable[Record]) -> list[Record]:
        return [replace(record, label=self.label(record.label)) for record in records]


_USUAL = Reading()


@dataclass(frozen=True)
class TaskFolder:
    path: Path
    name: str
    metadata: Metadata
    files: tuple[Path, ...]

    def read(self, how: Reading = _USUAL) -> Task:
        files = {split: _one_of(found) for split, found in split_files(self.files).items()}
        if clean := read_clean(files):
            return _task(self, clean)
        tagging = _is_tagging([files[split] for split in SPLITS])
        return _task(self, (_read_tagged if tagging else _read_tables)(files, how), tagging)


@dataclass(frozen=True)
class TaskFile:
    path: Path
    name: str
    metadata: Metadata

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.path,)

    def read(self, how: Reading = _USUAL) -> Task:
        if _is_tagging(self.files):
            raise InputError(
                f"{self.path}: each line holds a word and its tag. Give a tagging task as a folder "
                "with train, dev and test files. A table needs a column named sentence."
            )
        return _task(self, partition(how.labelled(read_records(self.path)), str(self.path)))


@dataclass(frozen=True, eq=False)
class TaskFrame:
    frame: pd.DataFrame
    name: str
    metadata: Metadata
    files: tuple[Path, ...] = ()

    def read(self, how: Reading = _USUAL) -> Task:
        return _task(self, partition(how.labelled(frame_records(self.frame, self.name)), self.name))


Source = TaskFolder | TaskFile | TaskFrame


def split_files(files: Iterable[Path]) -> dict[str, list[Path]]:
    """The files whose names make them each split. `dev` wins over `validation` and the like."""
    named: dict[str, list[Path]] = {}
    for file in sorted(files):
        if match := _SPLIT_FILE.fullmatch(file.name):
            named.setdefault(SPLIT_NAMES[match[1].casefold()], []).append(file)
    return {s: [f for f in found if f.stem.lower() == s] or found for s, found in named.items()}


def _one_of(files: Sequence[Path]) -> Path:
    first, *others = sorted(files, key=lambda file: file.suffix != ".tsv")
    if others and (first.suffix != ".tsv" or others[0].suffix == ".tsv"):
        raise InputError(
            f"{first}: {others[0].name} is beside it, and either could be the split. "
            "Move one of them away."
        )
    if others:
        log.warning(f"{others[0]} is not read, as {first.name} is beside it.")
    return first


def _task(source: Source, splits: Mapping[str, Sequence[Example]], tagging: bool = False) -> Task:
    train, dev, test = (splits[split] for split in SPLITS)
    folder = source.path.absolute() if isinstance(source, TaskFolder) else None
    about = source.metadata.model_dump()
    task = Task(source.name, train, dev, test, tagging=tagging, trees=folder, **about)
    spellings: dict[str, str] = {}
    for label in task.classes:
        first = spellings.setdefault(form_key(label), label)
        if first != label:
            log.warning(
                f"{task.name}: {first!r} and {label!r} differ only in case or in Unicode form, and "
                "count as two classes. If they are one, spell them alike."
            )
            break
    return task


def _is_tagging(files: Sequence[Path]) -> bool:
    kinds = [(file, kind) for file in files if (kind := kind_of(file))]
    for file, kind in kinds:
        if kind != kinds[0][1]:
            raise InputError(
                f"{file}: each line holds {kind}, but in {kinds[0][0].name} it holds "
                f"{kinds[0][1]}. Write a task's three files alike."
            )
    return bool(kinds) and kinds[0][1] == "a word and its tag"


def _read_tables(files: dict[str, Path], how: Reading) -> Splits:
    splits = {}
    for split in SPLITS:
        records = how.labelled(read_records(files[split]))
        splits[split] = examples_of(records)
        for record in records:
            if record.split and split_of(record) != split:
                raise InputError(
                    f"{record.place}: the split is {record.split!r}, in the file of {split}. Move "
                    "the line, or drop the split column."
                )
        if split == "train":
            check_classes(splits[split], str(files[split]))
        else:
            check_labels(records, {e.label for e in splits["train"]}, files["train"].name)
    return splits


def _read_tagged(files: dict[str, Path], how: Reading) -> Splits:
    splits = {}
    classes: set[str] = set()
    for split in SPLITS:
        splits[split] = examples = read_tagging(files[split], how.label)
        classes |= {example.label for example in examples}
        check_class_count(len(classes), str(files[split]))
    train = splits["train"]
    check_classes(train, str(files["train"]))
    if train[0].words is train[-1].words:
        log.warning(
            f"{files['train']}: it has no blank line, so it is read as one tagged sentence. "
            "Put a blank line after each sentence."
        )
    if unseen := classes - {example.label for example in train}:
        log.warning(
            f"{files['train']}: no word has {some(unseen)}, which dev or test has. "
            "A probe will get those words wrong."
        )
    return splits
