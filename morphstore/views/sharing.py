"""Which of a task's views and examples have the same row.

A game has a million keys for each task, and hashing them all would be most of a plan's time. But
two keys are equal just when both their sides are, and a game has few ways of masking each side.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from morphstore.store.rows import Indices, Keys, distinct, first_equal, numbered
from morphstore.views.keys import RowKeys, View

# With fewer, a game has nearly as many sides as views, and each side is hashed twice.
_MANY_VIEWS = 64
# Multiples of it tell examples apart. They must be unlike the lengths that sides hold.
_SPREAD = np.uint64(0x9E3779B97F4A7C15)


def distinct_rows(keys: RowKeys, examples: Mapping[View, Indices]) -> tuple[Indices, Indices]:
    """What `distinct` gives for the keys of each view's examples, end to end."""
    common = next(iter(examples.values()))
    alike = all(own is common and keys.has_sides(view) for view, own in examples.items())
    if len(examples) < _MANY_VIEWS or not alike:
        parts = [keys.of(view).take(own, axis=0) for view, own in examples.items()]
        return distinct(np.concatenate(parts))
    left, right = (_Side.of(own, common) for own in zip(*map(keys.sides, examples), strict=True))
    firsts = _first_alone(left, right)
    # Nearly every key has a side that no other example has. Only the rest need comparing.
    shared = np.flatnonzero(left.shared[left.of_view] & right.shared[right.of_view])
    views, own = np.divmod(shared, len(common))
    equal = first_equal(left.keys_at(views, own) + right.keys_at(views, own))
    firsts.flat[shared] = shared[equal]
    return numbered(firsts.ravel())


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
        count, places = len(examples), np.arange(len(examples))
        apart = keys + places.astype(np.uint64)[:, None] * _SPREAD
        same_as = first_equal(apart.reshape(-1, 2)).reshape(-1, count) // count
        firsts = first_equal(keys.reshape(-1, 2)).reshape(-1, count)
        shared = np.isin(firsts, firsts[firsts % count != places])
        return cls(np.array([number[id(side)] for side in sides]), keys, same_as, shared)

    def keys_at(self, views: Indices, examples: Indices) -> Keys:
        places = self.of_view[views] * self.keys.shape[1] + examples
        return np.asarray(self.keys.reshape(-1, 2).take(places, axis=0))


def _first_alone(left: _Side, right: _Side) -> Indices:
    """By view and example, where its key first occurs, if no other example has it.

    It is found once for the examples whose sides agree alike, as those with equal contexts do.
    """
    kinds: dict[bytes, int] = {}
    agreements = np.concatenate([left.same_as, right.same_as]).T.copy()
    leaders = [kinds.setdefault(own.tobytes(), n) for n, own in enumerate(agreements)]
    columns = []
    for example in kinds.values():
        lefts, rights = (side.same_as[side.of_view, example] for side in (left, right))
        pairs = np.unique_all(lefts * len(right.keys) + rights)
        columns.append(pairs.indices[pairs.inverse_indices] * len(leaders))
    firsts = np.column_stack(columns).take(np.searchsorted(list(kinds.values()), leaders), axis=1)
    firsts += np.arange(len(leaders))
    return firsts
