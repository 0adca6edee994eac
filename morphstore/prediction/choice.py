"""Which of a study's results `predict` is about, and training those that the ledger lacks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from morphstore.encoders.names import PRETRAINED, RANDOM, parse_name
from morphstore.errors import InputError, StoreError
from morphstore.learners.learner import Condition
from morphstore.progress import counted
from morphstore.query import pooling
from morphstore.run import plan, preflight
from morphstore.run import sweep as execute
from morphstore.store.ledger import Result
from morphstore.store.root import Store
from morphstore.study.grid import LISTS, Grid
from morphstore.study.loading import flag
from morphstore.study.settings import Study
from morphstore.tasks.read.records import some
from morphstore.tasks.task import Task
from morphstore.views import perturbations


@dataclass(frozen=True)
class SeedGrid(Grid):
    """A grid with one seed, and without the coalitions of its games."""

    seed: int = 0

    @cached_property
    def conditions(self) -> list[Condition]:
        return self._resolved(
            replace(setting, perturbation=perturbations.parse(name), seed=self.seed)
            for name in self.study.perturb
            for setting in self.settings
        )


@dataclass(frozen=True)
class Chosen:
    grid: Grid
    condition: Condition
    result: Result


def check_has_probe(study: Study) -> None:
    """By name, so that no model loads only to be refused. Of several, one must be chosen first."""
    name, *others = study.named_models
    if not others and name.kind not in (PRETRAINED, *RANDOM, "fasttext", "encoder"):
        raise InputError(
            f"--model: {name.label} trains no probe on rows, so there is none to export or apply. "
            "Choose a model, random:, random-layers: or fasttext:, or list its --errors."
        )


def check_single(grids: Sequence[Grid]) -> None:
    points = [(grid, condition) for grid in grids for condition in _with_seed(grid, 0).conditions]
    count = len({(grid.task, grid.label, condition) for grid, condition in points})
    if count == 1:
        return
    labels = {grid.label for grid in grids}
    values: dict[str, Iterable[object]] = {
        "model": [m for grid in grids for m in grid.study.model if parse_name(m).label in labels],
        "perturb": [c.perturbation and c.perturbation.name for _, c in points],
        **{name: [getattr(c, name) for _, c in points] for name in LISTS},
    }
    lines = _task_lines({grid.task for grid in grids}) + _flag_lines(values)
    raise InputError(
        f"--export and --input take one probe, and the study has {counted(count, 'probe')} for "
        "each seed. Choose one of each:\n  " + "\n  ".join(lines)
    )


def needed_work(grids: Sequence[Grid], seed: int, store: Store) -> list[plan.Work]:
    """The probes that decide a `best` pooling, if any, and those of the seed."""
    grids = [pooling.decide(grid, store) for grid in grids]
    return plan.plan_sweep(pooling.trials(grids) + [_with_seed(g, seed) for g in grids], store)


def results(grids: Sequence[Grid], seed: int, study: Study, store: Store) -> list[Chosen]:
    grids = [pooling.decide(grid, store) for grid in grids]
    _train(pooling.trials(grids), study, store)
    seeded = [_with_seed(pooling.decide(grid, store), seed) for grid in grids]
    _train(seeded, study, store)
    chosen: dict[object, Chosen] = {}  # two grids may ask for the same
    for grid in seeded:
        stored = grid.stored(store)
        for condition, key in grid.keys.items():
            if condition not in stored or pooling.undecided(grid):
                raise StoreError(f"Results of {grid.task.name} left the store. Run this again.")
            one = Chosen(grid, condition, stored[condition])
            chosen.setdefault((grid.task, grid.label, condition, key), one)
    return list(chosen.values())


def _with_seed(grid: Grid, seed: int) -> SeedGrid:
    return SeedGrid(grid.study, grid.task, grid.label, grid.learner, grid.best, grid.peers, seed)


def _train(grids: Sequence[Grid], study: Study, store: Store) -> None:
    work = plan.plan_sweep(grids, store)
    if any(each.probes for each in work):
        preflight.announce(work, training=True)
        preflight.check_feasible(work, study, store, training=True)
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
