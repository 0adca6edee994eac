"""Carrying out a plan in this process."""

import time
from collections.abc import Sequence
from contextlib import closing

from morphstore import progress
from morphstore.learners.learner import Condition
from morphstore.progress import counted, log
from morphstore.store.root import Store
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
        with closing(Supplier(units, store, extractor, study.extract)) as supplier:
            for work in plan:
                register(work, store)
                # Two poolings of a large task are two units, and each would encode its sentences.
                if work.task.tagging and study.extract == "keep":
                    pending = [condition for unit in work.units for condition in unit.conditions]
                    _store_rows(work, pending, store, extractor)
                for unit in work.units:
                    run_unit(unit, store, supplier, trained)
                if work.units:
                    store.ledger.compact(work.task.digest)
    log.info(
        f"Encoded {counted(extractor.encoded, 'row')} and trained {counted(probes, 'probe')} "
        f"in {time.monotonic() - start:.1f} s."
    )


def _store_rows(
    work: Work, conditions: Sequence[Condition], store: Store, extractor: Extractor
) -> None:
    learner = work.learner
    if learner.model and work.encode:
        sizes, layers = needs_of(learner, conditions)
        rowset = RowSet.of(work.task, learner.model.encoder, sizes)
        extractor.to_store(learner.model, rowset, rowset.lookup(store, layers).missing)


def register(work: Work, store: Store) -> None:
    """Record the task's examples, and a model that need not run, unless the store has them."""
    store.create()
    if not work.encode:
        work.learner.register(store.catalog)
    store_task(work.task, store.catalog)
