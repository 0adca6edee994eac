"""Measures the figures of docs/performance.md, each beside its baseline and its floor.

Run it on a quiet machine: it uses every core. `warm` needs 18 GB in the temporary folder. On two
cores `sampling` takes two hours, unless --store has its game. `encoding` also times nnsight, if
that is installed.
"""

import argparse
import logging
import platform
import re
import shutil
import tempfile
from pathlib import Path

import torch
from benchmarks import (
    avx2,
    cold,
    encoding,
    games,
    heads,
    int8,
    int8_accuracy,
    int8_speed,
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
_REAL = (encoding, games, int8_speed, int8_accuracy, int8, small, ridge, heads, cold, sampling)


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
    english = parser.add_argument_group("for encoding, games, cold and int8_speed")
    english.add_argument("--size", type=int, help="examples of 2,400; default: 600, 400 and all")
    english.add_argument("--model", action="append", default=[], help="instead of the part's own")
    english.add_argument("--against", type=Path, help="another checkout's morphstore executable")
    arguments = parser.parse_args()
    possible = [name for name, part in parts.items() if arguments.tasks or part in _GENERATED]
    for name in set(arguments.parts) - set(possible):
        parser.error(f"{name} needs --tasks" if name in parts else f"{name} is no part")
    if arguments.against and not shutil.which(arguments.against):
        parser.error(f"--against: {arguments.against} is no executable")

    logging.getLogger("morphstore").setLevel(logging.WARNING)
    torch.set_num_threads(machine.cores())
    print(f"{processor()}, {machine.cores()} cores, torch {torch.__version__}")
    with tempfile.TemporaryDirectory() as name:
        tasks, store = arguments.tasks or Path(), arguments.store or Path(name)
        chosen = arguments.size, tuple(arguments.model), arguments.against
        options = Options(tasks, store, arguments.rounds, *chosen)
        for name in arguments.parts or possible:
            print(f"{name}: {parts[name].__doc__}", flush=True)
            parts[name].measure(options)
    if not arguments.parts and (left := [name for name in parts if name not in possible]):
        print(f"With --tasks, it also measures {', '.join(left)}.")


if __name__ == "__main__":
    main()
