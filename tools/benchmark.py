"""Measures the figures of docs/performance.md, each beside its baseline and its floor.

Run it on a quiet machine: it uses every core. `warm` needs 18 GB in the temporary folder. On two
cores `cold` takes 20 minutes, and `sampling` two hours unless --store has its game.
"""

import argparse
import logging
import platform
import re
import tempfile
from pathlib import Path

import torch
from benchmarks import (
    avx2,
    cold,
    encoding,
    heads,
    int8,
    kernel,
    pairs,
    planning,
    ridge,
    sampling,
    scaling,
    sharing,
    small,
    supply,
    warm,
    workers,
)
from benchmarks.timing import Options

from morphstore import machine

_GENERATED = (kernel, avx2, sharing, supply, warm, pairs, scaling, workers, planning)
_REAL = (encoding, int8, small, ridge, heads, cold, sampling)


def processor() -> str:
    info = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return match[1] if match else platform.machine()


def main() -> None:
    parts = {part.__name__.rpartition(".")[2]: part for part in (*_GENERATED, *_REAL)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; default: all")
    parser.add_argument(
        "--tasks", type=Path, help="the folder of `morphstore fetch morphology-probes`"
    )
    parser.add_argument("--store", type=Path, help="keeps rows and results, so that it can resume")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    possible = [name for name, part in parts.items() if arguments.tasks or part in _GENERATED]
    for name in set(arguments.parts) - set(possible):
        parser.error(f"{name} needs --tasks" if name in parts else f"{name} is no part")

    logging.getLogger("morphstore").setLevel(logging.WARNING)
    torch.set_num_threads(machine.cores())
    print(f"{processor()}, {machine.cores()} cores, torch {torch.__version__}")
    with tempfile.TemporaryDirectory() as name:
        options = Options(
            arguments.tasks or Path(), arguments.store or Path(name), arguments.rounds
        )
        for name in arguments.parts or possible:
            print(f"{name}: {parts[name].__doc__}", flush=True)
            parts[name].measure(options)
    if not arguments.parts and (left := [name for name in parts if name not in possible]):
        print(f"With --tasks, it also measures {', '.join(left)}.")


if __name__ == "__main__":
    main()
