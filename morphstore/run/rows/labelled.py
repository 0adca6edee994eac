"""A plan's rows as an xarray, with coordinates that say what each row is."""

from collections.abc import Hashable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from rich.filesize import decimal
from xarray.core.indexing import LazilyIndexedArray

from morphstore import machine, progress
from morphstore.errors import InputError, StoreError
from morphstore.run.executors.here import register
from morphstore.run.plan import Work
from morphstore.run.rows.array import RowArray, Selection
from morphstore.run.rows.extraction import Extractor
from morphstore.run.rows.reader import Reader
from morphstore.run.rows.readout import Shape
from morphstore.run.units import needs_of
from morphstore.store.root import Store
from morphstore.store.rows import Indices
from morphstore.study.settings import Study
from morphstore.tasks.columns import answer_column, columns_of, joined
from morphstore.tasks.examples import sentence_texts, target_columns
from morphstore.tasks.task import SPLITS
from morphstore.tokenization.pieces import target_pieces

_DIMENSIONS = ("row", "layer", "dim")
# Two of the papers' tasks in all of mBERT's layers. Reading so little takes a fraction of a second.
_EAGER_BYTES = 256 << 20


def check_alike(plan: Sequence[Work]) -> None:
    """That the rows make one array."""
    shapes = {}
    for work in plan:
        if (model := work.learner.model) is None:
            raise InputError(
                f"model: {work.label} has no activations. Give model= with only those that "
                "probes read, such as a hub name or a folder."
            )
        width = Shape.of(work.task, model.encoder).dim
        shapes[width, needs_of(work.learner, work.conditions)[1]] = work
    if not shapes:
        raise InputError("shard: this one has no task, and so no activations. Use fewer shards.")
    if len(shapes) > 1:
        described = " and ".join(
            f"{own.label} has width {dim} in layers {list(layers)} for {own.task.name}"
            for (dim, layers), own in list(shapes.items())[:2]
        )
        raise InputError(
            f"model: {described}, so they do not fit one array. Ask for one model at a time, and "
            "for pairs apart from other tasks. If the widths agree, give all the same layers=."
        )


def rows_of(plan: Sequence[Work], study: Study, store: Store) -> xr.DataArray:
    """By model, task, view and example. What is not to be stored is encoded now."""
    selections = list(map(Selection.of, plan))
    array = RowArray(store, selections)
    values: NDArray[np.float32] | LazilyIndexedArray = LazilyIndexedArray(array)
    counts = (len(own.readout.rowset.missing(store, own.layers)) for own in selections)
    if study.missing_rows == "stream" and any(missing := list(counts)):
        values = _streamed(array, plan, missing, study, store)
    coordinates = {
        **_spread(list(map(_views, plan, selections)), [own.views for own in selections]),
        **_spread([_examples(work, store) for work in plan], [own.examples for own in selections]),
        "layer": array.layers,
    }
    rows = xr.DataArray(xr.Variable(_DIMENSIONS, values), coordinates, name="activations")
    return rows.load() if rows.nbytes <= _EAGER_BYTES else rows


def _streamed(
    array: RowArray, plan: Sequence[Work], missing: Sequence[int], study: Study, store: Store
) -> NDArray[np.float32]:
    if (size := array.size * array.dtype.itemsize) > (free := machine.free_memory()):
        raise StoreError(
            f"Rows that are not stored must all fit in memory. These take {decimal(size)}, and "
            f'{decimal(free)} is free. Choose fewer layers=, or extract="keep" with no disk_budget.'
        )
    values = np.empty(array.shape, array.dtype)
    ends = np.cumsum([len(selection.rows) for selection in array.selections])
    extractor = Extractor(store, study.device, study.threads)
    parts = zip(plan, missing, array.selections, np.split(values, ends[:-1]), strict=True)
    for work, count, own, out in parts:
        register(work, store)
        extractor.record_pieces(work.task, work.learner, count > 0, own.layers)
        own.fill(out, own.rows, own.layers, Reader(own.model, store, extractor))
    progress.log.info(f"Encoded {progress.counted(sum(missing), 'row')} into memory.")
    return values


def _spread(tables: Sequence[pd.DataFrame], places: Sequence[Indices]) -> dict[Hashable, Any]:
    """Coordinates from each table's rows at its places. Rows that repeat share their text."""
    starts = accumulate(map(len, tables), initial=0)
    rows = np.concatenate([own + start for own, start in zip(places, starts, strict=False)])
    return {name: ("row", column.to_numpy()[rows]) for name, column in joined(tables).items()}


def _views(work: Work, selection: Selection) -> pd.DataFrame:
    views = [(work.label, v.perturbation.name, v.pooling) for v in selection.readout.inputs]
    return pd.DataFrame(views, columns=["model", "perturbation", "pooling"])


def _examples(work: Work, store: Store) -> pd.DataFrame:
    task, examples = work.task, work.task.examples
    own = {
        "task": task.name,
        "split": np.repeat(SPLITS, [len(split) for split in task.splits()]),
        "sentence": sentence_texts(examples),
        **target_columns(examples, task.kind),
        **answer_column(examples, task.numeric),
    }
    if (pieces := target_pieces(store, task, work.learner.model)) is not None:
        own["pieces"] = pieces
    return pd.DataFrame(own).join(columns_of(task, taken=(*_DIMENSIONS, *own)))
