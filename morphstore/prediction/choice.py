"""Which of a study's results `predict` is about, and training those that the ledger lacks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

from morphstore.encoders.names import PRETRAINED, RANDOM, STORED, parse_name
from morphstore.errors import InputError, StoreError
from morphstore.learners.conditions import SETTINGS, Condition
from morphstore.learners.entries import key_of
from morphstore.progress import counted
from morphstore.query import best
from morphstore.query.tables import settings_of
from morphstore.run import plan, preflight
from morphstore.run import sweep as execute
from morphstore.store.ledger import Result
from morphstore.store.root import Store
from morphstore.study import recorded
from morphstore.study.grid import Grid
from morphstore.study.loading import flag
from morphstore.study.settings import Study
from morphstore.tasks.read.records import some
from morphstore.tasks.task import Task


@dataclass(frozen=True, eq=False)
class SeedGrid(Grid):
    """A grid with one seed, and without the coalitions of its games."""

    seed: int = 0

    @cached_property
    def conditions(self) -> list[Condition]:
        seeds = range(self.seed, self.seed + 1)
        each = (c for p in self.named for own in self.settings for c in self.seeded(own, p, seeds))
        return list(dict.fromkeys(each))


@dataclass(frozen=True)
class Chosen:
    grid: Grid
    condition: Condition
    result: Result


def check_has_probe(study: Study) -> None:
    """By name, so that no model loads only to be refused. Of several, one must be chosen first."""
    name, *others = study.named_models
    if others:
        return
    if name.kind == STORED:
        raise InputError(
            f"--model: {name.label} only reads stored results, and --export and --input need the "
            "model itself. Give its name or its folder."
        )
    if name.kind not in (PRETRAINED, *RANDOM, "fasttext", "encoder"):
        raise InputError(
            f"--model: {name.label} trains no probe on rows, so there is none to export or apply. "
            "Choose a model, random:, random-layers: or fasttext:, or list its --errors."
        )


def check_single(grids: Sequence[Grid]) -> None:
    points = [(grid, condition) for grid in grids for condition in _with_seed(grid, 0).conditions]
    count = len({(grid.task, grid.label, condition) for grid, condition in points})
    if count == 1:
        return
    values: dict[str, Iterable[object]] = {
        "model": [
            m for grid in grids for m in grid.study.model if parse_name(m).label == grid.label
        ],
        "perturb": [c.perturbation and c.perturbation.name for _, c in points],
        **{name: [settings_of(c)[name] for _, c in points] for name in SETTINGS},
    }
    lines = _task_lines({grid.task for grid in grids}) + _flag_lines(values)
    raise InputError(
        f"--export and --input take one probe, and the study has {counted(count, 'probe')} for "
        "each seed. Choose one of each:\n  " + "\n  ".join(lines)
    )


def needed_work(grids: Sequence[Grid], seed: int, store: Store) -> list[plan.Work]:
    """The probes that decide a `best`, if any, and those of the seed."""
    grids = [best.decide(grid, store) for grid in grids]
    return plan.plan_sweep(best.trials(grids) + [_with_seed(g, seed) for g in grids], store)


def results(grids: Sequence[Grid], seed: int, study: Study, store: Store) -> list[Chosen]:
    grids = [best.decide(grid, store) for grid in grids]
    for _ in range(max(len(grid.undecided) for grid in grids)):
        _train(best.trials(grids, 1), study, store)
        grids = [best.decide(grid, store) for grid in grids]
    _train(seeded := [_with_seed(grid, seed) for grid in grids], study, store)
    chosen: dict[object, Chosen] = {}  # two grids may ask for the same
    for grid in seeded:
        task, learner, held = grid.task, grid.learner, store.ledger.results(grid.task.digest)
        for condition in grid.conditions:
            key = key_of(task, learner, condition)
            if not (result := held.of(learner.required_backend(condition.head)).get(key)):
                raise StoreError(f"Results of {task.name} left the store. Run this again.")
            chosen.setdefault((task, grid.label, condition, key), Chosen(grid, condition, result))
    return list(chosen.values())


def _with_seed(grid: Grid, seed: int) -> SeedGrid:
    return SeedGrid(**{field.name: getattr(grid, field.name) for field in fields(Grid)}, seed=seed)


def _train(grids: Sequence[Grid], study: Study, store: Store) -> None:
    work = plan.plan_sweep(grids, store)
    if any(each.probes for each in work):
        preflight.announce(work, training=True)
        preflight.check_feasible(work, study, store, training=True)
        recorded.note(grids, store)
        with execute.executing(study, store) as execution:
            execution.run(work, training=True)


def _task_lines(tasks: set[Task]) -> list[str]:
    if len(tasks) == 1:
        return []
    filters: dict[str, Iterable[object]] = {
        name: sorted(getattr(task, name) or "unknown" for task in tasks)
        for name in ("language", "pos", "feature")
    }
    return [f"a task, by its path: {some(task.name for task in tasks)}", *_flag_lines(filters)]


def _flag_lines(values: dict[str, Iterable[object]]) -> list[str]:
    lines = []
    for name, given in values.items():
        distinct = list(dict.fromkeys(str(value) for value in given if value is not None))
        if len(distinct) > 1:
            lines.append(f"{flag(name)}: {', '.join(distinct)}")
    return lines
