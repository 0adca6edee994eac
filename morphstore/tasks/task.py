"""A task: labelled examples in train, dev and test."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from morphstore import hashing, rng

SPLITS = ("train", "dev", "test")


class Example(NamedTuple):
    words: tuple[str, ...]
    target: int
    label: str
    masked: tuple[int, ...] = ()  # ascending indices of words that are masked in every view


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
        splits = (self.train, self.dev, self.test)
        parts = [hashing.digest([e if e.masked else e[:3] for e in split]) for split in splits]
        return hashing.digest([*parts, "tagging"] if self.tagging else parts)

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """Only a tagging task can have one that train lacks."""
        return tuple(sorted({example.label for example in self.examples}))

    @cached_property
    def labels(self) -> NDArray[np.int32]:
        number = {label: i for i, label in enumerate(self.classes)}
        return np.array([number[example.label] for example in self.examples], np.int32)

    @cached_property
    def context(self) -> NDArray[np.int64]:
        """For each example, how many words are left of the target and how many right."""
        return np.array([(e.target, len(e.words) - e.target - 1) for e in self.examples])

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

    def in_nfc(self) -> "Task":
        def normalise(split: Sequence[Example]) -> tuple[Example, ...]:
            return tuple(
                e._replace(words=tuple(unicodedata.normalize("NFC", word) for word in e.words))
                for e in split
            )

        return replace(
            self, train=normalise(self.train), dev=normalise(self.dev), test=normalise(self.test)
        )
