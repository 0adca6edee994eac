"""What a command that reads asks of the ledger, and reading it a task at a time."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache, cached_property
from math import inf
from typing import Any, Generic, NamedTuple, TypeVar

import pandas as pd
from threadpoolctl import ThreadpoolController

from morphstore import machine
from morphstore.encoders.names import Name, parse_name
from morphstore.learners.entries import name_of
from morphstore.prefetch import ahead
from morphstore.query import best, caveats, erasures
from morphstore.query.alike import alike
from morphstore.query.series import Found, Held, computed, series_of
from morphstore.store.root import Store
from morphstore.study.erasing import Erasable
from morphstore.study.grid import Grid, Unknown, pair_up
from morphstore.study.models import Learners
from morphstore.study.recorded import Recorded, told_apart
from morphstore.study.selection import tasks_by_grid, with_derived
from morphstore.study.settings import Study
from morphstore.tasks.task import Task

T = TypeVar("T")
Extra = Mapping[str, set[str]]  # models beside the study's own, each with the names of its tasks

_pools = cache(ThreadpoolController)  # which searches every library that the process has loaded


class Scope(Enum):
    """What a flag that is not given means."""

    DEFAULTS = auto()  # its default, as for a sweep
    ALIKE = auto()  # any value, as far as the results can then be compared
    ALL = auto()  # any value


class Open(NamedTuple):
    """A task, with whichever models the ledger has for it, or those of one label or model."""

    study: Study
    task: Task
    wanted: str | Name | None = None


class _Answer(NamedTuple):
    number: int  # of the grid or the open task in the query
    begun: float  # when its first result was made
    grid: Grid
    value: Any
    counts: caveats.Counts


@dataclass(frozen=True)
class Answers(Generic[T]):
    """For each grid, in the order of the study."""

    grids: list[Grid]
    values: list[T]
    caveats: pd.DataFrame  # by task and model


@dataclass(frozen=True)
class Query:
    study: Study
    store: Store
    scope: Scope
    grids: Sequence[Grid]
    unknown: Sequence[Unknown] = ()
    open: Sequence[Open] = ()
    extra: Extra = field(default_factory=dict)
    also: Mapping[str, Any] = field(default_factory=dict)  # the flags of a second sweep it needs
    recorded: Recorded | None = None
    aside: set[str] = field(default_factory=set)  # the flags of results that were not alike

    @classmethod
    def of(
        cls,
        study: Study,
        scope: Scope,
        extra: Extra | None = None,
        tasks: Sequence[Sequence[Task]] | None = None,
    ) -> "Query":
        """`tasks` are those of each grid, if they have been read."""
        store, exact = study.open_store(), scope is Scope.DEFAULTS
        tasks = tasks or tasks_of(study, scope)
        recorded = Recorded(study, store.catalog, misread=scope is Scope.ALL)
        models, opened = [], []
        for grid, own in zip(study.grids, tasks, strict=True):
            texts = grid.model if exact or grid.names("model") else ()
            wanted: list[str | Name | None] = [
                t for t in texts if not exact and recorded.is_label(t)
            ]
            models.append([text for text in texts if text not in wanted])
            if scope is Scope.ALL:  # in its other precisions too, say
                wanted += [name for name in map(parse_name, models[-1]) if name.is_transformer]
            opened += [
                Open(grid, task, each) for each in (wanted if texts else [None]) for task in own
            ]
        learners = Learners(study, store.catalog, True)
        grids, unknown = pair_up(study, tasks, learners, models)
        for text, names in (extra or {}).items():
            its = [[task for task in own if task.name in names] for own in tasks]
            more, lacking = pair_up(study, its, learners, [[text]] * len(its))
            grids, unknown = [*grids, *more], [*unknown, *lacking]
        grids = Erasable(study, store).attached(grids) if exact else grids
        return cls(study, store, scope, grids, unknown, opened, extra or {}, recorded=recorded)

    @property
    def exact(self) -> bool:
        return self.scope is Scope.DEFAULTS

    @cached_property
    def erasable(self) -> Erasable:
        return Erasable(self.study, self.store)

    @property
    def names(self) -> list[Name]:
        """Of the models that it names."""
        return [grid.name for grid in self.grids] + [own.name for own in self.unknown]

    @property
    def tasks(self) -> set[Task]:
        named = {grid.task for grid in self.grids} | {own.task for own in self.unknown}
        return named | {own.task for own in self.open}

    def seeds(self, grid: Grid) -> int | None:
        """How many of a condition's seeds count, if not all that there are."""
        return len(grid.study.seed_range) if self.exact or grid.study.seeds else None

    def each(self, read: Callable[[Found], T]) -> Answers[T]:
        return self.by_task(lambda found: list(map(read, found)))

    def by_task(self, read: Callable[[list[Found]], list[T]]) -> Answers[T]:
        """`read` gets a task's grids, with their `best` decided, and gives a value for each."""
        asked: dict[Task, list[tuple[int, Grid | Open]]] = defaultdict(list)
        every: list[Grid | Open] = [*self.open, *self.grids]
        for number, own in enumerate(every):
            asked[own.task].append((number, own))

        def read_task(task: Task, held: Held) -> list[_Answer]:
            numbered = self._grids(asked[task], held)
            numbered = [(n, g if self.exact else best.as_held(g, held)) for n, g in numbered]
            grids = [(best.decide_from(grid, held), n >= len(self.open)) for n, grid in numbered]
            found = self._found(grids, held)
            return [
                _Answer(number, _begun(own), own.grid, value, caveats.of(own.grid, self.store))
                for (number, _), own, value in zip(numbered, found, read(found), strict=True)
                if own.asked or own.is_held
            ]

        digests = (task.digest for task in asked)
        ledgers = ahead(self.store.ledger.results, digests, self.study.threads or machine.cores())
        with _pools().limit(limits=1, user_api="blas"):  # on small matrices, threads only spin
            parts = map(read_task, asked, map(Held, ledgers))
            done = [one for part in parts for one in part]
        # The ledger's own models come first, in the order of their first sweeps.
        opened = [one for one in done if one.number < len(self.open)]
        begun = {one.grid.label: one.begun for one in sorted(opened, key=lambda one: -one.begun)}
        done.sort(
            key=lambda one: (
                begun[one.grid.label] if one.number < len(self.open) else inf,
                one.number,
            )
        )
        grids = [one.grid for one in done]
        counts = caveats.table(grids, [one.counts for one in done])
        return Answers(grids, [one.value for one in done], counts)

    def _grids(self, asked: list[tuple[int, Grid | Open]], held: Held) -> list[tuple[int, Grid]]:
        named = [(number, own) for number, own in asked if isinstance(own, Grid)]
        there = [grid for _, grid in named if name_of(grid.learner.identity) in held.learners]
        found = []
        for number, own in asked:
            if isinstance(own, Open) and self.recorded:
                grids = self.recorded.grids(*own, held.learners)
                taken = (grid for grid in there if grid.study is own.study)
                found += [(number, grid) for grid in told_apart(grids, taken)]
        return [*found, *named]

    def _found(self, grids: list[tuple[Grid, bool]], held: Held) -> list[Found]:
        found = [Found(grid, series_of(grid, held, self.exact), asked) for grid, asked in grids]
        if not self.exact:
            found = [
                erasures.narrowed(own, self.erasable, self.scope is Scope.ALL) for own in found
            ]
        if self.scope is Scope.ALL:
            return found
        if self.scope is Scope.ALIKE:
            found = alike(found, self.aside)
        trained = (s for own in found for s in own.series if s.is_held and s.setting.head)
        sizes = tuple({series.setting.train_size for series in trained})
        for number, (grid, _, asked) in enumerate(found):
            if asked and grid.learner.instant:
                if not self.exact and not grid.study.names("train_size"):  # as the others have
                    grid = grid.changed(train_size=sizes)
                found[number] = Found(grid, series_of(grid, computed(grid), exact=True), asked)
        return found


def tasks_of(study: Study, scope: Scope) -> list[list[Task]]:
    """By grid. With no default to go by, they include the tasks that sweeps made of them."""
    tasks = tasks_by_grid(study, scope is not Scope.ALL, False, pairs=scope is not Scope.DEFAULTS)
    if scope is Scope.DEFAULTS or study.sample:
        return tasks
    return with_derived(tasks, study.open_store(), pairs=scope is Scope.ALL)


def _begun(found: Found) -> float:
    times = (s.results.table["created"][s.places[0]].as_py() for s in found.series if s.is_held)
    return min(times, default=inf)
