"""The `cpu` backend: the fused kernel of csrc/cpu, one probe to a thread."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from morphstore import _core, machine
from morphstore.probes.host import HostBackend
from morphstore.probes.spec import Finished, Outcome, Pool, Probe


@dataclass(frozen=True)
class CpuBackend(HostBackend):
    build: str = field(default_factory=machine.kernel_build)
    name = "cpu"

    def train(self, pool: Pool, probes: Sequence[Probe], finished: Finished) -> None:
        _core.train(
            pool,
            list(probes),
            self.build,
            self.workers,
            lambda index, fields: finished(index, Outcome(**fields)),
        )
