"""A pool in a GPU's memory, with each layer padded with zeros as the kernel needs."""

import torch
from torch.nn import functional

from morphstore import machine
from morphstore.probes.cuda.gpu import Gpu, Stream, gpu_errors
from morphstore.probes.spec import Pool
from morphstore.store.rows import Rows, TensorRows


class DeviceBuffer:
    @gpu_errors()
    def __init__(self, gpu: Gpu, rows: int, layers: int, dim: int, storage: str) -> None:
        self._gpu = gpu
        self._dim = dim
        self._padding = -dim % gpu.kernel.CHUNK
        shape = rows, layers, dim + self._padding
        self._values = gpu.uploads.empty(shape, getattr(torch, storage), "the rows")
        self._scales = gpu.uploads.empty(shape[:2], torch.float32, "the rows")
        self._used = 0
        _wait_for(gpu.uploads)  # an abandoned buffer's uploads may be bound for this memory

    @gpu_errors()
    def append(self, rows: Rows | TensorRows) -> None:
        places = slice(self._used, self._used + len(rows.values))
        values, scales = self._values[places], self._scales[places]
        if isinstance(rows, Rows):
            for target, source in ((values, rows.values), (scales, rows.scales)):
                pinned = self._gpu.pinned(target.shape, target.dtype)
                array, width = pinned.numpy(), source.shape[-1]
                array[..., :width], array[..., width:] = source, 0
                self._gpu.uploads.copy(target, pinned)
        else:
            with machine.DeviceMemory("a batch of rows"):
                padded = functional.pad(rows.values, (0, self._padding))
            self._gpu.work.copy(values, padded)
            self._gpu.work.copy(scales, rows.scales)
            _wait_for(self._gpu.work)  # torch knows only of the other stream's use of this memory
        self._used = places.stop

    @gpu_errors()
    def pool(self) -> Pool:
        _wait_for(self._gpu.uploads)
        return Pool(self._values[:, :, : self._dim], self._scales)


def _wait_for(stream: Stream) -> None:
    wait = stream.mark()
    wait()
