"""Rows in their stored form, and sets of 128-bit keys."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Keys = NDArray[np.uint64]  # (rows, 2)
Indices = NDArray[np.intp]

STORAGE = np.dtype("<f2")


@dataclass(frozen=True)
class Rows:
    """Activations are `values * scales[:, :, None]`."""

    values: NDArray[np.float16]  # (rows, layers, dim)
    scales: NDArray[np.float32]  # (rows, layers): 1, or a power of two beyond float16's range

    @classmethod
    def empty(cls, rows: int, layers: int, dim: int) -> "Rows":
        return cls(np.empty((rows, layers, dim), STORAGE), np.ones((rows, layers), np.float32))

    @classmethod
    def of(cls, activations: NDArray[np.float32]) -> "Rows":
        excess = np.maximum(np.abs(activations).max(axis=2) / np.finfo(STORAGE).max, 1)
        scales = np.exp2(np.ceil(np.log2(excess)))
        return cls((activations / scales[:, :, None]).astype(STORAGE), scales)

    def __getitem__(self, index: Indices | slice | tuple[slice, list[int]]) -> "Rows":
        return Rows(self.values[index], self.scales[index])

    def __setitem__(self, index: Indices, rows: "Rows") -> None:
        self.values[index] = rows.values
        self.scales[index] = rows.scales


def distinct(keys: Keys) -> tuple[Indices, Indices]:
    """Where each distinct key first occurs, in order, and each key's number among those."""
    numbers = _binary(keys).dictionary_encode().indices.to_numpy().astype(np.intp)
    return np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1)), numbers


def find(keys: Keys, among: Keys) -> Indices:
    """Where each key first occurs among others, or -1."""
    found: Indices = pc.index_in(_binary(keys), _binary(among)).fill_null(-1).to_numpy()
    return found.astype(np.intp)


def _binary(keys: Keys) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(keys).ravel())
    return pa.Array.from_buffers(pa.binary(16), len(keys), [None, buffer])
