"""Running launches, in parts if memory is short or a task fails, and publishing their results."""

import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from morphstore import interrupts, machine
from morphstore.errors import NoRoomError
from morphstore.learners.conditions import Condition
from morphstore.learners.entries import entry_of
from morphstore.learners.learner import Supply
from morphstore.probes.launcher import Launcher
from morphstore.progress import Advance, log
from morphstore.run.launches import Launch
from morphstore.run.plan import Work, room_of
from morphstore.run.rows.supply import Supplier
from morphstore.run.rows.waiting import WaitingRows
from morphstore.run.units import Unit, by_view, needs_of
from morphstore.store.files import UnusableError
from morphstore.store.ledger import Entry, Result
from morphstore.store.root import Store

# A killed process loses at most this much training.
_PUBLISH_SECONDS = 30
# After this much encoding, the units that have their rows train without the rest of their launch.
# Idle workers then cost little beside the encoder, and Ctrl-C would cost their streamed rows.
_GATHER_SECONDS = 2

Item = TypeVar("Item")


@dataclass(eq=False)
class _Run:
    """A work that is under way."""

    work: Work
    units: int  # that have not ended
    begun: bool = False
    waiting: WaitingRows | None = None
    done: set[Condition] = field(default_factory=set)
    entries: list[Entry] = field(default_factory=list)  # to be published
    error: Exception | None = None

    def rest(self, unit: Unit) -> tuple[Condition, ...]:
        return () if self.error else tuple(c for c in unit.conditions if c not in self.done)

    def fail(self, error: Exception) -> None:
        traceback.clear_frames(error.__traceback__)  # they hold the launch's rows
        self.error = self.error or error


_Part = list[tuple[_Run, Unit]]  # of a launch
_Ready = list[tuple[_Run, Unit, Supply | None]]


