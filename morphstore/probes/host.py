"""What the backends that read their rows from the host's memory have in common."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from morphstore import machine
from morphstore.probes.spec import Pool
from morphstore.store.rows import Arrivals, Rows, TensorRows, aligned_bytes


class HostBuffer:
    def __init__(self, rows: int, layers: int, dim: int, storage: str) -> None:
        self._memory = aligned_bytes(0)
        self.reset(rows, layers, dim, storage)

    @property
    def nbytes(self) -> int:
        return self._rows.values.nbytes

    def reset(self, rows: int, layers: int, dim: int, storage: str) -> None:
        """Take other rows in place of the pool. Fresh pages cost as much as reading the rows."""
        self._rows = Rows.empty(rows, layers, dim, storage, self._allocate)
        self._pool = Pool(self._rows.values, self._rows.scales)
        self._arrivals = Arrivals(self._rows)

    def _allocate(self, size: int) -> NDArray[np.uint8]:
        if not size <= len(self._memory) <= 2 * size:
            self._memory = aligned_bytes(size + size // 8)  # a task's units differ by about a view
        return self._memory[:size]

    def put(self, start: int, rows: Rows | TensorRows) -> None:
        places = slice(start, start + len(rows.values))
        if isinstance(rows, Rows):
            self._rows[places] = rows
        else:
            self._arrivals.add(places, rows)

    def fill(self, start: int, count: int, write: Callable[[Rows], None]) -> None:
        write(self._rows[start : start + count])

    def pool(self) -> Pool:
        self._arrivals.wait()
        return self._pool


@dataclass(frozen=True)
class HostBackend:
    threads: int | None = None

    @property
    def workers(self) -> int:
        return self.threads or machine.cores()

    def free_memory(self) -> int:
        return machine.free_memory()

    def buffer(self, rows: int, layers: int, dim: int, storage: str = "float16") -> HostBuffer:
        return HostBuffer(rows, layers, dim, storage)
