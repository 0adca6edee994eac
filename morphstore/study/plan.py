"""Planning: subtract what the store holds from a grid, and cut the rest into units."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from rich.filesize import decimal

from morphstore import machine
from morphstore.errors import StoreError
from morphstore.learners.learner import Condition
from morphstore.probes.backends import Choice
from morphstore.progress import counted
from morphstore.store.root import Store
from morphstore.store.rows import Indices
from morphstore.study.grid import Grid
from morphstore.study.loading import command
from morphstore.study.rowset import RowSet
from morphstore.study.settings import Study
from morphstore.study.units import Unit, by_view, needs_of
from morphstore.tasks.keys import View

# About ten of mBERT's views for each thread or block, so that few of them idle at the end of a unit
# even when each view has one probe.
_UNIT_BYTES_PER_WORKER = 512 << 20


@dataclass(frozen=True)
class Work:
    """What one grid still needs."""

    grid: Grid
    units: tuple[Unit, ...] = ()
    views: int = 0
    rows: int = 0  # distinct ones that the units read
    encode: int = 0
    disk: int = 0
    memory: int = 0  # of the largest unit
    choice: Choice | None = None

    @property
    def probes(self) -> int:
        return sum(len(unit.conditions) for unit in self.units)


def plan_sweep(grids: Sequence[Grid], store: Store) -> list[Work]:
    plan = []
    claimed: set[str] = set()  # two folders may hold one task, and two names one model
    for grid in grids:
        stored = grid.stored(store)
        keyed = {grid.key(condition): condition for condition in grid.conditions}
        pending = [c for key, c in keyed.items() if key not in stored and key not in claimed]
        claimed.update(keyed)
        plan.append(_sweep_work(grid, pending, store))
    return plan


def plan_extraction(grids: Sequence[Grid], store: Store) -> list[Work]:
    """Every row of the study, whether or not its results are in the ledger."""
    return [_extraction_work(grid, store) for grid in grids]


def describe(plan: Sequence[Work], training: bool) -> str:
    tasks, models = ({work.grid.task.name for work in plan}, {work.grid.label for work in plan})
    disk = sum(work.disk for work in plan)
    text = (
        f"Plan: {counted(len(tasks), 'task')}, {counted(len(models), 'model')}; "
        f"{counted(sum(work.encode for work in plan), 'row')} to encode"
        + (f" ({decimal(disk)} on disk)" if disk else "")
    )
    if training:
        total = sum(len(work.grid.conditions) for work in plan)
        text += f"; {sum(work.probes for work in plan):,} of {counted(total, 'probe')} to train"
    return f"{text}."


def check_feasible(plan: Sequence[Work], study: Study, training: bool) -> None:
    encode, disk = sum(work.encode for work in plan), sum(work.disk for work in plan)
    if training and encode and study.extract == "never":
        raise StoreError(
            f"--extract is never, and the store lacks {counted(encode, 'row')}. "
            f"Encode them with:\n  {command('extract', study)}"
        )
    if disk > (free := machine.free_disk(study.store)):
        raise StoreError(
            f"The rows need {decimal(disk)}, and the disk that holds {study.store} has "
            f"{decimal(free)} free. Choose another --store, or sweep with --extract stream, "
            "which stores only results."
        )
    for work in plan:
        if work.choice and work.memory > (free := work.choice.backend.free_memory()):
            raise StoreError(
                f"One view of {work.grid.task.name} takes {decimal(work.memory)} of memory, and "
                f"the {work.choice.backend.name} backend has {decimal(free)} free. "
                "Choose one layer with --layers, a smaller --train-size, or another --backend."
            )


def _extraction_work(grid: Grid, store: Store) -> Work:
    if grid.learner.model is None:
        return Work(grid)
    encoder = grid.learner.model.encoder
    sizes, layers = needs_of(grid.learner, grid.conditions)
    rowset = RowSet.of(grid.task, encoder, sizes)
    encode = len(rowset.lookup(store, layers).missing)
    return Work(grid, (), len(sizes), len(rowset.keys), encode, encode * encoder.row_bytes())


def _sweep_work(grid: Grid, pending: Sequence[Condition], store: Store) -> Work:
    learner = grid.learner
    if not pending:
        return Work(grid)
    choice = learner.choice(grid.task)
    if learner.model is None or choice is None:
        return Work(grid, (Unit(grid.task, learner, tuple(pending)),))

    encoder = learner.model.encoder
    sizes, layers = needs_of(learner, pending)
    rowset = RowSet.of(grid.task, encoder, sizes)
    missing = rowset.lookup(store, layers).found < 0

    # A quarter leaves room for the next unit, the model and the kernel's own memory.
    budget = min(_UNIT_BYTES_PER_WORKER * choice.backend.workers, choice.backend.free_memory() // 4)
    row_bytes = encoder.row_bytes(len(layers))
    groups = list(_pack(rowset, budget // row_bytes))
    conditions = by_view(learner, pending)
    units = [tuple(c for view in views for c in conditions[view]) for views, _ in groups]
    # A streamed row lives only as long as its unit, and the next that needs it encodes it again.
    stream = grid.study.extract == "stream"
    encode = int(sum(missing[rows].sum() for _, rows in groups) if stream else missing.sum())
    return Work(
        grid,
        units=tuple(Unit(grid.task, learner, unit) for unit in units),
        views=len(sizes),
        rows=len(rowset.keys),
        encode=encode,
        disk=0 if stream else encode * encoder.row_bytes(),
        memory=max(len(rows) for _, rows in groups) * row_bytes,
        choice=choice,
    )


def _pack(rowset: RowSet, limit: int) -> Iterator[tuple[list[View], Indices]]:
    """Runs of views with at most `limit` distinct rows, and those rows. A view is never cut."""
    views: list[View] = []
    held = np.zeros(len(rowset.keys), bool)
    count = 0
    for view, examples in rowset.rows.items():
        rows = np.unique(examples[examples >= 0])
        new = int((~held[rows]).sum())
        if views and count + new > limit:
            yield views, np.flatnonzero(held)
            views, count, new = [], 0, len(rows)
            held[:] = False
        views.append(view)
        held[rows] = True
        count += new
    yield views, np.flatnonzero(held)