class Trainer:
    """`begin` prepares a work for its first unit, and gives what holds its streamed rows."""

    def __init__(
        self,
        plan: Sequence[Work],
        store: Store,
        supplier: Supplier,
        begin: Callable[[Work], WaitingRows | None],
        advance: Advance,
    ) -> None:
        self._runs = {n: _Run(work, len(work.units)) for n, work in enumerate(plan)}
        self._store, self._supplier = store, supplier
        self._prepare, self._advance = begin, advance
        self._unpublished: dict[_Run, None] = {}
        self._published = 0.0

    def run(self, launch: Launch, following: Launch) -> Iterator[tuple[int, Exception]]:
        """Publish results as they come, and those in hand if the run is interrupted. Then give
        each work that has failed, whose later units are passed over."""
        runs = {n: self._runs[n] for n in launch if n in self._runs}
        parts = [[(run, launch[n]) for n, run in runs.items()]] if runs else []
        later = [unit for n, unit in following.items() if n in self._runs]
        self._published = time.monotonic()
        try:
            while parts:
                part = parts.pop(0)
                parts[:0] = self._attempt(part, [] if parts else later)
        finally:
            self._publish(*self._unpublished)
        for number, run in runs.items():
            run.units -= 1
            if run.waiting:
                run.waiting.end_unit()
            if not run.units and not run.error:
                _blaming(run, partial(self._store.ledger.compact, run.work.task.digest))
            if not run.units or run.error:
                del self._runs[number]
            if run.error:
                yield number, run.error

    def _attempt(self, part: _Part, later: Sequence[Unit]) -> list[_Part]:
        """Return what is to be tried in its place."""
        try:
            self._gather(part, later)
        except UnusableError:
            raise
        except Exception as error:
            rest = [(r, replace(u, conditions=own)) for r, u in part if (own := r.rest(u))]
            if not rest:
                return []
            no_room = isinstance(error, NoRoomError)
            if no_room and self._supplier.close():
                smaller = [rest]
            elif len(rest) > 1:
                smaller = _halves(rest)
            else:
                ((run, unit),) = rest
                smaller = [[(run, half)] for half in _by_views(unit)] if no_room else []
                if not smaller and len(part) == 1:
                    run.fail(error)
                    return []
            if no_room:
                log.info("The GPU's memory is short. Going on with fewer rows at a time.")
            return [own for each in smaller or [rest] for own in _by_depth(each)]
        return []

    def _gather(self, part: _Part, later: Sequence[Unit]) -> None:
        """Bring each unit its rows, and train them together."""
        self._begin(part[0][0])  # before the pool takes memory that its encoder may need
        load = self._supplier.load([unit for _, unit in part])
        if (warm := load.whole) and load.in_place:
            self._supplier.read_ahead(later)
        ready: _Ready = []

        def add(run: _Run, unit: Unit) -> None:
            self._begin(run)
            ready.append((run, unit, load.supply(unit, run.waiting)))

        since = time.monotonic()
        for run, unit in part:
            if not warm and time.monotonic() - since > _GATHER_SECONDS:
                self._train(ready)
                ready.clear()
                since = time.monotonic()
            _blaming(run, partial(add, run, unit))
        # Only now, so that the readers find the rows that this launch has just encoded.
        self._supplier.read_ahead(later)
        self._train(ready)

    def _begin(self, run: _Run) -> None:
        if not run.begun:
            work, run.work = run.work, replace(run.work, disk=0)  # a second try has no new budget
            run.waiting, run.begun = self._prepare(work), True

    def _train(self, ready: _Ready) -> None:
        """After an error, each half goes on alone with the same rows, until one task is left."""
        if len(ready) < 2:
            for run, _, _ in ready:
                _blaming(run, partial(self._together, ready))
            return None
        try:
            return self._together(ready)
        except (UnusableError, NoRoomError):
            raise
        except Exception as error:
            traceback.clear_frames(error.__traceback__)
        for half in _halves(ready):
            self._train(half)
        return None

    def _together(self, ready: _Ready) -> None:
        choice = ready[0][1].choice
        room = room_of(choice.backend) if choice else 0
        launcher = Launcher(min(room, machine.free_memory() // 4))  # copies wait on the host
        for run, unit, supply in ready:
            if conditions := run.rest(unit):
                finished = partial(self._finished, run, len(run.done) + len(conditions))
                own = supply and replace(supply, train=launcher.add)
                unit.learner.run(unit.task, conditions, own, finished)
        launcher.flush()

    def _finished(self, run: _Run, last: int, condition: Condition, result: Result) -> None:
        self._unpublished[run] = None
        run.entries.append(entry_of(run.work.task, run.work.learner, condition, result))
        run.done.add(condition)
        self._advance(1)
        if time.monotonic() - self._published > _PUBLISH_SECONDS:
            self._publish(*self._unpublished)
            self._published = time.monotonic()
        elif len(run.done) == last:  # while the kernel trains other tasks
            self._publish(run)

    def _publish(self, *runs: _Run) -> None:
        with interrupts.deferred():
            for run in runs:
                if run.entries:
                    add = partial(self._store.ledger.add, run.work.task.digest, run.entries)
                    _blaming(run, add)
                run.entries = []
                del self._unpublished[run]


def _blaming(run: _Run, step: Callable[[], None]) -> None:
    """An error is that work's alone, unless the store or the memory is short for all."""
    try:
        step()
    except (UnusableError, NoRoomError):
        raise
    except Exception as error:
        run.fail(error)


def _halves(items: list[Item]) -> list[list[Item]]:
    middle = len(items) // 2
    return [items[:middle], items[middle:]] if middle else []


def _by_depth(part: _Part) -> list[_Part]:
    """A pool has one number of layers, and what is left of a unit may read fewer than it did."""
    parts: dict[int, _Part] = defaultdict(list)
    for run, unit in part:
        parts[len(needs_of(unit.learner, unit.conditions)[1])].append((run, unit))
    return list(parts.values())


def _by_views(unit: Unit) -> list[Unit]:
    """Two units that share no view, or none if it has only one."""
    halves = _halves(list(by_view(unit.learner, unit.conditions).values()))
    return [replace(unit, conditions=tuple(c for group in half for c in group)) for half in halves]
