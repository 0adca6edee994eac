"""The kernel on rows that are on the device, beside batched PyTorch and the floor."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
import workload
from baseline import BatchedProbes
from torch import Tensor
from workload import CLASSES, Shape

from gpu.bench import Bench
from morphstore.probes.spec import HEADS, Outcome
from morphstore.store.rows import TensorRows

_VIEWS_PER_BLOCK = 4  # so that no probe finds its rows in the cache


class Kind(NamedTuple):
    mixes: bool
    head: str
    speedup: float  # the goals
    rate: float | None = None


KINDS = {
    "mix": Kind(True, "mlp50", 4, 1900),
    "layer": Kind(False, "mlp50", 2),
    "linear": Kind(False, "linear", 2),
}


def measure(kind: Kind, bench: Bench) -> None:
    shape = bench.sizes.shape if kind.mixes else bench.sizes.shape._replace(layers=1)
    unit, own = f"probes of {bench.sizes.epochs} epochs a second", None
    with bench.part("kernel"):
        rate, note = _kernel(bench, shape, kind.head)
        own = bench.record("kernel", rate, unit, note, kind.rate)
    with bench.part("floor"):
        limits = floors(shape, kind.head, bench.sizes.epochs, bench.bandwidth, bench.arithmetic)
        bound = min(limits, key=limits.__getitem__)
        share = f", and the kernel reaches {own / limits[bound]:.0%}" if own else ""
        bench.record("floor", limits[bound], unit, f"{bound} is the limit{share}")
    rates = {}
    for count, dtype in product(_batches(bench, shape), (torch.bfloat16, torch.float32)):
        name = f"{count} probes in {str(dtype).removeprefix('torch.')}"
        with bench.part(f"PyTorch, {name}"):
            rate, note = _baseline(bench, shape, kind.head, count, dtype)
            rates[name] = bench.record(f"PyTorch, {name}", rate, unit, note)
    best = max(rates, key=rates.__getitem__)
    bench.record("PyTorch", rates[best], unit, f"at best, with {best}")
    if own:
        bench.record("kernel against PyTorch", own / rates[best], "times", goal=kind.speedup)


def floors(
    shape: Shape, head: str, epochs: int, bandwidth: float, arithmetic: float
) -> dict[str, float]:
    """Probes a second, if only their rows were read, or only the first layer's products made."""
    passed = epochs * (shape.train + shape.dev) + shape.test
    # A train row has a second product for the weights' gradient, and a third for the mix's.
    products = passed + epochs * shape.train * (1 + (shape.layers > 1))
    return {
        "memory": bandwidth / (passed * 2 * shape.layers * shape.dim),
        "arithmetic": arithmetic / (products * 2 * shape.dim * (HEADS[head].hidden or CLASSES)),
    }


def _kernel(bench: Bench, shape: Shape, head: str) -> tuple[float, str]:
    """One whole call, from the probes' settings to their outcomes on the host."""
    backend, epochs = bench.backend, bench.sizes.epochs
    views = min(_VIEWS_PER_BLOCK * backend.workers, backend.free_memory() // 3 // _bytes(shape))
    buffer = backend.buffer(views * shape.rows, shape.layers, shape.dim)
    for seed in range(views):
        buffer.put(seed * shape.rows, TensorRows.of(workload.view(seed, bench.device, shape)))
    probes = workload.default_probes(
        bench.sizes.waves * backend.workers, views, epochs, shape, head
    )
    outcomes: dict[int, Outcome] = {}
    seconds = bench.warm_seconds(
        partial(backend.train, buffer.pool(), probes, outcomes.__setitem__)
    )
    trained = [outcomes[index] for index in range(len(probes))]
    accuracy = np.mean([outcome.dev_correct[-1] for outcome in trained]) / shape.dev
    note = f"{len(probes):,} probes on {backend.workers} blocks and {views} views"
    rate = sum(outcome.epochs for outcome in trained) / epochs / seconds
    return rate, f"{note}, dev accuracy {accuracy:.0%}"


def _bytes(shape: Shape) -> int:
    return 2 * shape.rows * shape.layers * shape.dim


def _batches(bench: Bench, shape: Shape) -> list[int]:
    """In float32, their rows take at most three quarters of the memory, with the original."""
    most = torch.cuda.mem_get_info()[1] // 4 // _bytes(shape)
    return sorted({min(count, most) for count in bench.sizes.batches})


def _baseline(
    bench: Bench, shape: Shape, head: str, count: int, dtype: torch.dtype
) -> tuple[float, str]:
    """Each epoch is replayed as one CUDA graph, so that Python's time does not count."""
    torch.set_float32_matmul_precision("high")
    torch.cuda.empty_cache()
    rows = torch.empty(count, shape.rows, shape.layers, shape.dim, dtype=dtype, device=bench.device)
    for seed in range(count):
        rows[seed] = workload.view(seed, bench.device, shape)
    probes = BatchedProbes(rows.flatten(0, 1), dtype, shape, head)
    epoch = _recorded(probes)
    seconds = bench.warm_seconds(epoch)
    return count / bench.sizes.epochs / seconds, f"dev accuracy {epoch()[1].mean():.0%} so far"


def _recorded(probes: BatchedProbes) -> Callable[[], Tensor]:
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):  # capture needs Adam's state and cuBLAS's workspace to exist
        probes.epoch()
    torch.cuda.synchronize()
    probes.optimizer.zero_grad()
    with torch.cuda.graph(graph, stream=side):
        scores = probes.epoch()

    def replay() -> Tensor:
        graph.replay()
        return scores

    return replay
