"""Running a unit, in parts if memory is short, and publishing its results."""

import time
from dataclasses import replace

from morphstore import interrupts
from morphstore.errors import NoRoomError
from morphstore.learners.conditions import Condition
from morphstore.learners.entries import entry_of
from morphstore.progress import Advance, log
from morphstore.run.rows.supply import Supplier
from morphstore.run.rows.waiting import WaitingRows
from morphstore.run.units import Unit, by_view
from morphstore.store.ledger import Entry, Result
from morphstore.store.root import Store

# A killed process loses at most this much training.
_PUBLISH_SECONDS = 30


def run_unit(
    unit: Unit, store: Store, supplier: Supplier, waiting: WaitingRows | None, advance: Advance
) -> None:
    """Publish results as they come, and those in hand if the run is interrupted."""
    entries: list[Entry] = []
    done: set[Condition] = set()
    published = time.monotonic()

    def publish() -> None:
        nonlocal published
        if entries:
            with interrupts.deferred():
                store.ledger.add(unit.task.digest, entries)
                entries.clear()
        published = time.monotonic()

    def finished(condition: Condition, result: Result) -> None:
        entries.append(entry_of(unit.task, unit.learner, condition, result))
        done.add(condition)
        advance(1)
        if time.monotonic() - published > _PUBLISH_SECONDS:
            publish()

    parts = [unit]
    try:
        while parts:
            part = parts.pop(0)
            try:
                unit.learner.run(
                    unit.task, part.conditions, supplier.supply(part, waiting), finished
                )
            except NoRoomError:
                rest = replace(part, conditions=tuple(c for c in part.conditions if c not in done))
                smaller = [rest] if supplier.close() else _halves(rest)
                if not smaller:
                    raise
                log.info("The GPU's memory is short. Going on with fewer rows at a time.")
                parts[:0] = smaller
    finally:
        publish()


def _halves(unit: Unit) -> list[Unit]:
    """Two units that share no view, or none if it has only one."""
    groups = list(by_view(unit.learner, unit.conditions).values())
    middle = len(groups) // 2
    halves = (groups[:middle], groups[middle:]) if middle else ()
    return [replace(unit, conditions=tuple(c for group in half for c in group)) for half in halves]
