"""Carrying out work in this process."""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import pairwise

import numpy as np

from morphstore.learners.conditions import Condition
from morphstore.progress import Advance
from morphstore.run.launches import launches_of
from morphstore.run.plan import Work
from morphstore.run.rows import budget
from morphstore.run.rows.extraction import Extractor
from morphstore.run.rows.rowset import RowSet
from morphstore.run.rows.supply import Supplier
from morphstore.run.rows.untagged import widened
from morphstore.run.rows.waiting import WaitingRows
from morphstore.run.training import Trainer
from morphstore.run.units import needs_of
from morphstore.store.files import UnusableError
from morphstore.store.root import Store
from morphstore.store.rows import Indices
from morphstore.study.settings import Study
from morphstore.tasks.columns import keep_columns
from morphstore.tasks.stored import store_task


def run_here(
    plan: Sequence[Work], study: Study, store: Store, extractor: Extractor, trained: Advance
) -> Iterator[tuple[int, Exception]]:
    """Work that has units trains them, and other work only stores its rows. Gives the place in the
    plan of each work that fails, and its error."""
    begin = partial(_begin, study=study, store=store, extractor=extractor)
    for number, work in enumerate(plan):
        try:
            if not work.units:
                begin(work)
        except UnusableError:
            raise
        except Exception as error:
            traceback.clear_frames(error.__traceback__)  # they hold the task's rows
            yield number, error
    with closing(Supplier(store, extractor, study.missing_rows)) as supplier:
        trainer = Trainer(plan, store, supplier, begin, trained)
        for launch, following in pairwise([*launches_of(plan), {}]):
            yield from trainer.run(launch, following)


def _begin(work: Work, study: Study, store: Store, extractor: Extractor) -> WaitingRows | None:
    """Record it, and store the rows that are not left to its units."""
    register(work, store)
    if work.task.pairs and work.units and (judge := work.learner.origin):
        extractor.hold_scorer(judge)
    runs_model = bool(work.encode if work.learner.model else work.units)
    read = needs_of(work.learner, work.pending)[1] if work.encode and not work.disk else ()
    extractor.record_pieces(work.task, work.learner, runs_model, read)
    if work.encode and not work.units:
        _store_rows(work, work.conditions, store, extractor)
    # Two poolings of a large tagging task are two units, and each would encode its sentences.
    # So would the views of a causal model, which begin alike.
    elif work.encode and (work.task.in_runs or work.causal or study.missing_rows == "stream"):
        rowset, layers, streamed = _store_rows(work, work.pending, store, extractor)
        if len(streamed) and work.waiting:
            return WaitingRows(rowset, work.units, layers, streamed)
    return None


def _store_rows(
    work: Work, conditions: Sequence[Condition], store: Store, extractor: Extractor
) -> tuple[RowSet, tuple[int, ...], Indices]:
    """As many as the plan has room for. Also returns the layers, and the rows that are left."""
    model = work.learner.model
    assert model is not None
    sizes, layers = needs_of(work.learner, conditions)
    rowset = RowSet.of(work.task, model.encoder, sizes)
    missing = rowset.missing(store, layers)
    room = work.disk // model.row_bytes
    kept = budget.best(rowset, missing, room)
    # Those that begin like the streamed ones run with them, unless that would take more layers.
    deep = max(layers) == max(model.layers)
    later = work.units and work.causal and len(kept) < len(missing) and deep
    extractor.store_when_streamed(model, work.task, rowset.keys[kept if later else kept[:0]])
    if later:
        return rowset, layers, missing
    wide, more = widened(rowset, kept, store, layers)
    extractor.to_store(model, *((wide, more) if len(more) <= room else (rowset, kept)))
    return rowset, layers, np.setdiff1d(missing, kept, assume_unique=True)


def register(work: Work, store: Store) -> None:
    """Record the task's examples, and a model that need not run, unless the store has them."""
    store.create()
    if not (work.encode or (work.task.pairs and work.pending)):
        work.learner.register(store.catalog)
    store_task(work.task, store.catalog)
    keep_columns(work.task, store.statistics)
