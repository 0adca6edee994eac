"""The `cuda` backend: launches of the fused kernel of csrc/cuda, one probe to a block."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from morphstore.errors import NoRoomError
from morphstore.probes.cuda.buffer import DeviceBuffer
from morphstore.probes.cuda.gpu import Gpu, gpu_errors
from morphstore.probes.spec import Finished, Outcome, Pool, Probe
from morphstore.store.rows import Rows, TensorRows

# A block's share of a launch, in train rows times inputs: 16 default probes on mBERT. Blocks idle
# for about half a probe at the end of a launch, and Ctrl-C waits for the launches under way.
_BLOCK_WORK = 16 * 2000 * 768

_UPLOAD_ROWS = 256


def _work(probe: Probe, dim: int) -> int:
    """A head of many classes counts as wider rows. The default has about 50 weights an input."""
    return len(probe.train.rows) * max(probe.spec.inputs(dim), probe.weight_count(dim) // 64)


@dataclass(frozen=True)
class _Launch:
    indices: range
    batch: Any
    host: Tensor  # where its outcomes arrive
    wait: Callable[[], None]


@dataclass(frozen=True)
class CudaBackend:
    gpu: Gpu
    workers: int
    name = "cuda"

    @property
    def build(self) -> str:
        return f"sm_{self.gpu.architecture}"

    def free_memory(self) -> int:
        return self.gpu.free_memory()

    def buffer(self, rows: int, layers: int, dim: int, storage: str = "float16") -> DeviceBuffer:
        return DeviceBuffer(self.gpu, rows, layers, dim, storage)

    def upload(self, pool: Pool) -> Pool:
        """The same rows on the device, in their stored form."""
        (count, layers, dim), is_int8 = pool.values.shape, pool.values.dtype == np.int8
        buffer = self.buffer(count, layers, dim, "int8" if is_int8 else "float16")
        for start in range(0, len(pool.values), _UPLOAD_ROWS):
            part = slice(start, start + _UPLOAD_ROWS)
            rows = TensorRows.of(torch.tensor(pool.values[part]).float()).on_host()
            factors = 1 if pool.scales is None else pool.scales[part]
            values = pool.values[part] if is_int8 else rows.values
            buffer.put(start, Rows(values, rows.scales * factors))
        return buffer.pool()

    def train(self, pool: Pool, probes: Sequence[Probe], finished: Finished) -> None:
        """One launch's outcomes are reported while the next runs."""
        if not isinstance(pool.values, Tensor):
            pool = self.upload(pool)
        launches: deque[_Launch] = deque()
        unreported: deque[tuple[int, dict[str, Any]]] = deque()

        def report(leaving: int) -> None:
            """The outcomes of all but the last `leaving` launches. It resumes after Ctrl-C."""
            while unreported or len(launches) > leaving:
                if unreported:
                    index, fields = unreported.popleft()
                    finished(index, Outcome(**fields))
                else:
                    with gpu_errors():
                        launches[0].wait()
                    outcomes = launches[0].batch.unpack(launches[0].host)
                    unreported.extend(zip(launches.popleft().indices, outcomes, strict=True))

        try:
            for indices in self._cut(pool, probes):
                launches.append(self._start(pool, probes, indices))
                report(leaving=1)
            report(leaving=0)
        except (KeyboardInterrupt, NoRoomError):  # a launch cannot be stopped, so keep its work
            report(leaving=0)
            raise

    def _cut(self, pool: Pool, probes: Sequence[Probe]) -> Iterator[range]:
        """The probes of each launch: about _BLOCK_WORK for each block, and at least one probe."""
        dim = pool.values.shape[2]
        before = np.cumsum([0, *(_work(probe, dim) for probe in probes)])
        start = 0
        while start < len(probes):
            end = int(np.searchsorted(before, before[start] + self.workers * _BLOCK_WORK))
            end = max(end, start + self.workers)
            if end + self.workers > len(probes):  # too few would be left to fill a launch
                end = len(probes)
            yield range(start, end)
            start = end

    @gpu_errors()
    def _start(self, pool: Pool, probes: Sequence[Probe], indices: range) -> _Launch:
        stream = self.gpu.work
        batch = self.gpu.kernel.Batch(pool, [probes[index] for index in indices])
        host = self.gpu.pinned((batch.bytes,), torch.uint8)
        parcel = stream.empty((batch.bytes,), torch.uint8, "the probes")
        workspace = self._workspace(min(self.workers, len(indices)), batch.block_bytes)
        batch.pack(host, parcel)
        stream.copy(parcel, host)
        stream.launch(batch, parcel, workspace)
        stream.copy(host, parcel)
        return _Launch(indices, batch, host, stream.mark())

    def _workspace(self, blocks: int, block_bytes: int) -> Tensor:
        """Fewer blocks take longer, and give the same results."""
        while True:
            try:
                return self.gpu.work.empty((blocks * block_bytes,), torch.uint8, "one probe")
            except NoRoomError:
                if blocks == 1:
                    raise
                blocks //= 2
