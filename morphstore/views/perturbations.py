"""Perturbations: which words around the target are masked, or how the words are reordered."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from morphstore import hashing, rng
from morphstore.store.rows import Indices
from morphstore.tasks.examples import Example
from morphstore.views.roles import UNSEEN, Roles

PAPER = ("none", "targ", "l2", "r2", "b2", "permute")
_MAX_RADIUS = 1000

WHOLE = -1  # in place of a target's index, for the row of a whole sentence

Sentence = tuple[str | None, ...]  # None is a masked word
Order = Literal["permute", "shuffle"]


@dataclass(frozen=True)
class Perturbation:
    """Build one with `masking` or `parse`, so that equal perturbations compare equal.

    `keep` has a digit for each offset from -radius to radius: 1 keeps the word and 0 masks it.
    The outermost digits also cover every word beyond them. All of a span is at offset 0. With
    `roles`, it has a digit for each of their players instead, and suits only their task.
    """

    keep: str = "1"
    order: Order | None = None
    roles: Roles | None = None

    @property
    def radius(self) -> int:
        return len(self.keep) // 2

    @cached_property
    def name(self) -> str:
        """The canonical name, which a result's key hashes. `parse` accepts all but `roles:`."""
        if self.roles:
            return f"roles:{self.keep}:{self.roles.digest[:16]}"
        if self.order:
            return self.order
        n = self.radius - 1
        names = ("none", "targ", f"l{n}", f"r{n}", f"b{n}")
        return next((name for name in names if _digits(name) == self.keep), f"keep:{self.keep}")

    def keeps(self, offset: int) -> bool:
        """With roles, any offset but the target's counts as the last player, the rest."""
        if self.roles:
            return self.keep[-1 if offset else 0] == "1"
        return self.keep[max(-self.radius, min(offset, self.radius)) + self.radius] == "1"

    def within(self, reach: tuple[int, int]) -> "Perturbation":
        """A canonical form, for a task whose words lie at offsets from `reach[0]` to `reach[1]`.

        Perturbations that differ only beyond those get the same form, and so share results.
        """
        low, high = reach
        if self.order or self.radius <= min(-low, high):
            return self
        offsets = range(-self.radius, self.radius + 1)
        return masking([self.keeps(max(low, min(offset, high))) for offset in offsets])

    def at_targets(self) -> "Perturbation":
        """What it does to the target's own words, with the rest kept."""
        if self.roles and len(set(own := self.keep[: self.roles.targets])) > 1:
            return Perturbation(own.ljust(len(self.keep), "1"), roles=self.roles)
        return masking([True, self.keeps(0), True])

    def reorder(self, example: Example) -> Example:
        """With its words in this order. A shuffle scatters a span, and `targets` follows it."""
        if self.order is None:
            return example
        words, anchor, label, masked, bounds = example
        order = self._order(example)
        moved = tuple(sorted(map(order.index, masked)))
        return Example(tuple(words[i] for i in order), order.index(anchor), label, moved, bounds)

    def targets(self, example: Example) -> list[Sequence[int]]:
        """For each span, where its words are in what the encoder reads."""
        if self.order is None or not example.spans:
            return [*example.spans] or [[WHOLE]]
        places = np.argsort(self._order(example))
        return [places[span.start : span.stop].tolist() for span in example.spans]

    def _order(self, example: Example) -> list[int]:
        if self.order == "shuffle":
            return _shuffled(example.words)
        fixed = set().union(*example.spans)
        others = (i for i in _shuffled(example.words) if i not in fixed)
        return [i if i in fixed else next(others) for i in range(len(example.words))]

    def apply(self, example: Example, number: int | None = None) -> tuple[Sentence, int]:
        """What the encoder reads, and where the anchor is in it.

        `number` is the example's index in its task, which only a perturbation with roles needs.
        """
        words, anchor, _, masked, _ = moved = self.reorder(example)
        if self.keep == "1" and not masked:
            return words, anchor
        kept = self.shows_around(np.arange(len(words)), np.array([moved.extents]), number)
        kept[list(masked)] = False
        return tuple(word if own else None for word, own in zip(words, kept, strict=True)), anchor

    def shows_around(
        self, places: Indices, bounds: Indices, examples: Indices | int | None
    ) -> NDArray[np.bool_]:
        """As `shows`, with the bounds (words, spans, 2) of each word's example.

        A word outside the spans has an offset from each of them, and either can mask it.
        """
        nearest = places.clip(bounds[:, :, 0].T, bounds[:, :, 1].T - 1)
        anchors = np.where((nearest == places).any(axis=0), places, nearest)
        return np.asarray(np.all([self.shows(places, own, examples) for own in anchors], axis=0))

    def shows(
        self, places: Indices, anchors: Indices | int, examples: Indices | int | None
    ) -> NDArray[np.bool_]:
        """Whether each word is kept, from its index, and its example's anchor and number."""
        if self.roles:
            assert examples is not None
            digits = self.roles.numbers[self.roles.starts[examples] + places]
        else:
            digits = (places - anchors).clip(-self.radius, self.radius) + self.radius
        # Beyond the last digit is a word that is no player's, which stays.
        kept = np.frombuffer(self.keep.ljust(UNSEEN + 1, "1").encode(), "S1") == b"1"
        return np.asarray(kept[digits])


@lru_cache(maxsize=1)  # a sentence's examples mostly follow each other
def _shuffled(words: tuple[str, ...]) -> list[int]:
    """Seeded by the sentence."""
    return list(rng.permutation(int(hashing.digest(words)[:8], 16), len(words)).tolist())


def by_role(roles: Roles, present: Sequence[bool], kept: Sequence[bool]) -> Perturbation:
    """Keep or mask each player. `present` says which of them have any word in the task.

    If all of the target is treated alike, and all of the context, this is a masking by offset, and
    shares its results.
    """
    target, context = (
        {own for own, there in zip(kept[part], present[part], strict=True) if there}
        for part in (slice(roles.targets), slice(roles.targets, None))
    )
    if len(target) < 2 and len(context) < 2:
        around = context.pop() if context else kept[0]
        return masking([around, kept[0], around])
    digits = ("1" if own or not there else "0" for own, there in zip(kept, present, strict=True))
    return Perturbation("".join(digits), roles=roles)


def masking(kept: Sequence[bool]) -> Perturbation:
    """Keep or mask each offset from -N to N."""
    keep = "".join("1" if flag else "0" for flag in kept)
    while len(keep) > 1 and keep[0] == keep[1] and keep[-1] == keep[-2]:
        keep = keep[1:-1]
    return Perturbation(keep)


def parse(name: str) -> Perturbation:
    if name == "permute":
        return Perturbation(order="permute")
    if name == "shuffle":
        return Perturbation(order="shuffle")
    digits = _digits(name)
    if digits is None:
        raise ValueError(
            f"{name!r} is no perturbation. Use none, targ, permute, shuffle, paper, keep:DIGITS, "
            f"or lN, rN or bN with N from 1 to {_MAX_RADIUS}, such as l2"
        )
    return masking([digit == "1" for digit in digits])


def _digits(name: str) -> str | None:
    if match := re.fullmatch(r"keep:([01](?:[01]{2})*)", name):
        return match[1]
    if (match := re.fullmatch(r"([lrb])([1-9][0-9]*)", name)) and int(match[2]) <= _MAX_RADIUS:
        left, right = (
            ("0" if match[1] in sides else "1") * int(match[2]) for sides in ("lb", "rb")
        )
        return f"1{left}1{right}1"
    return {"none": "1", "targ": "101"}.get(name)
