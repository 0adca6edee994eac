"""A unit: conditions of one task and learner whose rows fit in memory together."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from morphstore import hashing
from morphstore.errors import StoreError
from morphstore.learners.learner import Condition, Learner, Supply
from morphstore.probes.spec import Pool
from morphstore.progress import Advance
from morphstore.store.files import VanishedError
from morphstore.store.ledger import Entry, Result
from morphstore.store.root import Store
from morphstore.store.rows import Rows
from morphstore.study.extraction import Extractor
from morphstore.study.grid import identity_of
from morphstore.study.rowset import RowSet
from morphstore.tasks.keys import View
from morphstore.tasks.task import Task

# A killed process loses at most this much training.
_PUBLISH_SECONDS = 30


@dataclass(frozen=True)
class Unit:
    """Plain data, so that it can be sent to another process."""

    task: Task
    learner: Learner
    conditions: tuple[Condition, ...]


def needs_of(
    learner: Learner, conditions: Iterable[Condition]
) -> tuple[dict[View, int], tuple[int, ...]]:
    """The views that conditions read, each with its largest train size; and the layers."""
    sizes: dict[View, int] = {}
    layers: set[int] = set()
    for condition in conditions:
        if need := learner.need(condition):
            sizes[need.view] = max(sizes.get(need.view, 0), condition.train_size)
            layers.update(need.layers)
    return sizes, tuple(sorted(layers))


def run_unit(
    unit: Unit, store: Store, extractor: Extractor, extract: str, advance: Advance
) -> None:
    """Publish results as they come, and those in hand if the run is interrupted."""
    supply = _supply(unit, store, extractor, extract)
    entries: list[Entry] = []
    published = time.monotonic()

    def publish() -> None:
        nonlocal published
        if entries:
            store.ledger.add(unit.task.digest, entries)
            entries.clear()
        published = time.monotonic()

    def finished(condition: Condition, result: Result) -> None:
        identity = identity_of(unit.task, unit.learner, condition)
        entries.append(
            Entry(hashing.digest(identity), hashing.canonical(identity).decode(), result)
        )
        advance(1)
        if time.monotonic() - published > _PUBLISH_SECONDS:
            publish()

    try:
        unit.learner.run(unit.task, unit.conditions, supply, finished)
    finally:
        publish()


def _supply(unit: Unit, store: Store, extractor: Extractor, extract: str) -> Supply | None:
    model = unit.learner.model
    if model is None:
        return None
    sizes, layers = needs_of(unit.learner, unit.conditions)
    rowset = RowSet.of(unit.task, model.encoder, sizes)
    rows = Rows.empty(len(rowset.keys), len(layers), model.encoder.dim)
    while True:
        lookup = rowset.lookup(store, layers)
        if len(lookup.missing) and extract == "never":
            raise StoreError(
                f"Rows of {unit.task.name} left the store during the sweep, and --extract is "
                "never. Run the sweep again with --extract keep."
            )
        if len(lookup.missing) and extract == "keep":
            extractor.to_store(model, rowset, lookup.missing)
            continue
        try:
            lookup.read(rows)
        except VanishedError:
            continue
        extractor.to_memory(model, rowset, lookup.missing, layers, rows)
        return Supply(Pool(rows.values, rows.scales), layers, rowset.rows)
