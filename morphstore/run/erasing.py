"""Fitting the erasers that a plan's judgements need, to the rows that probes read."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from morphstore import progress
from morphstore.behaviour import erasers
from morphstore.learners.interventions import Intervention, TaskEraser
from morphstore.learners.judge import JudgeLearner
from morphstore.learners.learner import Learner
from morphstore.learners.probe import ProbeLearner
from morphstore.run.plan import Work, plan_extraction
from morphstore.run.rows.reader import Reader
from morphstore.store.root import Store
from morphstore.study.grid import Grid
from morphstore.tasks.task import Task

# For each judge, the grid of the rows that each of its erasers is fitted to.
Fits = dict[Learner, dict[Intervention, Grid]]


def fits_of(grids: Iterable[Grid], plan: Sequence[Work] | None = None) -> Fits:
    """With a plan, only those of its pending judgements, so that a second run reads no rows."""
    pending = ((work.learner, c.intervention) for work in plan or () for c in work.pending)
    wanted = {(judge, own.fit) for judge, own in pending if own}
    fits: Fits = defaultdict(dict)
    readers: dict[Learner, Learner] = {}
    for grid in grids:
        for own, task in grid.erasures.items():
            if (model := grid.learner.origin) and (
                plan is None or (grid.learner, own.fit) in wanted
            ):
                reader = readers.setdefault(grid.learner, ProbeLearner(model=model))
                fits[grid.learner][own.fit] = rows_grid(grid, task, reader, own.layer, own.pooling)
    return fits


def plan_rows(fits: Fits, store: Store) -> list[Work]:
    return [work for own in fits.values() for work in plan_extraction([*own.values()], store)]


def rows_grid(grid: Grid, task: Task, reader: Learner, layer: int, pooling: str) -> Grid:
    """Of the unperturbed rows of a whole task, whatever else the grid's study asks for."""
    plain = Grid(grid.study.defaults(), task, grid.name, reader)
    return plain.changed(layers=(layer,), pooling=(pooling,), seeds=1)


def equipped(plan: Sequence[Work], fits: Fits, store: Store) -> list[Work]:
    """Its judges carry their erasers, and so a worker needs no rows."""
    every = [(judge, own, grid) for judge, each in fits.items() for own, grid in each.items()]
    found: dict[Learner, dict[Intervention, tuple[erasers.Eraser, erasers.Eraser]]] = {}
    for judge, own, grid in progress.tracked("Fitting erasers", every):
        found.setdefault(judge, {})[own] = _fitted(grid, store)
    judges: dict[Learner, Learner] = {
        judge: replace(judge, erasers=own)
        for judge, own in found.items()
        if isinstance(judge, JudgeLearner)
    }
    return [
        replace(work, learner=new, units=tuple(replace(unit, learner=new) for unit in work.units))
        if (new := judges.get(work.learner))
        else work
        for work in plan
    ]


def eraser_of(grid: Grid, store: Store) -> TaskEraser:
    """From a `rows_grid`."""
    (eraser, control), model = _fitted(grid, store), grid.learner.model
    (layer,), (pooling,) = grid.values("layers"), grid.values("pooling")
    assert model is not None
    return TaskEraser(
        **vars(eraser), control=control, task=grid.task, origin=model, layer=layer, pooling=pooling
    )


def _fitted(grid: Grid, store: Store) -> tuple[erasers.Eraser, erasers.Eraser]:
    from morphstore.run.rows.array import Selection  # xarray would slow the start of a sweep

    task, size = grid.task, len(grid.task.train)
    selection = Selection.of(Work(task, grid.label, grid.learner, tuple(grid.conditions)))
    rows = np.empty((size, 1, selection.model.encoder.dim), np.float32)
    reader = Reader(selection.model, store, None)
    selection.fill(rows, selection.rows[:size], selection.layers, reader)
    return erasers.fit(rows[:, 0], task.targets[:size])
