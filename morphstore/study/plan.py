"""Planning: subtract what the store holds from a grid, and cut the rest into units."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from rich.filesize import decimal

from morphstore import machine
from morphstore.errors import StoreError
from morphstore.learners.learner import Condition, Learner
from morphstore.probes.backends import Choice
from morphstore.progress import counted, log
from morphstore.store.root import Store
from morphstore.store.rows import Indices
from morphstore.study.grid import Grid
from morphstore.study.loading import command
from morphstore.study.rowset import RowSet
from morphstore.study.settings import Study
from morphstore.study.units import Unit, by_view, needs_of
from morphstore.tasks.keys import View
from morphstore.tasks.task import Task

# About ten of mBERT's views for each thread or block, so that few of them idle at the end of a unit
# even when each view has one probe.
_UNIT_BYTES_PER_WORKER = 512 << 20


@dataclass(frozen=True)
class Work:
    """What one task and model still need, over all the grids that have them."""

    task: Task
    label: str
    learner: Learner
    conditions: tuple[Condition, ...]  # one for each result that is asked for
    units: tuple[Unit, ...] = ()
    views: int = 0
    rows: int = 0  # distinct ones that the units read
    encode: int = 0
    disk: int = 0
    memory: Mapping[Choice, int] = field(default_factory=dict)  # of each backend's largest unit

    @property
    def probes(self) -> int:
        return sum(len(unit.conditions) for unit in self.units)


def plan_sweep(grids: Sequence[Grid], store: Store) -> list[Work]:
    plan = []
    claimed: set[str] = set()  # two folders may hold one task, and two names one model
    for group in _grouped(grids):
        asked = _asked(group)
        claimed.update(grid.keys[condition] for grid in group for condition in grid.stored(store))
        pending = [condition for key, condition in asked.items() if key not in claimed]
        claimed.update(asked)
        stream = group[0].study.extract == "stream"
        plan.append(_with_units(_work(group), pending, store, stream))
    return plan


def plan_extraction(grids: Sequence[Grid], store: Store) -> list[Work]:
    """Every row of the study, whether or not its results are in the ledger."""
    return [_with_rows(_work(group), store) for group in _grouped(grids)]


def announce(plan: Sequence[Work], training: bool) -> None:
    tasks, models = ({work.task.name for work in plan}, {work.label for work in plan})
    disk = sum(work.disk for work in plan)
    text = (
        f"Plan: {counted(len(tasks), 'task')}, {counted(len(models), 'model')}; "
        f"{counted(sum(work.encode for work in plan), 'row')} to encode"
        + (f" ({decimal(disk)} on disk)" if disk else "")
    )
    if training:
        total = sum(len(work.conditions) for work in plan)
        text += f"; {sum(work.probes for work in plan):,} of {counted(total, 'probe')} to train"
    log.info(f"{text}.")
    for notice in filter(None, dict.fromkeys(c.notice for work in plan for c in work.memory)):
        log.warning(notice)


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
        for (backend, _), memory in work.memory.items():
            if memory > (free := backend.free_memory()):
                raise StoreError(
                    f"One view of {work.task.name} takes {decimal(memory)} of memory, and the "
                    f"{backend.name} backend has {decimal(free)} free. Choose one layer with "
                    "--layers, a smaller --train-size, or another --backend."
                )


def _grouped(grids: Sequence[Grid]) -> list[list[Grid]]:
    """The grids of each task and model. A model's come together, so that it is loaded once."""
    groups: dict[str, dict[Task, list[Grid]]] = {}
    for grid in grids:
        groups.setdefault(grid.label, {}).setdefault(grid.task, []).append(grid)
    return [group for by_task in groups.values() for group in by_task.values()]


def _asked(group: Sequence[Grid]) -> dict[str, Condition]:
    return {key: grid.actual(condition) for grid in group for condition, key in grid.keys.items()}


def _work(group: Sequence[Grid]) -> Work:
    return Work(group[0].task, group[0].label, group[0].learner, tuple(_asked(group).values()))


def _with_rows(work: Work, store: Store) -> Work:
    if work.learner.model is None:
        return work
    encoder = work.learner.model.encoder
    sizes, layers = needs_of(work.learner, work.conditions)
    rowset = RowSet.of(work.task, encoder, sizes)
    encode = len(rowset.lookup(store, layers).missing)
    disk = encode * encoder.row_bytes()
    return replace(work, views=len(sizes), rows=len(rowset.keys), encode=encode, disk=disk)


def _with_units(work: Work, pending: Sequence[Condition], store: Store, stream: bool) -> Work:
    task, learner = work.task, work.learner
    if not pending:
        return work
    if learner.model is None:
        return replace(work, units=(Unit(task, learner, tuple(pending)),))

    encoder = learner.model.encoder
    sizes, layers = needs_of(learner, pending)
    rowset = RowSet.of(task, encoder, sizes)
    missing = rowset.lookup(store, layers).found < 0
    row_bytes = encoder.row_bytes(len(layers))

    choices = {head: learner.choice(task, head) for head in dict.fromkeys(c.head for c in pending)}
    units: list[Unit] = []
    memory: dict[Choice, int] = {}
    streamed = 0  # a streamed row lives only as long as its unit, and the next encodes it again
    for choice in filter(None, dict.fromkeys(choices.values())):
        backend = choice.backend
        # A quarter leaves room for the next unit, the model and the kernel's own memory.
        budget = min(_UNIT_BYTES_PER_WORKER * backend.workers, backend.free_memory() // 4)
        conditions = by_view(learner, (c for c in pending if choices[c.head] == choice))
        for views, rows in _pack(rowset, conditions, budget // row_bytes):
            units.append(Unit(task, learner, tuple(c for v in views for c in conditions[v])))
            memory[choice] = max(memory.get(choice, 0), len(rows) * row_bytes)
            streamed += int(missing[rows].sum())
    encode = streamed if stream else int(missing.sum())
    return replace(
        work,
        units=tuple(units),
        views=len(sizes),
        rows=len(rowset.keys),
        encode=encode,
        disk=0 if stream else encode * encoder.row_bytes(),
        memory=memory,
    )


def _pack(
    rowset: RowSet, wanted: Iterable[View], limit: int
) -> Iterator[tuple[list[View], Indices]]:
    """Runs of views with at most `limit` distinct rows, and those rows. A view is never cut."""
    views: list[View] = []
    held = np.zeros(len(rowset.keys), bool)
    count = 0
    for view in wanted:
        examples = rowset.rows[view]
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
