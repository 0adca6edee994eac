"""Finding many tasks' results in the ledger, a task at a time."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np

from morphstore import hashing, machine
from morphstore.learners.learner import Condition, Learner
from morphstore.query import pooling
from morphstore.store.ledger import Results
from morphstore.store.root import Store
from morphstore.store.rows import Indices
from morphstore.study.coalitions import Seeds
from morphstore.study.grid import Grid
from morphstore.tasks.task import Task

T = TypeVar("T")


class Found(NamedTuple):
    """Where the probes of some perturbations are in a task's results."""

    places: Indices  # seed by seed, for one perturbation after another; -1 if it is lacking
    counts: Indices  # of each perturbation's probes


class Finder:
    """A study's tasks mostly have the same conditions, so their keys are written out only once."""

    def __init__(self) -> None:
        self._known: dict[object, tuple[Learner, list[hashing.Template], Indices]] = {}

    def find(self, grid: Grid, setting: Condition, seeds: Seeds, results: Results) -> Found:
        learner, task = grid.learner, grid.task
        name = (id(learner), grid.actual(setting), seeds)
        if name not in self._known:
            views = [grid.seeded(setting, p, count) for p, count in seeds.counts.items()]
            identities = (learner.identity(grid.actual(c)) for view in views for c in view)
            templates = [hashing.template(identity, "task") for identity in identities]
            # Holding the learner keeps its id from being reused.
            self._known[name] = learner, templates, np.array([len(view) for view in views])
        _, templates, counts = self._known[name]
        keys = hashing.digests(templates, task.digest)
        return Found(results.places(keys, learner.required_backend(task, setting.head)), counts)


def read_each(
    grids: Sequence[Grid], store: Store, read: Callable[[Grid, Results], T], threads: int | None
) -> list[T]:
    """Call `read` for each grid, with its `best` pooling decided if the ledger can decide it."""
    by_task: dict[Task, list[int]] = defaultdict(list)
    for number, grid in enumerate(grids):
        by_task[grid.task].append(number)

    def read_task(task: Task) -> dict[int, T]:
        results = store.ledger.results(task.digest)
        return {n: read(pooling.decide_from(grids[n], results), results) for n in by_task[task]}

    with ThreadPoolExecutor(threads or machine.cores()) as pool:
        done = {n: value for part in pool.map(read_task, by_task) for n, value in part.items()}
    return [done[number] for number in range(len(grids))]
