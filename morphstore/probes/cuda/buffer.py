"""A pool in a GPU's memory, with each layer padded with zeros as the kernel needs."""

import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import torch
from torch.nn import functional

from morphstore import machine
from morphstore.probes.cuda.gpu import Gpu, gpu_errors
from morphstore.probes.spec import Pool
from morphstore.store.rows import Rows, TensorRows

# Each holds its source in pinned memory, which the system cannot page out.
_COPIES_UNDER_WAY = 4

_Waits = deque[Callable[[], None]]


class DeviceBuffer:
    """Several threads may fill it at once. Their copies run beside the kernel."""

    @gpu_errors()
    def __init__(self, gpu: Gpu, rows: int, layers: int, dim: int, storage: str) -> None:
        self._gpu = gpu
        self._dim = dim
        self._padding = -dim % gpu.kernel.CHUNK
        shape = rows, layers, dim + self._padding
        self._values = gpu.uploads.empty(shape, getattr(torch, storage), "the rows")
        self._scales = gpu.uploads.empty(shape[:2], torch.float32, "the rows")
        self._pool = Pool(self._values[:, :, :dim], self._scales)
        self._uploads: _Waits = deque()
        self._encoded: _Waits = deque(maxlen=1)  # a stream works in order
        # torch would give an abandoned buffer's memory away while copies are still bound for it.
        weakref.finalize(self, _abandon, self._uploads, self._encoded).atexit = False

    @gpu_errors()
    def put(self, start: int, rows: Rows | TensorRows) -> None:
        if isinstance(rows, Rows):
            self.fill(start, len(rows.values), lambda out: out.__setitem__(slice(None), rows))
            return
        places = slice(start, start + len(rows.values))
        with machine.DeviceMemory("a batch of rows"):
            padded = functional.pad(rows.values, (0, self._padding))
        self._gpu.work.copy(self._values[places], padded)
        self._gpu.work.copy(self._scales[places], rows.scales)
        self._encoded.append(self._gpu.work.mark())

    @gpu_errors()
    def fill(self, start: int, count: int, write: Callable[[Rows], None]) -> None:
        targets = self._values[start : start + count], self._scales[start : start + count]
        values, scales = (self._gpu.pinned(target.shape, target.dtype) for target in targets)
        values.numpy()[:, :, self._dim :] = 0
        write(Rows(values.numpy()[:, :, : self._dim], scales.numpy()))
        for target, source in zip(targets, (values, scales), strict=True):
            self._gpu.uploads.copy(target, source)
        self._uploads.append(self._gpu.uploads.mark())
        _wait(self._uploads, leaving=_COPIES_UNDER_WAY)

    @gpu_errors()
    def pool(self) -> Pool:
        _wait(self._uploads)
        _wait(self._encoded)
        return self._pool


def _wait(waits: _Waits, leaving: int = 0) -> None:
    with suppress(IndexError):  # another thread took the last
        while len(waits) > leaving:
            waits.popleft()()


def _abandon(*queues: _Waits) -> None:
    with suppress(RuntimeError):  # the GPU's fault has been reported
        for waits in queues:
            _wait(waits)
