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
        for title, executor in (("processes", {}), ("Dask", {"scheduler": "local"})):
            one, two = (
                sweep(task, **flags, **executor, workers=n, store=folder / f"{title}{n}").seconds
                for n in (1, 2)
            )
            show(f"two workers, {title}", f"{two:.1f} s", f"{one / two:.2f} times as fast as one")
