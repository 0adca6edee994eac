"""A task: labelled examples in train, dev and test."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from morphstore import hashing, metrics, rng
from morphstore.tasks import heads
from morphstore.tasks.examples import (
    TASKS_AT_HAND,
    Example,
    Kind,
    PlainExamples,
    context_of,
    in_nfc,
    kind_of_examples,
    labels_of,
    sentence_numbers,
    sentence_starts,
    shared_questions,
    taken,
    without_repeats,
)
from morphstore.tasks.forms import composed

SPLITS = ("train", "dev", "test")
SAMPLE_SUFFIX = "/sample"  # of the name of a task that is a sample of a tagging task's words


class Columns:
    """A task's own columns, read on first use, since most commands need none."""

    def __init__(self, read: Callable[[], pd.DataFrame] = pd.DataFrame, known: bool = True) -> None:
        self._read, self.known = read, known

    @cached_property
    def table(self) -> pd.DataFrame:
        """Text, with a row for each example under its place in a file. Empty if there are none."""
        return self._read()

    def take(self, rows: NDArray[np.intp]) -> pd.DataFrame:
        return pd.DataFrame(index=[""] * len(rows)) if self.table.empty else self.table.iloc[rows]

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker gets none. No result depends on them, and it may not see their files."""
        return Columns, (pd.DataFrame, False)


class Pairs(NamedTuple):
    """What makes minimal pairs of a task's test examples."""

    alternatives: tuple[str, ...]  # each example's bad sentence has this in place of the target
    source: str | None = None  # the digest of their task; empty for unlabelled targets

    @property
    def are_text(self) -> bool:
        """Whether the sentences are running text, and not cut into words as a task's are."""
        return self.source is None


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    train: Sequence[Example]
    dev: Sequence[Example]
    test: Sequence[Example]
    language: str | None = None
    pos: str | None = None
    feature: str | None = None
    family: str | None = None
    tagging: bool = False  # the examples are the tagged words of whole sentences, in order
    numeric: bool = False  # each label spells a number, which is to be predicted
    parsed: bool = False  # the tags are heads, and were checked to make a tree of each sentence
    trees: Path | pa.Table | None = None  # the task's folder, or the copy that a store keeps
    between: tuple[str, str] | None = None  # for transfer: the digests of the two that it is from
    pairs: Pairs | None = None  # then it is judged, and has no train or dev examples
    columns: Columns = field(default_factory=Columns)

    @property
    def examples(self) -> tuple[Example, ...]:
        """Train, dev and test, end to end. Arrays over a task follow this order."""
        return _joined(self)

    @cached_property
    def kind(self) -> Kind:
        return "word" if self.tagging else kind_of_examples(self.train, self.dev, self.test)

    @property
    def in_runs(self) -> bool:
        """Whether many examples may share a sentence, which is then to be worked on once."""
        return self.tagging or self.kind != "word"

    @property
    def is_tree(self) -> bool:
        return self.tagging and self.parsed

    @cached_property
    def forests(self) -> list[heads.Forest]:
        """A tree task's train, dev and test."""
        return list(map(heads.Forest.of, (self.train, self.dev, self.test)))

    @cached_property
    def digest(self) -> str:
        """What identifies the task in a store: its examples, and never its name or place."""
        splits = [self._digest(split) for split in (self.train, self.dev, self.test)]
        if self.pairs:
            return hashing.digest([*splits, self.pairs])
        return hashing.digest([*splits, *["numeric"] * self.numeric, *["tree"] * self.is_tree])

    def _digest(self, split: Sequence[Example]) -> str:
        if self.tagging:
            targets = [example.anchor for example in split]
            return hashing.digest([without_repeats(split), targets, labels_of(split)])
        if self.kind != "word":
            return hashing.digest([self.kind, without_repeats(split), [e[1:] for e in split]])
        if isinstance(split, PlainExamples):
            return hashing.digest_bytes(split.canonical())
        return hashing.digest([example[: 4 if example.masked else 3] for example in split])

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """Only a tagging task can have one that train lacks."""
        return tuple(sorted({*labels_of(self.train), *labels_of(self.dev), *labels_of(self.test)}))

    @cached_property
    def labels(self) -> NDArray[np.int32]:
        number = {label: i for i, label in enumerate(self.classes)}
        labels = labels_of(self.train) + labels_of(self.dev) + labels_of(self.test)
        return np.array([number[label] for label in labels], np.int32)

    @cached_property
    def values(self) -> NDArray[np.float64]:
        """Of a numeric task's examples."""
        labels = labels_of(self.train) + labels_of(self.dev) + labels_of(self.test)
        return np.array(list(map(float, labels)))

    @property
    def targets(self) -> NDArray[Any]:
        """What a probe is to predict: each example's value, or the index of its class."""
        return self.values if self.numeric else self.labels

    @property
    def test_labels(self) -> NDArray[np.int32]:
        return self.labels[len(self.labels) - len(self.test) :]

    @cached_property
    def test_sentences(self) -> NDArray[np.int32]:
        """For each test example, its sentence's number from 0: the unit of an interval."""
        return sentence_numbers(self.test)

    @cached_property
    def context(self) -> NDArray[np.int64]:
        """For each example, the most words that are left of one of its spans, and right of one."""
        return np.concatenate([context_of(split) for split in (self.train, self.dev, self.test)])

    @cached_property
    def reach(self) -> tuple[int, int]:
        """The lowest and the highest offset from a target at which there is a word."""
        left, right = self.context.max(axis=0)
        return -int(left), int(right)

    def splits(self, train_size: int | None = None) -> list[NDArray[np.intp]]:
        """Where each split lies in `examples`, with the train split cut to a size."""
        train, dev, test = np.split(
            np.arange(len(self.labels)), np.cumsum([len(self.train), len(self.dev)])
        )
        if train_size is not None and train_size < len(train):
            train = np.sort(self._train_order[:train_size])
        return [train, dev, test]

    def subset(
        self, train: ArrayLike, dev: ArrayLike, test: ArrayLike, test_of: "Task | None" = None
    ) -> "Task":
        """With only the examples at these places in each split, and their columns.

        The test split may be that of another task.
        """
        owners = self, self, test_of or self
        rows = [np.asarray(own, np.intp) for own in (train, dev, test)]

        def columns() -> pd.DataFrame:
            parts = (t.columns.take(t.splits()[n][rows[n]]) for n, t in enumerate(owners))
            return pd.concat(parts).fillna("")

        return replace(
            self,
            train=taken(self.train, rows[0]),
            dev=taken(self.dev, rows[1]),
            test=taken(owners[2].test, rows[2]),
            columns=Columns(columns),
        )

    def places(self) -> list[str]:
        """What a message calls each example, where its file and line are not known."""
        return [
            f"{self.name}, {split} example {number + 1}"
            for split in SPLITS
            for number in range(len(getattr(self, split)))
        ]

    @cached_property
    def _train_order(self) -> NDArray[np.intp]:
        """A fixed shuffle whose every prefix has the classes in proportion, or whole trees."""
        if self.is_tree:
            sentences = np.cumsum(sentence_starts(self.train)) - 1
            return np.argsort(rng.permutation(0, int(sentences[-1]) + 1)[sentences], kind="stable")
        shuffled = rng.permutation(0, len(self.train))
        if self.numeric:
            return shuffled
        labels = self.labels[shuffled]
        progress = np.empty(len(labels))
        for label in range(len(self.classes)):
            members = np.flatnonzero(labels == label)
            progress[members] = np.arange(len(members)) / len(members)
        return shuffled[np.argsort(progress, kind="stable")]

    @cached_property
    def metric(self) -> metrics.Metric:
        """By what the labels are: numbers, heads, tags of entities, or other classes."""
        if self.pairs:
            return metrics.Preference(self.test_labels)
        if self.numeric:
            return metrics.Correlation(self.values[len(self.values) - len(self.test) :])
        if self.is_tree:
            return heads.Attachment(self.forests[-1])
        if not (self.tagging and metrics.are_entity_tags(self.classes)):
            return metrics.Accuracy(self.test_labels, self.classes)
        adjacent = np.diff(self.context[-len(self.test) :, 0], prepend=0) == 1
        follows = np.asarray(adjacent & ~sentence_starts(self.test))
        return metrics.EntityF1(self.test_labels, self.classes, follows)

    def in_nfc(self) -> "Task":
        """With its words and labels composed: the task itself, if they all are."""
        train, dev, test = map(in_nfc, (self.train, self.dev, self.test))
        pairs = self.pairs and self.pairs._replace(
            alternatives=tuple(map(composed, self.pairs.alternatives))
        )
        if train is self.train and dev is self.dev and test is self.test and pairs == self.pairs:
            return self
        return replace(self, train=train, dev=dev, test=test, pairs=pairs)

    @cached_property
    def leaks(self) -> dict[tuple[str, str], int]:
        """For a split and an earlier one, how many examples of the first the second has too."""
        asked = dict(zip(SPLITS, shared_questions([self.train, self.dev, self.test]), strict=True))
        pairs = ("test", "train"), ("test", "dev"), ("dev", "train")
        return {(a, b): sum(map(set(asked[b]).__contains__, asked[a])) for a, b in pairs}


@lru_cache(maxsize=TASKS_AT_HAND)
def _joined(task: Task) -> tuple[Example, ...]:
    return (*task.train, *task.dev, *task.test)
