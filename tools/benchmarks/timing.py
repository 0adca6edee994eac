"""What the parts share: their options, and timing functions and whole processes."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from morphstore.study.loading import flag

MBERT = "google-bert/bert-base-multilingual-cased"
DISTIL = "distilbert/distilbert-base-multilingual-cased"

# A child's peak memory starts at its parent's, so a small process comes between.
_WATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Options:
    tasks: Path
    store: Path
    rounds: int
    size: int | None = None
    models: tuple[str, ...] = ()
    against: Path | None = None

    @property
    def english(self) -> Path:
        return self.tasks / "number_noun" / "English"

    @property
    def german(self) -> Path:
        return self.tasks / "case_noun" / "German"


class Process(NamedTuple):
    seconds: float
    memory: int  # its peak, in bytes


def seconds(function: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def in_turns(sides: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Each side's median. They take turns, so that a slow spell of the machine hits them all."""
    results = [[side() for side in sides.values()] for _ in range(rounds)]
    return dict(zip(sides, map(median, zip(*results, strict=True)), strict=True))


def sweep(tasks: Path, **flags: Any) -> Process:
    return process("sweep", tasks, None, **flags)


def process(verb: str, tasks: Path, program: Path | None, **flags: Any) -> Process:
    """On the CPU, by this morphstore or by another's executable."""
    command = [str(program)] if program else [sys.executable, "-m", "morphstore"]
    command += [verb, str(tasks), "--device=cpu"]
    command += [flag(name) + ("" if own is True else f"={own}") for name, own in flags.items()]
    done = subprocess.run([sys.executable, "-c", _WATCH, *command], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    taken, peak = done.stdout.split()
    return Process(float(taken), int(peak) * (1 if sys.platform == "darwin" else 1024))


def disk(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def evict(folder: Path) -> bool:
    """Drop a folder's files from the page cache, where the system allows it."""
    if not hasattr(os, "posix_fadvise"):
        return False
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.fsync(file.fileno())  # pages that are still to be written would stay
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return True


def show(name: str, figure: str, note: str = "") -> None:
    print(f"  {name:28}{figure:>16}  {note}".rstrip(), flush=True)
