"""Rows in their stored form, and sets of 128-bit keys."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor

Keys = NDArray[np.uint64]  # (rows, 2)
Indices = NDArray[np.intp]

# The types in which rows can be stored. The first is the default.
STORAGES: dict[str, np.dtype[Any]] = {"float16": np.dtype("<f2"), "int8": np.dtype("i1")}
_LINE_BYTES = 64


def aligned_bytes(size: int) -> NDArray[np.uint8]:
    """They begin on a cache line. numpy's arrays do not, which slows the kernel's loads."""
    memory = np.empty(size + _LINE_BYTES, np.uint8)
    return memory[-memory.ctypes.data % _LINE_BYTES :][:size]


@dataclass(frozen=True)
class Rows:
    """Activations are `values * scales[:, :, None]`."""

    values: NDArray[Any]  # (rows, layers, dim)
    scales: NDArray[np.float32]  # (rows, layers): in float16, 1 unless that would overflow

    @classmethod
    def empty(
        cls,
        rows: int,
        layers: int,
        dim: int,
        storage: str = "float16",
        allocate: Callable[[int], NDArray[np.uint8]] = aligned_bytes,
    ) -> "Rows":
        memory = allocate(rows * layers * dim * STORAGES[storage].itemsize)
        values = memory.view(STORAGES[storage]).reshape(rows, layers, dim)
        return cls(values, np.ones((rows, layers), np.float32))

    def __getitem__(self, index: Any) -> "Rows":
        return Rows(self.values[index], self.scales[index])

    def __setitem__(self, index: Indices | slice, rows: "Rows") -> None:
        self.values[index] = rows.values
        self.scales[index] = rows.scales


@dataclass(frozen=True)
class TensorRows:
    """`Rows` on the device that computed them."""

    values: "Tensor"
    scales: "Tensor"

    @classmethod
    def of(cls, activations: "Tensor", storage: str = "float16") -> "TensorRows":
        largest = activations.abs().amax(2).float()
        if storage == "int8":
            scales = largest.where(largest > 0, 127) / 127
            return cls((activations / scales[:, :, None]).round().char(), scales)
        excess = largest / float(np.finfo(np.float16).max)
        scales = 2.0 ** excess.clamp(min=1).log2().ceil()
        return cls((activations / scales[:, :, None]).half(), scales)

    def take(self, indices: Sequence[int] | Indices, axis: int = 0) -> "TensorRows":
        """These rows, or on axis 1 these layers. Indexing with them would wait for a GPU."""
        from morphstore.transfers import upload

        if np.array_equal(indices, np.arange(self.values.shape[axis])):
            return self
        at = upload(np.array(indices, np.intp), self.values.device)
        return TensorRows(self.values.index_select(axis, at), self.scales.index_select(axis, at))

    def fetch(self) -> Callable[[], Rows]:
        """Start their copy to the host. The function waits for it."""
        from morphstore.transfers import download

        copies = download(self.values, self.scales)
        return lambda: Rows(*(copy.numpy() for copy in copies()))

    def on_host(self) -> Rows:
        return self.fetch()()


class Arrivals:
    """Copies of an encoder's batches into rows on the host, in order.

    A copy queues behind the next batch. Waiting for it would leave a GPU idle, so a batch is put in
    its place only when two more have come.
    """

    def __init__(self, target: Rows) -> None:
        self._target = target
        self._copies: deque[tuple[Indices | slice, Callable[[], Rows]]] = deque()

    def add(self, places: Indices | slice, rows: TensorRows) -> None:
        self.wait(leaving=1)
        self._copies.append((places, rows.fetch()))

    def wait(self, leaving: int = 0) -> Rows:
        """The target, with all but the last `leaving` batches."""
        while len(self._copies) > leaving:
            places, fetched = self._copies[0]
            self._target[places] = fetched()
            self._copies.popleft()
        return self._target


def distinct(keys: Keys) -> tuple[Indices, Indices]:
    """Where each distinct key first occurs, in order, and each key's number among those."""
    return numbered(first_equal(keys))


def numbered(firsts: Indices) -> tuple[Indices, Indices]:
    """What `distinct` gives, from what `first_equal` does."""
    numbers = np.arange(len(firsts))
    first = np.flatnonzero(firsts == numbers)
    numbers[first] = np.arange(len(first))
    return first, numbers.take(firsts)


def find(keys: Keys, among: Keys, lane: int = 0) -> Indices:
    """Where each key first occurs among others, or -1.

    Keys are random, so their low bits are a hash, and this is several times as fast as Arrow's or
    pandas' table. Those that find another key in their slot try again with their other half.
    """
    if len(among) <= 4 * len(keys):
        return _in_table(keys, among, lane)
    # Hashing all of a task's rows for each unit would be slow, and low bits rule out most of them.
    wanted = np.zeros(8 << len(keys).bit_length(), bool)
    wanted[_slots(keys[:, lane], len(wanted))] = True
    near = np.flatnonzero(wanted.take(_slots(among[:, lane], len(wanted))))
    return np.append(near, -1)[_in_table(keys, among.take(near, axis=0), lane)]


def first_equal(keys: Keys) -> Indices:
    """For each key, where it first occurs."""
    return find(keys, keys)


def _in_table(keys: Keys, among: Keys, lane: int) -> Indices:
    if not len(among):
        return np.full(len(keys), -1)
    places = np.arange(len(among), dtype=np.min_scalar_type(len(among)))
    table = np.full(2 << len(among).bit_length(), len(among), places.dtype)
    slots = _slots(among[:, lane], len(table))
    np.minimum.at(table, slots, places)
    found = table.take(slots if keys is among else _slots(keys[:, lane], len(table))).astype(
        np.intp
    )
    found[found == len(among)] = -1
    differs = among.take(found, axis=0) != keys
    if len(lost := np.flatnonzero((differs[:, 0] | differs[:, 1]) & (found >= 0))):
        left = keys.take(lost, axis=0)
        rest = lost if keys is among else np.flatnonzero(table.take(slots) != places)
        others = left if keys is among else among.take(rest, axis=0)
        found[lost] = np.append(rest, -1)[find(left, others, 1 - lane)]
    return found


def _slots(halves: NDArray[np.uint64], size: int) -> Indices:
    return (halves & (size - 1)).view(np.intp)
