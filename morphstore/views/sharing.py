"""Which of a task's views and examples have the same row.

A game has a million keys for each task, and hashing them all would be most of a plan's time. But
two keys are equal just when both their sides are, and a game has few ways of masking each side.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from morphstore.store.rows import Indices, Keys, distinct, first_equal, numbered
from morphstore.views.keys import RowKeys, View

# With fewer, a game has nearly as many sides as views, and each side is hashed twice.
_MANY_VIEWS = 64
# Multiples of it tell examples apart. They must be unlike the lengths that sides hold.
_SPREAD = np.uint64(0x9E3779B97F4A7C15)


class Sharing(NamedTuple):
    """The distinct rows, in lots that each view reads whole or not at all. A plan only counts."""

    lots: dict[View, Indices]  # one that several examples share comes once for each
    sizes: Indices  # of the lots, in rows
    # What `distinct` gives for the keys of each view's examples, end to end.
    numbered: Callable[[], tuple[Indices, Indices]]


def sharing_of(keys: RowKeys, examples: Mapping[View, Indices]) -> Sharing:
    common = next(iter(examples.values()))
    alike = all(own is common and keys.has_sides(view) for view, own in examples.items())
    if len(examples) >= _MANY_VIEWS and alike:
        return _by_sides(keys, list(examples), common)
    parts = [keys.of(view).take(own, axis=0) for view, own in examples.items()]
    first, numbers = distinct(np.concatenate(parts))
    lots = dict(zip(examples, np.split(numbers, np.cumsum(list(map(len, parts)))), strict=False))
    return Sharing(lots, np.ones(len(first), np.intp), lambda: (first, numbers))


def _by_sides(keys: RowKeys, views: Sequence[View], examples: Indices) -> Sharing:
    """Nearly every key has a side that no other example has. Only the rest need comparing."""
    left, right = (_Side.of(own, examples) for own in zip(*map(keys.sides, views), strict=True))
    shared = np.flatnonzero(left.shared[left.of_view] & right.shared[right.of_view])
    at, own = np.divmod(shared, len(examples))
    first, numbers = distinct(left.keys_at(at, own) + right.keys_at(at, own))
    kinds, alone = _first_alone(left, right)

    def each_row() -> tuple[Indices, Indices]:
        firsts = (alone * len(examples)).take(kinds, axis=1)
        firsts += np.arange(len(examples))
        firsts.flat[shared] = shared[first[numbers]]
        return numbered(firsts.ravel())

    # A kind's unshared rows are one lot, at the first view that has them. A shared row is another.
    count = alone.shape[1]
    taken = np.bincount(at * count + kinds[own], minlength=alone.size).reshape(alone.shape)
    sizes = (np.bincount(kinds) - taken) * (alone == np.arange(len(views))[:, None])
    singles = np.split(alone.size + numbers, at.searchsorted(np.arange(1, len(views))))
    lots = map(np.concatenate, zip(alone * count + np.arange(count), singles, strict=True))
    every = np.concatenate([sizes.ravel(), np.ones(len(first), np.intp)])
    return Sharing(dict(zip(views, lots, strict=True)), every, each_row)


class _Side(NamedTuple):
    """The distinct ways in which some views mask one side. Arrays are by way and example."""

    of_view: Indices  # each view's way
    keys: Keys  # with a third axis for the lanes
    same_as: Indices  # the first way that gives the example the same
    shared: NDArray[np.bool_]  # whether another example has the same, in any way

    @classmethod
    def of(cls, sides: Sequence[Keys], examples: Indices) -> "_Side":
        ways = {id(side): side for side in sides}
        number = {way: n for n, way in enumerate(ways)}
        keys = np.stack([side.take(examples, axis=0) for side in ways.values()])
        count, flat = len(examples), keys.reshape(-1, 2)
        firsts = first_equal(flat).reshape(-1, count)
        same_as, wanted = firsts // count, np.zeros(firsts.size, bool)
        wanted[firsts[firsts - same_as * count != np.arange(count)]] = True
        at = np.flatnonzero(shared := wanted.take(firsts))  # whose first may be another example's
        apart = flat.take(at, axis=0) + (at % count).astype(np.uint64)[:, None] * _SPREAD
        same_as.flat[at] = at[first_equal(apart)] // count
        return cls(np.array([number[id(side)] for side in sides]), keys, same_as, shared)

    def keys_at(self, views: Indices, examples: Indices) -> Keys:
        places = self.of_view[views] * self.keys.shape[1] + examples
        return np.asarray(self.keys.reshape(-1, 2).take(places, axis=0))


def _first_alone(left: _Side, right: _Side) -> tuple[Indices, Indices]:
    """Each example's kind; and by view and kind, the first view that gives it the same key.

    Examples are of one kind if their sides agree alike, as those with equal contexts do.
    """
    seen: dict[bytes, int] = {}
    agreements = np.concatenate([left.same_as, right.same_as]).T.copy()
    lines = agreements.view(f"V{agreements[0].nbytes}").ravel().tolist()
    leaders, kinds = numbered(np.array([seen.setdefault(own, n) for n, own in enumerate(lines)]))
    lefts, rights = (side.same_as[:, leaders][side.of_view] for side in (left, right))
    pairs = np.unique_all(
        (np.arange(len(leaders)) * len(left.keys) + lefts) * len(right.keys) + rights
    )
    return kinds, pairs.indices[pairs.inverse_indices].reshape(lefts.shape) // len(leaders)
