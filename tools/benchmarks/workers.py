"""A cold sweep of generated tasks as a whole process, with one one-thread worker and with two."""

import tempfile
from pathlib import Path

import workload

from benchmarks.timing import Options, show, sweep


def measure(options: Options) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        task, model = workload.write_task_and_model(folder)
        flags = {"model": model, "perturb": "none,targ,l1,r1", "threads": 1}
        one, two = (sweep(task, **flags, workers=n, store=folder / str(n)).seconds for n in (1, 2))
        show("two workers", f"{two:.1f} s", f"{one / two:.2f} times as fast as one")
