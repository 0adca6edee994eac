"""Rows in their stored form, and sets of 128-bit keys."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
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

    def __getitem__(self, index: Any) -> "TensorRows":
        return TensorRows(self.values[index], self.scales[index])

    def on_host(self) -> Rows:
        return Rows(self.values.cpu().numpy(), self.scales.cpu().numpy())


def distinct(keys: Keys) -> tuple[Indices, Indices]:
    """Where each distinct key first occurs, in order, and each key's number among those."""
    # Telling keys apart by their first halves takes a third of the time, and nearly always does.
    first, numbers = _numbered(pa.array(keys[:, 0]))
    if np.array_equal(keys[:, 1].take(first).take(numbers), keys[:, 1]):
        return first, numbers
    return _numbered(_binary(keys))


def find(keys: Keys, among: Keys) -> Indices:
    """Where each key first occurs among others, or -1."""
    # Hashing all of a task's rows for each unit would be slow. Keys are random, so their low bits
    # rule out most of the others.
    wanted = np.zeros(8 << len(keys).bit_length(), bool)
    wanted[keys[:, 0] & (len(wanted) - 1)] = True
    near = np.flatnonzero(wanted[among[:, 0] & (len(wanted) - 1)])
    found = pc.index_in(_binary(keys), _binary(among.take(near, axis=0))).fill_null(-1).to_numpy()
    places: Indices = np.append(near, -1)[found]
    return places


def _numbered(values: pa.Array) -> tuple[Indices, Indices]:
    numbers = values.dictionary_encode().indices.to_numpy()
    first = np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=np.int32(-1)))
    return first, numbers.astype(np.intp)


def _binary(keys: Keys) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(keys).ravel())
    return pa.Array.from_buffers(pa.binary(16), len(keys), [None, buffer])
