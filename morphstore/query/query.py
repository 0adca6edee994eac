"""What a command that reads asks of the ledger, and reading it a task at a time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import pandas as pd

from morphstore import hashing, machine
from morphstore.encoders.names import Name
from morphstore.probes import small
from morphstore.query import best, caveats
from morphstore.query.series import Held, Series, computed, series_of
from morphstore.store.root import Store
from morphstore.study.grid import Grid, Unknown, pair_up
from morphstore.study.models import Learners
from morphstore.study.recorded import Recorded, with_id
from morphstore.study.selection import tasks_by_grid, with_derived
from morphstore.study.settings import Study
from morphstore.tasks.task import Task

T = TypeVar("T")


class Scope(Enum):
    """What a flag that is not given means."""

    DEFAULTS = auto()  # its default, as for a sweep
    ALIKE = auto()  # any value, as far as the results can then be compared
    ALL = auto()  # any value


class Open(NamedTuple):
    """A task, with whichever models the ledger has for it, or those of one label."""

    study: Study
    task: Task
    label: str | None = None


class Found(NamedTuple):
    grid: Grid
    series: list[Series]
    asked: bool  # whether the study names its model, and so lacks what the ledger lacks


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
    extra: Sequence[str] = ()  # models beside the study's own
    aside: set[str] = field(default_factory=set)  # the flags of results that were not alike

    @classmethod
    def of(
        cls,
        study: Study,
        scope: Scope,
        extra: Sequence[str] = (),
        tasks: Sequence[Sequence[Task]] | None = None,
    ) -> "Query":
        """`tasks` are those of each grid, if they have been read."""
        store, exact = study.open_store(), scope is Scope.DEFAULTS
        tasks = tasks or tasks_of(study, scope)
        labels = set() if exact else Recorded(study, store.catalog).labels
        models, opened = [], []
        for grid, own in zip(study.grids, tasks, strict=True):
            named = grid.model if exact or grid.names("model") else (None,)
            models.append([*(m for m in named if m and m not in labels), *extra])
            opened += [Open(grid, t, m) for m in named if m is None or m in labels for t in own]
        grids, unknown = pair_up(study, tasks, Learners(study, store.catalog, True), models)
        return cls(study, store, scope, grids, unknown, opened, extra)

    @property
    def exact(self) -> bool:
        return self.scope is Scope.DEFAULTS

    @property
    def names(self) -> list[Name]:
        """Of the models that it names."""
        return [grid.name for grid in self.grids] + [own.name for own in self.unknown]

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

        def read_task(task: Task) -> list[tuple[int, float, Grid, T, caveats.Counts]]:
            held = Held(self.store.ledger.results(task.digest))
            numbered = [(n, g, own is g) for n, own in asked[task] for g in self._grids(own, held)]
            found = self._found([(best.decide_from(g, held), own) for _, g, own in numbered], held)
            return [
                (n, _begun(own), own.grid, value, caveats.of(own.grid, self.store))
                for (n, _, _), own, value in zip(numbered, found, read(found), strict=True)
                if own.asked or any(len(series.places) for series in own.series)
            ]

        with ThreadPoolExecutor(self.study.threads or machine.cores()) as pool:
            done = [one for part in pool.map(read_task, asked) for one in part]
        begun: dict[str, float] = {}  # the ledger's models come in the order of their first sweeps
        for _, time, grid, _, _ in done:
            begun[grid.label] = min(time, begun.get(grid.label, time))
        done.sort(
            key=lambda d: (0, begun[d[2].label], d[0]) if d[0] < len(self.open) else (1, d[0])
        )
        grids = [one[2] for one in done]
        return Answers(grids, [one[3] for one in done], caveats.table(grids, [d[4] for d in done]))

    @cached_property
    def _recorded(self) -> Recorded:
        return Recorded(self.study, self.store.catalog)

    def _grids(self, asked: Grid | Open, held: Held) -> Iterator[Grid]:
        if isinstance(asked, Grid):
            yield asked
            return
        labels: Counter[str] = Counter()
        layers = [n for n in asked.study.values("layers") if isinstance(n, int)]
        for text in held.learners:
            if not (found := self._recorded.find(text, misread=self.scope is Scope.ALL)):
                continue
            name, learner = found
            if asked.label not in (None, name.label, name.label.rpartition(" (")[0]):
                continue
            labels[name.label] += 1
            if labels[name.label] > 1:  # as two taggers of one language are
                name = with_id(name, hashing.digest(text))
            grid = Grid(asked.study, asked.task, name, learner)
            beyond = [n for n in layers if learner.origin and n not in learner.origin.layers]
            if within := tuple(n for n in asked.study.values("layers") if n not in beyond):
                yield grid.changed(layers=within) if beyond else grid

    def _found(self, grids: list[tuple[Grid, bool]], held: Held) -> list[Found]:
        found = [Found(grid, series_of(grid, held, self.exact), asked) for grid, asked in grids]
        if self.scope is Scope.ALL:
            return found
        if self.scope is Scope.ALIKE:
            found = _alike(found, self.aside)
        trained = (s for own in found for s in own.series if len(s.places) and s.setting.head)
        sizes = tuple({series.setting.train_size for series in trained})
        for number, (grid, _, asked) in enumerate(found):
            if asked and grid.learner.instant:
                if not self.exact and not grid.study.names("train_size"):  # as the others have
                    grid = grid.changed(train_size=sizes)
                found[number] = Found(grid, series_of(grid, computed(grid), exact=True), asked)
        return found


def tasks_of(study: Study, scope: Scope) -> list[list[Task]]:
    """By grid. With no default to go by, they include the tasks that sweeps made of them."""
    tasks = tasks_by_grid(study, scored=scope is not Scope.ALL, computing=False)
    if scope is Scope.DEFAULTS or study.sample:
        return tasks
    return with_derived(tasks, study.open_store(), pairs=scope is Scope.ALL)


def _begun(found: Found) -> float:
    times = (s.results.table["created"][s.places[0]].as_py() for s in found.series if len(s.places))
    return min(times, default=float("inf"))


def _ways(series: Series) -> Iterator[tuple[object, str, bool]]:
    """For each choice that a whole study makes: who must agree in it, its flag, and whether that
    is the default. A choice that makes no difference to this series is left out."""
    setting, task, model = series.setting, series.grid.task, series.grid.learner.model
    if setting.head and small.applies("auto", setting.train_size, len(task.dev)):
        yield "protocol", f"--protocol {'auto' if setting.small else 'paper'}", setting.small
    if model and setting.standardize is not None:
        flag = "--standardize" if setting.standardize else "--no-standardize"
        yield ("standardize", series.grid.label), flag, setting.standardize == model.encoder.uneven
    if model and setting.keep_layers is not None:
        flag = f"--keep-layers {','.join(map(str, setting.keep_layers))}"
        yield ("keep_layers", series.grid.label), flag, not setting.keep_layers


def _alike(found: list[Found], aside: set[str]) -> list[Found]:
    """Of a task's results by several protocols, say, those of the default, or else of the first."""
    ways = [
        w for own in found for series in own.series if len(series.places) for w in _ways(series)
    ]
    chosen = {who: flag for who, flag, _ in reversed(ways)}
    chosen |= {who: flag for who, flag, is_default in ways if is_default}
    aside.update(flag for who, flag, _ in ways if flag != chosen[who])

    def kept(series: Series) -> Series:
        agrees = all(chosen.get(who, flag) == flag for who, flag, _ in _ways(series))
        return series if agrees else replace(series, places=series.places[:0])

    return [own._replace(series=list(map(kept, own.series))) for own in found]
