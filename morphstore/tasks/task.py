"""A task: labelled examples in train, dev and test."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from morphstore import hashing, metrics, rng

SPLITS = ("train", "dev", "test")


class Example(NamedTuple):
    words: tuple[str, ...]
    target: int
    label: str
    masked: tuple[int, ...] = ()  # ascending indices of words that are masked in every view


def sentence_starts(examples: Sequence[Example]) -> NDArray[np.bool_]:
    """Whether each example begins a run of targets from left to right in one sentence.

    Work on a tagging task goes by these runs, or it would cost the square of a sentence's length.
    """
    continues = (
        b.target > a.target and (b.words is a.words or b.words == a.words) and b.masked == a.masked
        for a, b in pairwise(examples)
    )
    return ~np.array([False, *continues][: len(examples)], bool)


def without_repeats(examples: Sequence[Example]) -> list[tuple[str, ...] | None]:
    """Each example's words, or None where it continues a run."""
    starts = sentence_starts(examples)
    return [e.words if start else None for e, start in zip(examples, starts, strict=True)]


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    train: tuple[Example, ...]
    dev: tuple[Example, ...]
    test: tuple[Example, ...]
    language: str | None = None
    pos: str | None = None
    feature: str | None = None
    family: str | None = None
    tagging: bool = False  # the examples are the tagged words of whole sentences, in order

    @cached_property
    def examples(self) -> tuple[Example, ...]:
        """Train, dev and test, end to end. Arrays over a task follow this order."""
        return self.train + self.dev + self.test

    @cached_property
    def digest(self) -> str:
        """What identifies the task in a store: its examples, and never its name or place."""
        return hashing.digest(
            [hashing.digest(self._content(split)) for split in (self.train, self.dev, self.test)]
        )

    def _content(self, split: Sequence[Example]) -> Sequence[object]:
        if self.tagging:
            return [without_repeats(split), [e.target for e in split], [e.label for e in split]]
        return [example if example.masked else example[:3] for example in split]

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """Only a tagging task can have one that train lacks."""
        return tuple(sorted({example.label for example in self.examples}))

    @cached_property
    def labels(self) -> NDArray[np.int32]:
        number = {label: i for i, label in enumerate(self.classes)}
        return np.array([number[example.label] for example in self.examples], np.int32)

    @property
    def test_labels(self) -> NDArray[np.int32]:
        return self.labels[len(self.examples) - len(self.test) :]

    @cached_property
    def test_sentences(self) -> NDArray[np.int32]:
        """For each test example, its sentence's number from 0: what a bootstrap resamples."""
        number: dict[tuple[str, ...], int] = {}
        starts = sentence_starts(self.test)
        runs = [number.setdefault(e.words, len(number)) for e in compress(self.test, starts)]
        return np.array(runs, np.int32)[np.cumsum(starts) - 1]

    @cached_property
    def context(self) -> NDArray[np.int64]:
        """For each example, how many words are left of the target and how many right."""
        left = np.array([example.target for example in self.examples])
        lengths = np.array([len(example.words) for example in self.examples])
        return np.column_stack([left, lengths - left - 1])

    @cached_property
    def reach(self) -> tuple[int, int]:
        """The lowest and the highest offset from a target at which there is a word."""
        left, right = self.context.max(axis=0)
        return -int(left), int(right)

    def splits(self, train_size: int | None = None) -> list[NDArray[np.intp]]:
        """Where each split lies in `examples`, with the train split cut to a size."""
        train, dev, test = np.split(
            np.arange(len(self.examples)), np.cumsum([len(self.train), len(self.dev)])
        )
        return [np.sort(self._train_order[train][:train_size]), dev, test]

    @cached_property
    def _train_order(self) -> NDArray[np.intp]:
        """A fixed shuffle whose every prefix has the classes in proportion."""
        shuffled = rng.permutation(0, len(self.train))
        labels = self.labels[shuffled]
        progress = np.empty(len(labels))
        for label in range(len(self.classes)):
            members = np.flatnonzero(labels == label)
            progress[members] = np.arange(len(members)) / len(members)
        return shuffled[np.argsort(progress, kind="stable")]

    def entity_scores(self, predictions: NDArray[np.int32]) -> metrics.EntityScores | None:
        """On the test split, if its words are tagged with entities."""
        if not (self.tagging and metrics.are_entity_tags(self.classes)):
            return None
        test = slice(len(self.examples) - len(self.test), None)
        adjacent = np.diff(self.context[test, 0], prepend=0) == 1
        follows = adjacent & ~sentence_starts(self.test)
        return metrics.entity_scores(self.classes, self.test_labels, predictions, follows)

    def f1(self, predictions: NDArray[np.int32]) -> float:
        """On the test split: over entities if there are any, and else the mean over classes."""
        entities = self.entity_scores(predictions)
        return entities.f1 if entities else metrics.macro_f1(self.test_labels, predictions)

    def in_nfc(self) -> "Task":
        def normalise(split: Sequence[Example]) -> Iterator[Example]:
            words: tuple[str, ...] = ()
            for example, new in zip(split, without_repeats(split), strict=True):
                words = tuple(unicodedata.normalize("NFC", word) for word in new) if new else words
                yield example._replace(words=words)

        train, dev, test = (tuple(normalise(getattr(self, split))) for split in SPLITS)
        return replace(self, train=train, dev=dev, test=test)
