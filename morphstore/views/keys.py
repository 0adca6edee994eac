"""Row keys: 128 bits of what the encoder reads. A change here changes the store's format.

A key is a sum, in two 64-bit lanes, of independent random terms: one for each (word or mask,
position), one for the target's index and one for the pooling. So the words on each side of the
target are summed once per way of masking them, and a coalition's keys cost one addition each.
"""

import hashlib
import re
from collections.abc import Iterable
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from morphstore.store.rows import Indices, Keys
from morphstore.tasks.examples import sentence_texts
from morphstore.tasks.task import Task
from morphstore.views.perturbations import WHOLE, Order, Perturbation
from morphstore.views.reads import Reads, reads_of
from morphstore.views.roles import Roles
from morphstore.views.sentences import Ragged, Vocabulary, sentences_of


class View(NamedTuple):
    """Names the rows of a task under one perturbation and pooling."""

    perturbation: Perturbation
    pooling: str


class RowKeys:
    """The keys of a task's views, in the order of its reads."""

    def __init__(self, task: Task, causal: bool = False) -> None:
        self._task = task
        self._causal = causal
        self._terms: dict[Order | None, _Terms] = {}

    def has_sides(self, view: View) -> bool:
        return self._task.kind == "word" and not view.perturbation.roles

    def of(self, view: View) -> Keys:
        if self._task.kind != "word":
            return self._in_order(view.perturbation.order).of_reads(view, reads_of(self._task))
        if roles := view.perturbation.roles:
            return self._in_order(None).by_role(view, roles)
        left, right = self.sides(view)
        return left + right

    def sides(self, view: View) -> tuple[Keys, Keys]:
        """Of a view that has them: the terms up to the target, and those after it.

        They add up to its keys. Views that mask a side alike get the same array for it.
        """
        return self._in_order(view.perturbation.order).sides(view)

    def _in_order(self, order: Order | None) -> "_Terms":
        if order not in self._terms:
            self._terms[order] = _Terms(*sentences_of(self._task, order), self._causal)
        return self._terms[order]


def sentence_hashes(task: Task) -> NDArray[np.uint64]:
    """The task's distinct source sentences, by which the store shelves its rows."""
    texts = {text for split in (task.train, task.dev, task.test) for text in sentence_texts(split)}
    return np.unique(_hash(b"sentence", texts)[:, 0])


class _Terms:
    """Running sums over the sentences' words, end to end, so that any span costs a subtraction."""

    def __init__(
        self, vocabulary: Vocabulary, sentences: Ragged, anchors: Indices, causal: bool
    ) -> None:
        places, starts, sizes = sentences
        begins = np.zeros_like(places)
        begins[starts] = starts
        positions = np.arange(len(places)) - np.maximum.accumulate(begins)
        mask = _hash(b"mask", [""])
        hashes = np.concatenate([mask, _hash(b"word", map(str, vocabulary.words[1:]))])
        words = _at(hashes.take(places, axis=0), positions)
        masks = _at(mask, np.arange(sizes.max())).take(positions, axis=0)
        sums = _running_sums(words)
        self._masking = _running_sums(masks - words)  # of what masking a word adds to a key

        self._starts, self._targets = starts, starts + anchors
        self._ends = np.where(causal & (anchors != WHOLE), self._targets + 1, starts + sizes)
        # One side gains the length and the other loses it, so that few examples share either.
        middle = sums[self._targets + 1] + (self._ends - starts).astype(np.uint64)[:, None]
        self._before = middle - sums[starts] + _at(_hash(b"target", [""]), anchors)
        self._after = sums[self._ends] - middle
        self._left: dict[tuple[str, str], Keys] = {}
        self._right: dict[str, Keys] = {}
        self._marks: dict[float, Keys] = {}
        self._players: dict[tuple[Roles, int], Keys] = {}

    def of_reads(self, view: View, reads: Reads) -> Keys:
        """An example is masked as a whole, and each of its reads sees that up to its own end."""
        plain: Keys = self._before + self._after + _hash(b"pooling", [view.pooling])
        if view.perturbation.keep == "1":
            return plain
        firsts, masked = reads.starts[reads.owners], np.flatnonzero(~reads.shown(view.perturbation))
        shifts = np.empty_like(reads.lengths)
        shifts[reads.owners] = self._starts - firsts
        at = masked + shifts.repeat(reads.lengths)[masked]
        sums = _running_sums(self._masking.take(at + 1, axis=0) - self._masking.take(at, axis=0))
        start, end = masked.searchsorted([firsts, firsts + self._ends - self._starts])
        return np.asarray(plain + sums[end] - sums[start])

    def by_role(self, view: View, roles: Roles) -> Keys:
        masked = (n for n, digit in enumerate(view.perturbation.keep) if digit == "0")
        plain = self._before + self._after + _hash(b"pooling", [view.pooling])
        return sum((self._player(roles, n) for n in masked), plain)

    def sides(self, view: View) -> tuple[Keys, Keys]:
        keep = view.perturbation.keep
        if len(keep) == 1:  # each side needs a digit of its own, to stand for all the words beyond
            keep *= 3
        radius = len(keep) // 2
        left, right = (keep[: radius + 1], view.pooling), keep[radius + 1 :]
        if left not in self._left:
            change = self._change(left[0] + "1" * radius)
            self._left[left] = self._before + change + _hash(b"pooling", [view.pooling])
        if right not in self._right:
            self._right[right] = self._after + self._change("1" * (radius + 1) + right)
        return self._left[left], self._right[right]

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
        change: Keys = np.zeros_like(self._before)
        for run in re.finditer("0+", keep):
            change += self._up_to(run.end(), len(keep)) - self._up_to(run.start(), len(keep))
        return change

    def _up_to(self, digit: int, digits: int) -> Keys:
        """The running sum of masking, at the first word that a digit of `keep` stands for."""
        offset = -inf if digit == 0 else inf if digit == digits else digit - digits // 2
        if offset not in self._marks:
            places = (self._targets + offset).clip(self._starts, self._ends)
            self._marks[offset] = self._masking.take(places.astype(np.intp), axis=0)
        return self._marks[offset]


def _running_sums(terms: Keys) -> Keys:
    """Item n is the sum of the first n terms."""
    sums: Keys = np.pad(terms, ((1, 0), (0, 0))).cumsum(axis=0)
    return sums


def _hash(kind: bytes, texts: Iterable[str]) -> Keys:
    blank, digests = hashlib.blake2b(digest_size=16, person=kind), []
    for text in texts:
        own = blank.copy()  # which takes half as long as making one
        own.update(text.encode())
        digests.append(own.digest())
    return np.frombuffer(b"".join(digests), "<u8").reshape(-1, 2)


def _at(hashes: Keys, positions: NDArray[np.int64]) -> Keys:
    """SplitMix64's output number `position` from each hash."""
    x = hashes + (positions.astype(np.uint64)[:, None] + 1) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(x ^ (x >> 31), np.uint64)
