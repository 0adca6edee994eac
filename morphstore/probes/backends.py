"""Choosing a backend. Nothing here imports torch until a torch probe has to run."""

from collections.abc import Sequence
from dataclasses import dataclass

from morphstore import machine
from morphstore.probes.cpu import CpuBackend
from morphstore.probes.spec import Backend, Finished, Pool, Probe


@dataclass(frozen=True)
class TorchBackend:
    device: str = "auto"
    threads: int | None = None
    name = "torch"

    @property
    def build(self) -> str:
        return machine.torch_device(self.device).type

    def refusal(self, classes: int) -> str | None:
        return None

    def train(self, pool: Pool, probes: Sequence[Probe], finished: Finished) -> None:
        from morphstore.probes.reference import train_probe

        device = machine.torch_device(self.device, self.threads)
        for index, probe in enumerate(probes):
            finished(index, train_probe(pool, probe, device))


def choose_backend(
    name: str, classes: int, device: str, threads: int | None
) -> tuple[Backend, str | None]:
    """The backend that was asked for or, if that one refuses, torch and a notice for the user."""
    if name == "torch":
        return TorchBackend(device, threads), None
    native = CpuBackend(threads)
    if refusal := native.refusal(classes):
        return TorchBackend(device, threads), f"Using the slower torch backend: {refusal}."
    return native, None
