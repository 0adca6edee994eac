"""Times the commands that read, as whole processes, on a ledger of the paper's size.

That is 247 generated tasks of 2,400 examples, 2 models and 512 coalitions. Generating it takes a
few minutes and 200 MB; --folder keeps it for the next run.

With --sentences, it instead takes the time and the peak memory of `report` on one task with that
many test sentences: 2 models, 10 seeds, the paper's perturbations and the game of sides.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import ledgers
import numpy as np

from morphstore.learners.conditions import Condition
from morphstore.study.grid import Grid
from morphstore.tasks.metadata import FAMILIES

_TASKS = 247
_KINDS = [
    f"{feature}_{pos}"
    for pos, feature in product(("adj", "noun", "propn", "verb"), ("case", "gender", "number"))
] + ["tense_adj", "tense_verb"]
_WORTH = np.array([0.01, 0.01, 0.03, 0.1, 0.35, 0.06, 0.02, 0.01, 0.01])


def accuracy(grid: Grid, condition: Condition) -> float:
    """Each kept position adds its worth, which each task varies."""
    assert condition.perturbation is not None
    tilt = np.resize(list(grid.task.digest.encode()), len(_WORTH)) % 8 + 1
    kept = [condition.perturbation.keeps(offset) for offset in range(-4, 5)]
    total = 0.6 + 0.02 * (grid.label == "large") - 0.05 * bool(condition.perturbation.order)
    return 0.3 + total * float(np.average(kept, weights=_WORTH * tilt))


def study_in(folder: Path, sentences: int | None) -> list[str]:
    """The flags of the study, which is generated unless the folder has it."""
    flags = {
        "model": f"base={folder / 'base'},large={folder / 'large'}",
        "store": str(folder / "store.zarr"),
        "shapley": "sides" if sentences else "positions",
        "perturb": "paper",
        **({"seeds": "10"} if sentences else {}),
    }
    if not (folder / "store.zarr").exists():
        languages = " ".join(FAMILIES.values()).split()
        every = [Path(kind, language) for kind in _KINDS for language in languages]
        for index in np.random.default_rng(0).permutation(len(every))[: 1 if sentences else _TASKS]:
            ledgers.write_task(folder / "tasks" / every[index], (2000, 200, sentences or 200))
        for name in ("base", "large"):
            ledgers.write_model(folder / name)
        ledgers.fill(folder / "tasks", accuracy, **flags)
    return [f"--{name}={value}" for name, value in flags.items()]


def measure(words: list[str]) -> tuple[float, int]:
    """Seconds, and peak resident bytes. Bytecode is cached, as an installed package has it."""
    start, env = time.perf_counter(), os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-m", "morphstore", *words]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=env)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--sentences", type=int)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = (arguments.folder or Path(name)).absolute()
        with ProcessPoolExecutor(1) as pool:  # a command's peak starts from that of its parent
            flags = pool.submit(study_in, folder, arguments.sentences).result()
        tasks, report = folder / "tasks", folder / "report"
        store = [flag for flag in flags if flag.startswith("--store=")]
        commands = {
            "results": ["results"],
            "shapley, one task": ["shapley", str(min(tasks.glob("*/*")))],
            "shapley": ["shapley", str(tasks)],
            "compare": ["compare", str(tasks), "--against=base"],
            "report": ["report", str(tasks), f"--out={report}"],
        }
        print("| Command | Median seconds | Each round | Peak memory |\n|---|---|---|---|")
        for title in ["report"] if arguments.sentences else commands:
            words = [*commands[title], *(store if title == "results" else flags)]
            rounds = [measure(words) for _ in range(arguments.rounds)]
            times, peaks = zip(*rounds, strict=True)
            each = ", ".join(f"{one:.2f}" for one in times)
            cells = f"{statistics.median(times):.2f} | {each} | {max(peaks) / 1e6:,.0f} MB"
            print(f"| {title} | {cells} |", flush=True)
        print(f"The page has {(report / 'index.html').stat().st_size / 1e6:.1f} MB.")


if __name__ == "__main__":
    main()
