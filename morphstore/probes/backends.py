"""Choosing a backend. Nothing here imports torch until there is a GPU or a torch probe to run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from morphstore import machine
from morphstore.errors import InputError
from morphstore.probes.cpu import CpuBackend
from morphstore.probes.cuda import discovery
from morphstore.probes.host import HostBackend
from morphstore.probes.ridge import RIDGE, RidgeBackend, TorchRidgeBackend
from morphstore.probes.spec import HEADS, Backend, Finished, Pool, Probe, ProbeSpec
from morphstore.probes.structural import TREE


@dataclass(frozen=True)
class TorchBackend(HostBackend):
    device: str = "auto"
    name = "torch"

    @property
    def build(self) -> str:
        return machine.torch_device(self.device).type

    def train(self, pool: Pool, probes: Sequence[Probe], finished: Finished) -> None:
        from morphstore.probes.reference import train_probe

        device = machine.torch_device(self.device, self.threads)
        for index, probe in enumerate(probes):
            with machine.DeviceMemory("a probe's rows"):
                outcome = train_probe(pool, probe, device)
            finished(index, outcome)


class Choice(NamedTuple):
    backend: Backend
    notice: str | None = None  # why it is not the one that the user would expect


def choose_backend(
    name: str, device: str, threads: int | None, head: str = ProbeSpec.head
) -> Choice:
    if head == RIDGE:
        return _for_ridge(name, device, threads)
    if head == TREE:  # which takes only the backend's memory and threads
        why = "--head tree trains on the CPU, whatever --backend says."
        return Choice(CpuBackend(threads), None if name in ("auto", "cpu") else why)
    torch_backend = TorchBackend(threads, device)
    if name == "torch":
        return Choice(torch_backend)
    if HEADS[head].deep:
        why = "the kernels take one hidden layer at most"
        return Choice(torch_backend, f"Using the slower torch backend for {head}: {why}.")
    if name == "cpu":
        return Choice(CpuBackend(threads))

    found = discovery.find_gpu(device)
    if not isinstance(found, discovery.Obstacle):
        return Choice(found)
    if found.kind == "kernel":
        return Choice(torch_backend, f"Using the slower torch backend on the GPU: {found.reason}.")
    if name == "cuda":
        raise InputError(f"--backend: cuda cannot run here: {found.reason}. Use --backend auto.")
    notice = f"Training on the CPU: {found.reason}." if found.kind == "setup" else None
    return Choice(CpuBackend(threads), notice)


def _for_ridge(name: str, device: str, threads: int | None) -> Choice:
    """It needs no kernel. So it takes torch wherever the networks would leave the CPU's."""
    if name == "auto" and device.startswith("cuda"):
        name = "torch"
    backend, notice = choose_backend(name, device, threads)
    if isinstance(backend, CpuBackend):
        return Choice(RidgeBackend(threads), notice)
    return Choice(TorchRidgeBackend(threads, device))
