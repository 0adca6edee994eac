"""Times the CPU kernel against batched PyTorch, and a whole warm sweep against the kernel.

Rates are milliseconds for one probe and one epoch, with every core in use. Run it on a quiet
machine. The sweep needs 3.1 GB in the temporary folder.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import pandas as pd
import torch
import workload
from baseline import BatchedProbes

from morphstore import machine
from morphstore.probes.cpu import CpuBackend
from morphstore.probes.spec import Outcome, Pool, Probe

_PROBES = 8
_SEEDS = 10


def kernel_rate(pool: Pool, probes: list[Probe]) -> float:
    """From initial weights to the test score, over the epochs that were run."""
    outcomes: dict[int, Outcome] = {}
    start = time.perf_counter()
    CpuBackend().train(pool, probes, outcomes.__setitem__)
    return 1000 * (time.perf_counter() - start) / sum(o.epochs for o in outcomes.values())


def baseline_rate(probes: BatchedProbes) -> float:
    start = time.perf_counter()
    probes.epoch()
    return 1000 * (time.perf_counter() - start) / probes.count


def compare_with_baseline(rounds: int) -> None:
    """The sides take turns, so that a slow spell of the machine hits all of them."""
    pool, probes = workload.own_features(_PROBES, max_epochs=10)
    sides: dict[str, Callable[[], float]] = {"kernel": partial(kernel_rate, pool, probes)}
    for name in ("float32", "bfloat16"):
        batched = BatchedProbes(torch.from_numpy(pool.values), getattr(torch, name))
        sides[f"PyTorch {name}"] = partial(baseline_rate, batched)
    rates: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(1 + rounds):
        for name, rate in sides.items():
            rates[name].append(rate())
    medians = {name: median(values[1:]) for name, values in rates.items()}  # after a warm-up
    for name, values in rates.items():
        print(f"{name:18}{medians[name]:7.2f} ms  ({min(values[1:]):.2f} to {max(values[1:]):.2f})")
    kernel = medians.pop("kernel")
    print(
        f"The kernel is {min(medians.values()) / kernel:.1f} times as fast as the faster PyTorch."
    )


def compare_with_sweep(views: int) -> None:
    pool, own = workload.own_features(_PROBES)
    probes = [replace(p, spec=replace(p.spec, seed=seed)) for p in own for seed in range(_SEEDS)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        out = folder / "results.csv"
        command = [
            sys.executable,
            "-m",
            "morphstore",
            "sweep",
            *workload.write_study(folder, views),
        ]
        command += ["--extract=never", "--backend=cpu", f"--seeds={_SEEDS}", f"--out={out}"]
        before = kernel_rate(pool, probes)
        source = "disk" if _evict(folder) else "the page cache"
        seconds = _seconds(command)
        after = kernel_rate(pool, probes)
        results = pd.read_csv(out)
        again = _seconds(command)
    sweep, kernel = 1000 * seconds / results["epochs"].sum(), (before + after) / 2
    print(f"{'kernel':18}{kernel:7.2f} ms  ({before:.2f} before the sweep, {after:.2f} after)")
    print(
        f"{'warm sweep':18}{sweep:7.2f} ms  ({len(results)} probes of "
        f"{results['epochs'].mean():.1f} epochs in {seconds:.1f} s, rows from {source})"
    )
    print(f"The sweep reaches {kernel / sweep:.0%} of the kernel's rate. A repeat: {again:.1f} s.")


def processor() -> str:
    info = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return match[1] if match else platform.machine()


def _seconds(command: list[str]) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start


def _evict(folder: Path) -> bool:
    """Drop a folder's files from the page cache, where the system allows it."""
    if not hasattr(os, "posix_fadvise"):
        return False
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, help="against PyTorch; 0 skips that")
    parser.add_argument("--views", type=int, default=64, help="in the sweep; 0 skips that")
    arguments = parser.parse_args()
    torch.set_num_threads(machine.cores())
    print(
        f"{processor()}, {machine.cores()} cores, {CpuBackend().build}, torch {torch.__version__}"
    )
    if arguments.rounds:
        compare_with_baseline(arguments.rounds)
    if arguments.views:
        compare_with_sweep(arguments.views)


if __name__ == "__main__":
    main()
