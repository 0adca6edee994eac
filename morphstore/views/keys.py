"""Row keys: 128 bits of what the encoder reads. A change here changes the store's format.

A key is a sum, in two 64-bit lanes, of independent random terms: one for each (word or mask,
position), one for the target's index and one for the pooling. So the words on each side of the
target are summed once per way of masking them, and a coalition's keys cost one addition each.
"""

import hashlib
import re
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from morphstore.store.rows import Indices, Keys
from morphstore.tasks.examples import Example, sentence_starts, without_repeats
from morphstore.tasks.task import Task
from morphstore.views.perturbations import Perturbation
from morphstore.views.roles import Roles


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
    sentences = (" ".join(words) for words in without_repeats(task.examples) if words)
    return np.unique(_hash(b"sentence", sentences)[:, 0])


class _Terms:
    """Running sums over the sentences' words, end to end, so that any span costs a subtraction."""

    def __init__(self, examples: Sequence[Example], causal: bool) -> None:
        new = sentence_starts(examples)
        sentences = list(compress(examples, new))
        lengths = np.array([len(sentence.words) for sentence in sentences])
        starts = np.cumsum(lengths) - lengths
        positions = np.arange(lengths.sum()) - np.repeat(starts, lengths)

        number: dict[str, int] = {}
        types = [number.setdefault(word, len(number)) for s in sentences for word in s.words]
        words = _at(_hash(b"word", number)[types], positions)
        masks = _at(_hash(b"mask", [""]), positions)
        masked = [start + i for start, s in zip(starts, sentences, strict=True) for i in s.masked]
        words[masked] = masks[masked]
        sums = _running_sums(words)
        self._masking = _running_sums(masks - words)  # of what masking a word adds to a key

        own, targets = np.cumsum(new) - 1, np.array([example.anchor for example in examples])
        self._starts: Indices = starts[own]
        self._targets: Indices = self._starts + targets
        self._ends: Indices = self._targets + 1 if causal else self._starts + lengths[own]
        self._plain = sums[self._ends] - sums[self._starts] + _at(_hash(b"target", [""]), targets)
        self._left: dict[tuple[str, str], Keys] = {}
        self._right: dict[str, Keys] = {}
        self._players: dict[tuple[Roles, int], Keys] = {}

    def keys(self, view: View) -> Keys:
        roles = view.perturbation.roles
        return self._by_role(view, roles) if roles else self._by_offset(view)

    def _by_role(self, view: View, roles: Roles) -> Keys:
        masked = (n for n, digit in enumerate(view.perturbation.keep) if digit == "0")
        plain = self._plain + _hash(b"pooling", [view.pooling])
        return sum((self._player(roles, n) for n in masked), plain)

    def _by_offset(self, view: View) -> Keys:
        """The sum of a left part, which includes the target and the pooling, and a right part."""
        keep = view.perturbation.keep
        if len(keep) == 1:  # each side needs a digit of its own, to stand for all the words beyond
            keep *= 3
        radius = len(keep) // 2
        left, right = (keep[: radius + 1], view.pooling), keep[radius + 1 :]
        if left not in self._left:
            change = self._change(left[0] + "1" * radius)
            self._left[left] = self._plain + change + _hash(b"pooling", [view.pooling])
        if right not in self._right:
            self._right[right] = self._change("1" * (radius + 1) + right)
        return self._left[left] + self._right[right]

    def _player(self, roles: Roles, player: int) -> Keys:
        """What masking its words adds to each key."""
        if (roles, player) not in self._players:
            at = np.arange(len(roles.numbers)) + np.repeat(self._starts - roles.starts, roles.sizes)
            own = (roles.numbers == player) & (at < np.repeat(self._ends, roles.sizes))
            changes = (self._masking[at + 1] - self._masking[at]) * own[:, None]
            self._players[roles, player] = np.add.reduceat(changes, roles.starts)
        return self._players[roles, player]

    def _change(self, keep: str) -> Keys:
        """What masking the words at the zeros of `keep` adds to each key."""

        def place(digit: int) -> Indices:
            if digit in (0, len(keep)):
                return self._ends if digit else self._starts
            return np.clip(self._targets + digit - len(keep) // 2, self._starts, self._ends)

        change: Keys = np.zeros_like(self._plain)
        for run in re.finditer("0+", keep):
            change += self._masking[place(run.end())] - self._masking[place(run.start())]
        return change


def _running_sums(terms: Keys) -> Keys:
    """Item n is the sum of the first n terms."""
    sums: Keys = np.pad(terms, ((1, 0), (0, 0))).cumsum(axis=0)
    return sums


def _hash(kind: bytes, texts: Iterable[str]) -> Keys:
    digests = (hashlib.blake2b(t.encode(), digest_size=16, person=kind).digest() for t in texts)
    return np.frombuffer(b"".join(digests), "<u8").reshape(-1, 2)


def _at(hashes: Keys, positions: NDArray[np.int64]) -> Keys:
    """SplitMix64's output number `position` from each hash."""
    x = hashes + (positions.astype(np.uint64)[:, None] + 1) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(x ^ (x >> 31), np.uint64)
