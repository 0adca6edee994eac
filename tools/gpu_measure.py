"""The GPU check's measurements. gpu_check.py runs each in a process of its own."""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
import torch
import workload
from baseline import BatchedProbes
from torch import Tensor

import morphstore
from morphstore.probes.cuda import discovery, selfcheck
from morphstore.probes.cuda.backend import CudaBackend
from morphstore.probes.spec import Outcome, Pool
from morphstore.store.rows import TensorRows

_EPOCHS = 20
_ROUNDS = 3
_WAVES = 32  # probes for each block, in one call
_STUDY = {"shapley": "window:2", "seeds": 10}  # 32 views, and 1.5 GB on disk
_TARGETS = "An H100 should reach 1,100 probes a second, and 5 times PyTorch."
_ROW_BYTES = 2 * workload.LAYERS * workload.DIM


def cuda_backend() -> CudaBackend:
    found = discovery.find_gpu("auto")
    if isinstance(found, discovery.Obstacle):
        sys.exit(f"The cuda backend cannot run: {found.reason}.")
    return found


def resident_views(backend: CudaBackend, count: int, device: str) -> Pool:
    buffer = backend.buffer(count * workload.ROWS, workload.LAYERS, workload.DIM)
    for seed in range(count):
        buffer.put(seed * workload.ROWS, TensorRows.of(workload.view(seed, device)))
    return buffer.pool()


def kernel_rate(backend: CudaBackend, pool: Pool, count: int) -> tuple[float, float]:
    """Probes of 20 epochs a second, and bytes of features read a second, in one whole call."""
    probes = workload.default_probes(count, len(pool.values) // workload.ROWS, _EPOCHS)
    outcomes: dict[int, Outcome] = {}
    start = time.perf_counter()
    backend.train(pool, probes, outcomes.__setitem__)
    seconds = time.perf_counter() - start
    epochs = sum(outcome.epochs for outcome in outcomes.values())
    rows = epochs * (workload.TRAIN + workload.DEV) + count * workload.TEST
    return epochs / _EPOCHS / seconds, rows * _ROW_BYTES / seconds


def baseline_rate(rows: Tensor, dtype: torch.dtype) -> float:
    """Probes of 20 epochs a second, with a whole epoch replayed as one CUDA graph."""
    probes = BatchedProbes(rows, dtype)
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):  # capture needs Adam's state and cuBLAS's workspace to exist
        probes.epoch()
    torch.cuda.synchronize()
    probes.optimizer.zero_grad()
    with torch.cuda.graph(graph, stream=side):
        probes.epoch()
    seconds = []
    for _ in range(1 + _ROUNDS):
        start = time.perf_counter()
        graph.replay()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return probes.count / _EPOCHS / min(seconds)


def kernel() -> None:
    backend = cuda_backend()
    # Four views for each block, so that no probe finds its features in the cache.
    views = min(4 * backend.workers, backend.free_memory() // 3 // (workload.ROWS * _ROW_BYTES))
    pool = resident_views(backend, views, "cuda")
    rates = [kernel_rate(backend, pool, _WAVES * backend.workers) for _ in range(_ROUNDS)]
    rate, bandwidth = (median(column) for column in zip(*rates, strict=True))
    print(f"kernel: {rate:,.0f} probes a second on {backend.workers} blocks and {views} views")
    print(f"bandwidth: {bandwidth / 1e9:,.0f} GB/s of features alone")

    torch.set_float32_matmul_precision("high")
    best = 0.0
    counts = sorted({min(count, views) for count in (8, 32, 128, 512)})
    for dtype, count in product((torch.bfloat16, torch.float32), counts):
        try:
            baseline = baseline_rate(pool.values[: count * workload.ROWS], dtype)
        except torch.OutOfMemoryError:
            print(f"PyTorch, {count} probes in {dtype}: out of memory")
        else:
            print(f"PyTorch, {count} probes in {dtype}: {baseline:,.0f} probes a second")
            best = max(best, baseline)
        torch.cuda.empty_cache()
    print(f"The kernel is {rate / best:.1f} times as fast as the best of those. {_TARGETS}")


def study() -> None:
    cuda_backend()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        task, model = workload.write_task_and_model(folder)

        def timed(verb: Callable[..., pd.DataFrame], **more: Any) -> tuple[pd.DataFrame, float]:
            start = time.perf_counter()
            return verb(task, model=model, **_STUDY, **more), time.perf_counter() - start

        plan, seconds = timed(morphstore.extract, store=folder / "keep")
        print(f"extract: {plan['rows_to_encode'].sum():,} rows in {seconds:.1f} s")
        worth = []
        for label, store, extract in (("warm", "keep", "never"), ("streamed", "stream", "stream")):
            table, seconds = timed(morphstore.sweep, store=folder / store, extract=extract)
            if set(table["backend"]) != {"cuda"}:
                sys.exit(f"The {label} sweep did not run on the cuda backend.")
            print(
                f"{label} sweep: {len(table):,} probes of {table['epochs'].mean():.0f} epochs in "
                f"{seconds:.1f} s, {len(table) / seconds:,.0f} a second"
            )
            values = timed(morphstore.shapley, store=folder / store)[0]
            worth.append(values.set_index("player")["points"])
            print(f"  Shapley values in points: {worth[-1].round(1).to_dict()}")
    # The two encode in different batches, so their rows differ by roundings.
    if not np.allclose(worth[0], worth[1], atol=2):
        sys.exit("The two sweeps' Shapley values differ by more than 2 points.")


def small() -> None:
    """The self-check's probes on two blocks, which is as much as a sanitizer has time for."""
    kernel = discovery.load_kernel()
    assert kernel is not None
    gpu = discovery.open_gpu(kernel, "cuda")
    assert not isinstance(gpu, discovery.Obstacle)
    sys.exit(selfcheck.compare(CudaBackend(gpu, workers=2)))


if __name__ == "__main__":
    measurements = {function.__name__: function for function in (kernel, study, small)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurement", choices=measurements)
    measurements[parser.parse_args().measurement]()
