"""A task's examples in a store, and what `stored:`, `stored:NAME` and `stored:DIGEST` name."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from morphstore.errors import InputError, StoreError
from morphstore.store.catalog import Catalog
from morphstore.store.root import Store
from morphstore.tasks import kept, trees
from morphstore.tasks.columns import kept_columns
from morphstore.tasks.examples import Example, PlainExamples, without_repeats
from morphstore.tasks.metadata import GROUPS, Metadata
from morphstore.tasks.read.records import some
from morphstore.tasks.task import SAMPLE_SUFFIX, SPLITS, Columns, Pairs, Task

PREFIX = "stored:"
_MARKS = ("tagging", "numeric", "parsed")  # what the labels alone do not say


def store_task(task: Task, catalog: Catalog) -> None:
    if catalog.owns_task(task.digest):
        return
    every, splits = task.examples, (task.train, task.dev, task.test)
    examples: dict[str, list[Any]] = {
        "split": [split for split in SPLITS for _ in getattr(task, split)],
        "words": [words for split in splits for words in without_repeats(split)]
        if task.in_runs
        else [example.words for example in every],
        "target": [example.anchor for example in every],
        "label": [example.label for example in every],
    }
    if any(example.masked for example in every):
        examples["masked"] = [example.masked for example in every]
    if task.kind != "word":
        examples["bounds"] = pa.array([e.bounds for e in every], pa.list_(pa.list_(pa.int32())))
    stated = (name for name in ("between", *_MARKS) if getattr(task, name))
    record = {name: getattr(task, name) for name in ("name", *GROUPS, "tagging", *stated)}
    if task.pairs:
        examples["alternative"] = list(task.pairs.alternatives)
        record["pairs"] = {"source": task.pairs.source}
    catalog.add_task(task.digest, pa.table(examples), record)


@dataclass(frozen=True)
class StoredTask:
    store: Store = field(repr=False)
    digest: str
    name: str
    metadata: Metadata
    marks: dict[str, Any]
    pairs: dict[str, Any] | None  # of minimal pairs, their source
    files: tuple[Path, ...] = ()

    def read(self) -> Task:
        """With the store's copies of its trees and its columns."""
        table, statistics = self.store.catalog.examples(self.digest), self.store.statistics
        if table is None:
            raise StoreError(f"{self.name} left the store while it was in use. Run this again.")
        counts = dict(
            zip(*(own.to_pylist() for own in table["split"].value_counts().flatten()), strict=True)
        )
        sizes = [counts.get(split, 0) for split in SPLITS]
        parts = map(table.slice, accumulate([0, *sizes]), sizes)
        train, dev, test = (_examples(part, self.marks["tagging"]) for part in parts)
        task: Task = Task(
            self.name,
            train,
            dev,
            test,
            **self.marks,
            pairs=Pairs(tuple(table["alternative"].to_pylist()), **self.pairs)
            if self.pairs
            else None,
            trees=kept.newest(self.digest, trees.KEY, statistics),
            columns=Columns(lambda: kept_columns(task, statistics)),
            **self.metadata.model_dump(),
        )
        vars(task)["digest"] = self.digest  # hashing it again would take longer than reading it
        return task


def _examples(table: pa.Table, tagging: bool) -> Sequence[Example]:
    labels, words = table["label"].to_numpy().tolist(), table["words"].combine_chunks()
    targets = table["target"].cast(pa.int32()).to_numpy()
    unplain = {"masked", "bounds", "alternative"} & {*table.column_names}
    if not (tagging or unplain or " " in "".join(labels)):
        lengths = words.value_lengths().to_numpy()
        forms = words.values.take(words.offsets.to_numpy()[:-1] + targets)
        return PlainExamples(pc.binary_join(words, " "), forms, lengths, targets, labels)
    # A sentence of several examples is written once, at the first.
    sentences = accumulate(words.to_pylist(), lambda last, new: tuple(new or last), initial=())
    masks = table["masked"].to_pylist() if "masked" in table.column_names else [()] * len(labels)
    spans = table["bounds"].to_pylist() if "bounds" in table.column_names else [None] * len(labels)
    bounds = (None if own is None else tuple(map(tuple, own)) for own in spans)
    return tuple(
        map(Example, list(sentences)[1:], targets.tolist(), labels, map(tuple, masks), bounds)
    )


def is_stored(place: object) -> bool:
    return isinstance(place, str | Path) and str(place).startswith(PREFIX)


def find_stored(
    groups: Sequence[Sequence[Path]], store: Store, taken: Collection[str]
) -> list[list[StoredTask]]:
    """For each group, the tasks of its places. Where names are alike, digests tell them apart."""
    records = dict(sorted(store.catalog.tasks().items(), key=lambda item: item[1]["name"]))
    names = {digest: record["name"] for digest, record in records.items()}
    # `stored:` and `stored:FOLDER` leave out a tagging task's sample and the pairs of a transfer,
    # since a study derives those again.
    samples = {name + SAMPLE_SUFFIX for name in names.values()}
    derived = {d for d, record in records.items() if names[d] in samples or "between" in record}
    found = [
        dict.fromkeys(d for place in own for d in _matches(place, names, derived)) for own in groups
    ]
    uses = Counter([*taken, *(names[digest] for digest in set().union(*found))])

    def task(digest: str) -> StoredTask:
        record, name = records[digest], names[digest]
        name = name if uses[name] == 1 else f"{name} ({digest[:8]})"
        marks = {mark: record.get(mark, False) for mark in _MARKS}
        return StoredTask(store, digest, name, Metadata(**record), marks, record.get("pairs"))

    return [[task(digest) for digest in own] for own in found]


def _matches(place: Path, names: dict[str, str], derived: set[str]) -> list[str]:
    wanted = str(place).removeprefix(PREFIX)
    is_digest = re.fullmatch("[0-9a-f]{8,32}", wanted)
    matches = [
        digest
        for digest, name in names.items()
        if name == wanted
        or (digest not in derived and (not wanted or name.startswith(f"{wanted}/")))
        or (is_digest and digest.startswith(wanted))
    ]
    if not matches:
        if not names:
            raise InputError("The store has no tasks. Check --store, or run a sweep first.")
        raise InputError(
            f"{place}: the store has no such task. It has {some(set(names.values()))}."
        )
    return matches
