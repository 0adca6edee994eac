"""Row keys: 128 bits of what the encoder reads. A change here changes the store's format.

A key is a sum, in two 64-bit lanes, of independent random terms: one for each (word or mask,
position), one for the target's index and one for the pooling. So the words on each side of the
target are summed once per way of masking them, and a coalition's keys cost one addition each.
"""

import hashlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from morphstore.store.rows import Keys
from morphstore.tasks.perturbations import Perturbation
from morphstore.tasks.task import Example, Task


class View(NamedTuple):
    """Names the rows of a task under one perturbation and pooling."""

    perturbation: Perturbation
    pooling: str


class RowKeys:
    """The keys of a task's views, in the order of its examples."""

    def __init__(self, task: Task, causal: bool = False) -> None:
        self._task = task
        self._causal = causal
        self._terms: dict[str | None, _Terms] = {}

    def of(self, view: View) -> Keys:
        order = view.perturbation.order
        if order not in self._terms:
            examples = [view.perturbation.reorder(example) for example in self._task.examples]
            self._terms[order] = _Terms(examples, self._causal)
        return self._terms[order].keys(view)


def sentence_hashes(task: Task) -> NDArray[np.uint64]:
    """The task's distinct source sentences, by which the store shelves its rows."""
    return np.unique(_hash(b"sentence", (" ".join(e.words) for e in task.examples))[:, 0])


class _Terms:
    def __init__(self, examples: Sequence[Example], causal: bool) -> None:
        sentences = [e.words[: e.target + 1] if causal else e.words for e in examples]
        lengths = np.array([len(words) for words in sentences])
        targets = np.array([example.target for example in examples])
        self._starts = np.cumsum(lengths) - lengths
        positions = np.arange(lengths.sum()) - np.repeat(self._starts, lengths)
        self._offsets = positions - np.repeat(targets, lengths)

        number: dict[str, int] = {}
        types = [number.setdefault(word, len(number)) for words in sentences for word in words]
        words = _at(_hash(b"word", number)[types], positions)
        masks = _at(_hash(b"mask", [""]), positions)
        sources = zip(self._starts, lengths, examples, strict=True)
        masked = [start + i for start, length, e in sources for i in e.masked if i < length]
        words[masked] = masks[masked]
        self._masking = masks - words
        self._plain = np.add.reduceat(words, self._starts) + _at(_hash(b"target", [""]), targets)
        self._left: dict[tuple[str, str], Keys] = {}
        self._right: dict[str, Keys] = {}

    def keys(self, view: View) -> Keys:
        keep, radius = view.perturbation.keep, view.perturbation.radius
        left, right = (keep[: radius + 1], view.pooling), keep[radius:]
        if left not in self._left:
            change = self._change(view.perturbation, self._offsets <= 0)
            self._left[left] = self._plain + change + _hash(b"pooling", [view.pooling])
        if right not in self._right:
            self._right[right] = self._change(view.perturbation, self._offsets > 0)
        return self._left[left] + self._right[right]

    def _change(self, perturbation: Perturbation, side: NDArray[np.bool_]) -> Keys:
        """What masking the words on one side adds to each key."""
        radius = perturbation.radius
        masks = np.array([digit == "0" for digit in perturbation.keep])
        masked = side & masks[np.clip(self._offsets, -radius, radius) + radius]
        return np.add.reduceat(self._masking * masked[:, None], self._starts)


def _hash(kind: bytes, texts: Iterable[str]) -> Keys:
    digests = (hashlib.blake2b(t.encode(), digest_size=16, person=kind).digest() for t in texts)
    return np.frombuffer(b"".join(digests), "<u8").reshape(-1, 2)


def _at(hashes: Keys, positions: NDArray[np.int64]) -> Keys:
    """SplitMix64's output number `position` from each hash."""
    x = hashes + (positions.astype(np.uint64)[:, None] + 1) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(x ^ (x >> 31), np.uint64)
