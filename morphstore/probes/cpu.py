"""The `cpu` backend: the fused kernel of csrc/cpu, one probe to a thread."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from morphstore import _core
from morphstore.errors import InputError
from morphstore.probes.host import HostBackend
from morphstore.probes.spec import Finished, Outcome, Pool, Probe


def chosen_build() -> str:
    """The fastest build that the processor can run, unless MORPHSTORE_KERNEL names another."""
    usable = [name for name, runs in _core.builds().items() if runs]
    name = os.environ.get("MORPHSTORE_KERNEL") or usable[0]
    if name not in usable:
        raise InputError(
            f"MORPHSTORE_KERNEL: {name!r} is no kernel build that this processor can run. "
            f"Unset it, or choose from {', '.join(usable)}."
        )
    return name


@dataclass(frozen=True)
class CpuBackend(HostBackend):
    build: str = field(default_factory=chosen_build)
    name = "cpu"

    def train(self, pool: Pool, probes: Sequence[Probe], finished: Finished) -> None:
        _core.train(
            pool,
            list(probes),
            self.build,
            self.workers,
            lambda index, fields: finished(index, Outcome(**fields)),
        )
