"""The points that an analysis reads: conditions without their seeds, named alike in every task."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow.compute as pc

from morphstore.learners.fasttext import FastTextLearner
from morphstore.learners.learner import Condition
from morphstore.probes.spec import HEADS, ProbeSpec
from morphstore.store.ledger import Results
from morphstore.study.grid import Grid
from morphstore.tasks.task import Task
from morphstore.views import perturbations

WHOLE = "all"  # the size of a train split that is not cut

_POOLINGS = ("best", "last", "first", "mean", "")
_USUAL = {
    "head": ProbeSpec.head,
    "dropout": str(ProbeSpec.dropout),
    "lr": str(ProbeSpec.lr),
    "max_epochs": str(ProbeSpec.max_epochs),
    "optimizer": "adamw",
}


class Point(NamedTuple):
    """Each setting as text, which is empty where it does not apply to the model."""

    perturbation: str
    pooling: str
    layers: str
    head: str
    size: str  # as asked for, since a small task has fewer examples than that
    dropout: str
    lr: str
    batch_size: str
    max_epochs: str
    optimizer: str
    encoder_lr: str


def changed(grid: Grid, **fields: Any) -> Grid:
    return replace(grid, study=grid.study.model_copy(update=fields))


def by_size(grid: Grid) -> list[Grid]:
    return [changed(grid, train_size=(size,)) for size in grid.study.train_size] or [grid]


def point_of(grid: Grid, setting: Condition, perturbation: str) -> Point:
    """In a grid with one size."""
    values = vars(setting) | {
        "size": next(iter(grid.study.train_size), WHOLE) if setting.train_size else None,
        "perturbation": perturbation,
    }
    return Point(*("" if values[name] is None else str(values[name]) for name in Point._fields))


def points_of(grid: Grid) -> Iterator[tuple[Point, Condition]]:
    """With the setting of each. The majority baseline and Stanza are never perturbed."""
    for setting in grid.settings:
        for name in grid.study.perturb if setting.head else ("none",):
            yield point_of(grid, setting, name), setting


def reference_points(grids: Sequence[Grid]) -> dict[tuple[Task, str], Point]:
    """For each task and model, the point that is nearest to the first paper's protocol."""
    best: dict[tuple[Task, str], Point] = {}
    for grid in (sized for whole in grids for sized in by_size(whole)):
        known = [best[pair]] if (pair := (grid.task, grid.label)) in best else []
        best[pair] = min([*known, *(point for point, _ in points_of(grid))], key=remoteness)
    return best


def remoteness(point: Point) -> tuple[float, ...]:
    depth = int(point.layers) if point.layers.isdecimal() else 0
    return (
        point.perturbation != "none",
        point.layers != "mix",
        point.layers != "concat",
        -depth,
        sum(getattr(point, name) not in ("", usual) for name, usual in _USUAL.items()),
        -float("inf" if point.size in ("", WHOLE) else point.size),
        _POOLINGS.index(point.pooling),
    )


def neighbours(grid: Grid) -> list[Grid]:
    """Grids that differ from this one in one setting, whose results another sweep may have left."""
    plain = changed(grid, perturb=("none",))
    # Without context, every other perturbation has the unperturbed results, and was never run.
    others = ("targ",) if is_context_free(grid) else (*perturbations.PAPER, "shuffle")
    return [
        changed(grid, perturb=others),
        changed(plain, layers=("mix", "each", "concat")),
        changed(plain, head=tuple(HEADS)),
        changed(plain, pooling=("first", "last", "mean")),
    ]


def resized(grid: Grid, results: Results) -> list[Grid]:
    """Unperturbed and with no game, at each size that the task has any result for."""
    stated = pc.extract_regex(results.table["settings"], r'"train_size":(?P<size>[0-9]+)')
    sizes = {int(size) for size in pc.struct_field(stated, 0).unique().to_pylist() if size}
    cuts = [(size,) for size in sorted(sizes) if 0 < size < len(grid.task.train)]
    return [changed(grid, perturb=("none",), shapley=(), train_size=cut) for cut in [(), *cuts]]


def is_context_free(grid: Grid) -> bool:
    return isinstance(grid.learner, FastTextLearner)
