"""A default sweep of many tasks, from the store on disk, beside the kernel alone and the floor."""

import tempfile
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from benchmarks.timing import disk, evict

import morphstore
from gpu import language
from gpu.bench import Bench

_READERS, _BLOCK_BYTES = 8, 8 << 20
_GOAL = 60  # per cent of the kernel's rate


def measure(bench: Bench) -> None:
    sizes = bench.sizes
    with tempfile.TemporaryDirectory() as name:
        tasks, store = Path(name, "tasks"), Path(name, "store.zarr")
        for seed in range(sizes.tasks):
            language.write_task(tasks / "case" / f"L{seed}", sizes.shape, seed)
        flags: dict[str, Any] = {"store": store, "seeds": sizes.seeds}
        flags["model"] = language.write_model(Path(name, "model"), sizes.shape)
        if bench.rehearsal:  # small tasks would take another protocol
            flags |= {"max_epochs": sizes.epochs, "protocol": "paper"}

        # Imports and the self-check come before the clock starts.
        morphstore.sweep(tasks / "case" / "L0", **flags | {"store": Path(name, "first.zarr")})
        seconds = bench.seconds(partial(morphstore.extract, tasks, **flags))
        rows = sizes.tasks * sizes.shape.rows
        note = f"{rows:,} rows in {seconds:.1f} s, with loading the model and writing them"
        bench.record("extract", rows / seconds, "rows a second", note)

        source = "disk" if evict(store) else "the system's cache"
        rate, probes = _sweep(bench, f"sweep from {source}", tasks, flags)
        unit = f"probes of {sizes.epochs} epochs a second"
        if kernel := bench.recorded("mix", "kernel"):
            bench.record("against the kernel alone", 100 * rate / kernel, "per cent", goal=_GOAL)
        if baseline := bench.recorded("mix", "PyTorch"):
            note = "whose rows are on the device already"
            bench.record("against PyTorch", rate / baseline, "times", note)

        with bench.part("floor"):
            evict(store)
            size, seconds = disk(store), bench.seconds(partial(_read, store))
            bench.record(f"reading from {source}", size / seconds / 1e9, "GB/s", f"{size:,} bytes")
            limits = {"reading the store": probes / seconds}
            limits |= {"the card": card} if (card := bench.recorded("mix", "floor")) else {}
            bound = min(limits, key=limits.__getitem__)
            note = f"{bound} is the limit, and the sweep reaches {rate / limits[bound]:.0%}"
            bench.record("floor", limits[bound], unit, note)

        # Another setting gives new probes on the same rows, which have just been read.
        _sweep(bench, "sweep from the system's cache", tasks, flags | {"dropout": 0.1})
        _sweep(bench, "sweep of one layer", tasks, flags | {"layers": sizes.shape.layers // 2})


def _sweep(bench: Bench, name: str, tasks: Path, flags: dict[str, Any]) -> tuple[float, float]:
    """Its rate, and how many probes of the usual length it stands for."""
    tables: list[pd.DataFrame] = []
    seconds = bench.seconds(
        lambda: tables.append(morphstore.sweep(tasks, extract="never", **flags))
    )
    table, epochs = tables[0], bench.sizes.epochs
    if set(table["backend"]) != {"cuda"}:
        raise RuntimeError(f"The {name} did not run on the cuda backend.")
    probes = float(table["epochs"].sum()) / epochs
    note = (
        f"{len(table):,} probes of {table['epochs'].mean():.0f} epochs on {bench.sizes.tasks} "
        f"tasks in {seconds:.2f} s, test accuracy {table['test_accuracy'].mean():.0%}"
    )
    return bench.record(name, probes / seconds, f"probes of {epochs} epochs a second", note), probes


def _read(folder: Path) -> None:
    def read(path: Path) -> None:
        block = bytearray(min(path.stat().st_size, _BLOCK_BYTES))
        with path.open("rb", buffering=0) as file:
            deque(iter(partial(file.readinto, block), 0), 0)

    with ThreadPoolExecutor(_READERS) as pool:
        deque(pool.map(read, filter(Path.is_file, folder.rglob("*"))), 0)
