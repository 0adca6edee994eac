"""Filtering a task's ledger. A series is the results of one learner with the same settings."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from morphstore.learners.conditions import SETTINGS, Condition
from morphstore.learners.entries import VARYING, cells_of, condition_of, entry_of, name_of
from morphstore.metrics import Metric, Outcomes
from morphstore.probes import small
from morphstore.store.ledger import Entry, Results, table_of
from morphstore.store.rows import Indices
from morphstore.study.grid import Grid, Point
from morphstore.views.perturbations import Perturbation

Runs = dict[int | None, int]  # by seed, the places of a condition's results
_Conditions = dict[tuple[str | None, str | None], Runs]  # by perturbation and control
Cells = Mapping[str, Any]

NONE = Perturbation()


@dataclass(frozen=True, eq=False)
class Held:
    """What the ledger has of one task."""

    results: Results

    @cached_property
    def learners(self) -> dict[str, list[tuple[Cells, Indices]]]:
        """The series of each, the oldest first."""
        found = defaultdict(list)
        for cells, places in self.results.groups(VARYING):
            found[cells["learner"]].append((cells, places))
        return dict(found)


@dataclass(frozen=True, eq=False)
class Series:
    """One that the ledger lacks has no places."""

    grid: Grid
    point: Point  # what it answers
    setting: Condition  # the same, with what the point leaves open
    held: Held
    places: Indices = field(default_factory=lambda: np.zeros(0, np.intp))
    # For the settings that its head ignores, values under which it pairs with another head.
    borrowed: Mapping[str, Any] = field(default_factory=dict)

    @property
    def results(self) -> Results:
        return self.held.results

    @property
    def is_held(self) -> bool:
        return len(self.places) > 0

    @property
    def is_undecided(self) -> bool:
        return any(name in self.grid.undecided for name in self.setting.best)

    @cached_property
    def conditions(self) -> _Conditions:
        return self._conditions(self.places)

    @cached_property
    def named(self) -> _Conditions:
        """Without those that mostly only a game has, which are hundreds."""
        names = self.results.column("perturbation")[self.places].tolist()
        return self._conditions(self.places[[not is_coalition(name) for name in names]])

    def _conditions(self, places: Indices) -> _Conditions:
        """Of the results of several backends, the oldest counts."""
        found: _Conditions = defaultdict(dict)
        seeds = self.results.column("seed")[places]
        if seeds.dtype == object:  # some have none
            seeds = np.array([seed or 0 for seed in seeds])
        places = places[np.argsort(seeds, kind="stable")]
        cells = (self.results.column(name)[places].tolist() for name in VARYING)
        for perturbation, seed, control, place in zip(*cells, places.tolist(), strict=True):
            found[perturbation, control].setdefault(seed, place)
        return dict(found)

    def runs(
        self, perturbation: Perturbation | str | None, seeds: int | None, control: str | None = None
    ) -> Runs:
        """Those of the first seeds, or of all. Text names a perturbation as the ledger does."""
        learner = self.grid.learner
        if isinstance(perturbation, Perturbation):
            perturbation = learner.seen(perturbation).name if learner.mask else None
        held = self.conditions if is_coalition(perturbation) else self.named
        runs = held.get((perturbation, control), {})
        if seeds is None or None in runs:
            return runs
        return {seed: runs[seed] for seed in range(seeds) if seed in runs}

    def count(self, control: str | None = None) -> int:
        """How many probes the study asks of a condition."""
        setting = replace(self.setting, control=control) if control else self.setting
        return len(self.grid.study.seed_range) if self.grid.learner.has_seeds(setting) else 1

    def runs_of(self, perturbations: Iterable[Perturbation]) -> list[Runs]:
        """All the `runs` of each, for the hundreds that a game has."""
        learner, held = self.grid.learner, self.conditions
        seen = perturbations if learner.sees_context else map(learner.seen, perturbations)
        return [held.get((own.name if learner.mask else None, None), {}) for own in seen]

    @property
    def metric(self) -> Metric:
        return self.grid.learner.metric(self.grid.task)

    def predictions(self, runs: Runs) -> Outcomes:
        stored = self.results.predictions(list(runs.values()))
        return self.grid.learner.answers(self.grid.task, self.setting, stored)


class Found(NamedTuple):
    grid: Grid
    series: list[Series]
    asked: bool  # whether the study names its model, and so lacks what the ledger lacks

    @property
    def is_held(self) -> bool:
        return any(series.is_held for series in self.series)


def is_coalition(perturbation: str | None) -> bool:
    """Whether it has no name of its own, as l2 has."""
    return perturbation is not None and perturbation.startswith(("keep:", "roles:"))


def series_of(grid: Grid, held: Held, exact: bool) -> list[Series]:
    """For each of the grid's points, those that agree with it.

    If not `exact`, a setting that the study does not name may have any value.
    """
    learner = grid.learner
    own = held.learners.get(name_of(learner.identity), [])
    stored = [(setting, at) for cells, at in own if (setting := condition_of(learner, cells))]
    named = list(SETTINGS) if exact else grid.study.named_settings
    found = []
    for point in grid.points:
        empty = Series(grid, point, point.setting, held)
        matches = [] if empty.is_undecided else _matches(grid, point, stored, named, exact)
        series = (Series(grid, point, s, held, _on_backend(grid, s, held, at)) for s, at in matches)
        found += [s for s in series if s.is_held] or [empty]
    return [_borrowing(own, found) if own.setting.training.ignores else own for own in found]


def _borrowing(series: Series, others: list[Series]) -> Series:
    """From the network that is nearest the usual settings, or else from the study."""
    grid, names = series.grid, series.setting.training.ignores
    usual = grid.learner.usual()
    lent = min(
        ({n: getattr(own.setting, n) for n in names} for own in others if own.setting.is_network),
        key=lambda values: sum(values[name] != usual[name] for name in names),
        default={name: grid.values(name)[0] for name in names},
    )
    return replace(series, borrowed=lent)


def computed(grid: Grid) -> Held:
    """The results of a learner that is so quick as to need no sweep."""
    task, learner = grid.task, grid.learner
    entries: list[Entry] = []
    learner.run(
        task, grid.conditions, None, lambda *own: entries.append(entry_of(task, learner, *own))
    )
    return Held(Results(table_of(entries)))


def _matches(
    grid: Grid, point: Point, stored: list[tuple[Condition, Indices]], named: list[str], exact: bool
) -> Iterator[tuple[Condition, Indices]]:
    """Each with the point's own words for its values, since a mix of one layer is that layer."""
    study, asked = grid.study, point.setting
    wanted = condition_of(grid.learner, cells_of(grid.learner, asked))
    for own, places in stored:
        if exact:
            agrees = own == wanted
        else:
            is_small = small.applies(study.protocol, own.train_size, len(grid.task.dev))
            agrees = all(getattr(own, name) == getattr(wanted, name) for name in named) and not (
                (study.names("protocol") and own.is_network and own.small != is_small)
                or (study.names("standardize") and own.standardize == (not study.standardize))
                or (study.keep_layers and not _reads_kept(own, grid))
            )
        if agrees:
            words = {n: getattr(asked, n) for n in (*named, *["intervention"] * exact)}
            yield replace(own, best=asked.best, **words), places


def _reads_kept(setting: Condition, grid: Grid) -> bool:
    kept, model = grid.study.keep_layers, grid.learner.model
    if model is None or setting.layers is None:
        return True
    if isinstance(setting.layers, int):
        return setting.layers in kept
    return (setting.keep_layers or tuple(range(model.encoder.layers))) == kept


def _on_backend(grid: Grid, setting: Condition, held: Held, places: Indices) -> Indices:
    backend = grid.learner.required_backend(setting.head)
    return places[held.results.column("backend")[places] == backend] if backend else places
