"""Carrying out a plan in this process."""

import time
from collections.abc import Sequence
from contextlib import closing

import numpy as np

from morphstore import progress
from morphstore.learners.learner import Condition
from morphstore.progress import Advance, counted, log
from morphstore.store.root import Store
from morphstore.store.rows import Indices
from morphstore.study import budget
from morphstore.study.carry import Carry
from morphstore.study.extraction import Extractor
from morphstore.study.plan import Work
from morphstore.study.rowset import RowSet
from morphstore.study.settings import Study
from morphstore.study.supply import Supplier
from morphstore.study.training import run_unit
from morphstore.study.units import needs_of
from morphstore.tasks.stored import store_task


def run_extraction(plan: Sequence[Work], study: Study, store: Store) -> None:
    start = time.monotonic()
    with progress.bar("Encoding rows", sum(work.encode for work in plan)) as advance:
        extractor = Extractor(store, study.device, study.threads, advance)
        for work in plan:
            register(work, store)
            if work.encode:
                _store_rows(work, work.conditions, store, extractor)
    log.info(f"Encoded {counted(extractor.encoded, 'row')} in {time.monotonic() - start:.1f} s.")


def run_sweep(plan: Sequence[Work], study: Study, store: Store) -> None:
    start = time.monotonic()
    probes = sum(work.probes for work in plan)
    with (
        progress.bar("Encoding rows", sum(work.encode for work in plan)) as encoded,
        progress.bar("Training probes", probes) as trained,
    ):
        extractor = Extractor(store, study.device, study.threads, encoded)
        units = [unit for work in plan for unit in work.units]
        with closing(Supplier(units, store, extractor, study.missing_rows)) as supplier:
            for work in plan:
                register(work, store)
                _run_work(work, study, store, extractor, supplier, trained)
                if work.units:
                    store.ledger.compact(work.task.digest)
    log.info(
        f"Encoded {counted(extractor.encoded, 'row')} and trained {counted(probes, 'probe')} "
        f"in {time.monotonic() - start:.1f} s."
    )


def _run_work(
    work: Work,
    study: Study,
    store: Store,
    extractor: Extractor,
    supplier: Supplier,
    advance: Advance,
) -> None:
    carry = None
    # Two poolings of a large tagging task are two units, and each would encode its sentences.
    if work.encode and (work.task.tagging or study.missing_rows == "stream"):
        pending = [condition for unit in work.units for condition in unit.conditions]
        rowset, layers, streamed = _store_rows(work, pending, store, extractor)
        carry = (
            Carry(rowset, work.units, layers, streamed) if len(streamed) and work.carried else None
        )
    for unit in work.units:
        run_unit(unit, store, supplier, carry, advance)
        if carry:
            carry.end_unit()


def _store_rows(
    work: Work, conditions: Sequence[Condition], store: Store, extractor: Extractor
) -> tuple[RowSet, tuple[int, ...], Indices]:
    """As many as the plan has room for. Also returns the layers, and the rows that are left."""
    model = work.learner.model
    assert model is not None
    sizes, layers = needs_of(work.learner, conditions)
    rowset = RowSet.of(work.task, model.encoder, sizes)
    missing = rowset.lookup(store, layers).missing
    kept = budget.best(rowset, missing, work.disk // model.encoder.row_bytes())
    extractor.to_store(model, rowset, kept)
    return rowset, layers, np.setdiff1d(missing, kept, assume_unique=True)


def register(work: Work, store: Store) -> None:
    """Record the task's examples, and a model that need not run, unless the store has them."""
    store.create()
    if not work.encode:
        work.learner.register(store.catalog)
    store_task(work.task, store.catalog)
