"""The `cpu` backend: the fused kernel of csrc/cpu, one probe to a thread."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from morphstore import _core, machine
from morphstore.probes.host import HostBackend
from morphstore.probes.spec import Finished, Outcome, Pool, Probe

# In float32: the weight, its best value, Adam's two moments, and at most two packed copies.
_WEIGHT_BYTES = 6 * 4


@dataclass(frozen=True)
class CpuBackend(HostBackend):
    build: str = field(default_factory=machine.kernel_build)
    name = "cpu"

    def train(self, pool: Pool, probes: Sequence[Probe], finished: Finished) -> None:
        """Fewer threads take longer, and give the same results."""
        dim = pool.values.shape[-1]
        largest = _WEIGHT_BYTES * max([1, *(probe.weight_count(dim) for probe in probes)])
        _core.train(
            pool,
            list(probes),
            self.build,
            min(self.workers, max(1, self.free_memory() // 2 // largest)),
            lambda index, fields: finished(index, Outcome(**fields)),
        )
