"""Carrying out work in this process."""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np

from morphstore.learners.conditions import Condition
from morphstore.progress import Advance
from morphstore.run.executors.failures import Failure
from morphstore.run.plan import Work
from morphstore.run.rows import budget
from morphstore.run.rows.extraction import Extractor
from morphstore.run.rows.rowset import RowSet
from morphstore.run.rows.supply import Supplier
from morphstore.run.rows.waiting import WaitingRows
from morphstore.run.training import run_unit
from morphstore.run.units import needs_of
from morphstore.store.files import UnusableError
from morphstore.store.root import Store
from morphstore.store.rows import Indices
from morphstore.study.settings import Study
from morphstore.tasks.columns import keep_columns
from morphstore.tasks.stored import store_task


def run_here(
    plan: Sequence[Work], study: Study, store: Store, extractor: Extractor, trained: Advance
) -> Iterator[Failure]:
    """Work that has units trains them, and other work only stores its rows."""
    rest = list(plan)
    while rest:  # after a failure, what was read ahead is dropped
        units = [unit for work in rest for unit in work.units]
        try:
            with closing(Supplier(units, store, extractor, study.missing_rows)) as supplier:
                while rest:
                    register(work := rest.pop(0), store)
                    runs_model = bool(work.encode if work.learner.model else work.units)
                    extractor.record_pieces(work.task, work.learner, runs_model)
                    if work.units:
                        _train(work, study, store, extractor, supplier, trained)
                        store.ledger.compact(work.task.digest)
                    elif work.encode:
                        _store_rows(work, work.conditions, store, extractor)
        except UnusableError:
            raise
        except Exception as error:
            traceback.clear_frames(error.__traceback__)  # they hold the task's rows
            yield Failure(work.task.name, work.label, error)


def _train(
    work: Work,
    study: Study,
    store: Store,
    extractor: Extractor,
    supplier: Supplier,
    advance: Advance,
) -> None:
    waiting = None
    # Two poolings of a large tagging task are two units, and each would encode its sentences.
    if work.encode and (work.task.tagging or study.missing_rows == "stream"):
        rowset, layers, streamed = _store_rows(work, work.pending, store, extractor)
        if len(streamed) and work.waiting:
            waiting = WaitingRows(rowset, work.units, layers, streamed)
    for unit in work.units:
        run_unit(unit, store, supplier, waiting, advance)
        if waiting:
            waiting.end_unit()


def _store_rows(
    work: Work, conditions: Sequence[Condition], store: Store, extractor: Extractor
) -> tuple[RowSet, tuple[int, ...], Indices]:
    """As many as the plan has room for. Also returns the layers, and the rows that are left."""
    model = work.learner.model
    assert model is not None
    sizes, layers = needs_of(work.learner, conditions)
    rowset = RowSet.of(work.task, model.encoder, sizes)
    missing = rowset.missing(store, layers)
    kept = budget.best(rowset, missing, work.disk // model.row_bytes)
    extractor.to_store(model, rowset, kept)
    return rowset, layers, np.setdiff1d(missing, kept, assume_unique=True)


def register(work: Work, store: Store) -> None:
    """Record the task's examples, and a model that need not run, unless the store has them."""
    store.create()
    if not work.encode:
        work.learner.register(store.catalog)
    store_task(work.task, store.catalog)
    keep_columns(work.task, store.statistics)
