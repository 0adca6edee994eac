"""Streamed rows that a later unit of the same task reads, so that none is encoded twice."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from morphstore.run.rows.rowset import RowSet
from morphstore.run.units import Unit, needs_of
from morphstore.store.rows import Arrivals, Indices, Keys, Rows, TensorRows, find

_BLOCK_ROWS = 256  # copied at a time


class Lifetimes(NamedTuple):
    """For each row, the first and the last unit that reads it."""

    first: Indices
    last: Indices

    @classmethod
    def of(cls, rowset: RowSet, units: Sequence[Unit]) -> "Lifetimes":
        first, last = np.full(len(rowset), len(units)), np.zeros(len(rowset), np.intp)
        for number, unit in enumerate(units):
            for view in needs_of(unit.learner, unit.conditions)[0]:
                rows = rowset.rows_of(view)
                first[rows], last[rows] = np.minimum(first[rows], number), number
        return cls(first, last)

    def peak(self, streamed: Indices) -> int:
        """The most of these rows that wait at one time."""
        waiting = streamed[self.first[streamed] < self.last[streamed]]
        units = self.last.max() + 2
        arrivals = np.bincount(self.first[waiting], minlength=units)
        return int(np.cumsum(arrivals - np.bincount(self.last[waiting] + 1, minlength=units)).max())


class WaitingRows:
    """In the host's memory, with every layer that any of the units reads."""

    def __init__(
        self, rowset: RowSet, units: Sequence[Unit], layers: tuple[int, ...], streamed: Indices
    ) -> None:
        self.layers = layers
        lifetimes = Lifetimes.of(rowset, units)
        shared = np.flatnonzero(lifetimes.first < lifetimes.last)
        self._keys, self._last = rowset.keys[shared], lifetimes.last[shared]
        room, encoder = lifetimes.peak(streamed), rowset.encoder
        self._arrivals = Arrivals(Rows.empty(room, len(layers), encoder.dim, encoder.storage))
        self._slots = np.full(len(shared), -1)
        self._free = np.arange(room)
        self._unit = 0

    def numbers(self, keys: Keys) -> Indices:
        """What the other methods call these rows; -1 for one that only one unit reads."""
        return find(keys, self._keys)

    def blocks(self, numbers: Indices, layers: Sequence[int]) -> Iterator[tuple[Indices, Rows]]:
        """Blocks of (places in `numbers`, their rows), for those that it holds."""
        slots = np.append(self._slots, -1)[numbers]
        held, columns = np.flatnonzero(slots >= 0), self._columns(layers)
        rows = self._arrivals.wait()
        for start in range(0, len(held), _BLOCK_ROWS):
            places = held[start : start + _BLOCK_ROWS]
            yield places, rows[slots[places]][:, columns]

    def offer(self, numbers: Indices, rows: TensorRows) -> None:
        """Room runs out only if rows have left the store since the plan. Those run again."""
        shared = np.flatnonzero(numbers >= 0)
        needed = shared[self._last[numbers[shared]] > self._unit][: len(self._free)]
        if len(needed):
            slots, self._free = np.split(self._free, [len(needed)])
            self._arrivals.add(slots, rows.take(needed))
            self._slots[numbers[needed]] = slots

    def end_unit(self) -> None:
        done = (self._last == self._unit) & (self._slots >= 0)
        self._free = np.concatenate([self._slots[done], self._free])
        self._slots[done] = -1
        self._unit += 1

    def _columns(self, layers: Sequence[int]) -> list[int] | slice:
        return slice(None) if layers == self.layers else [self.layers.index(n) for n in layers]
