"""Rows in the store, behind xarray's interface for arrays that are read as they are indexed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from morphstore.encoders.identity import Model
from morphstore.run.plan import Work
from morphstore.run.rows.reader import Reader
from morphstore.run.rows.readout import Readout
from morphstore.run.rows.rowset import RowSet
from morphstore.run.units import needs_of
from morphstore.store.root import Store
from morphstore.store.rows import Indices

_COPY_ROWS = 1024  # at a time, so that repeats need little memory besides their own


@dataclass(frozen=True)
class Selection:
    """One task and model's share of the array: each view's examples in turn."""

    model: Model
    layers: tuple[int, ...]
    readout: Readout
    views: Indices
    examples: Indices
    rows: Indices  # among the readout's inputs

    @classmethod
    def of(cls, work: Work) -> "Selection":
        model, (sizes, layers) = work.learner.model, needs_of(work.learner, work.conditions)
        assert model is not None
        readout = Readout(RowSet.of(work.task, model.encoder, sizes))
        rows = np.stack(list(readout.inputs.values()))
        views, examples = np.nonzero(rows >= 0)
        return cls(model, layers, readout, views, examples, rows[views, examples])

    def fill(
        self,
        out: NDArray[np.float32],
        rows: Indices,
        layers: Sequence[int],
        reader: Reader,
        dims: Indices | slice = slice(None),
    ) -> None:
        wanted, first, which = np.unique(rows, return_index=True, return_inverse=True)
        for members, block in reader.inputs(self.readout, layers, wanted):
            places = first[np.searchsorted(wanted, members)]
            out[places] = block.values[:, :, dims] * block.scales[:, :, None]
        repeats = np.flatnonzero(first[which] != np.arange(len(rows)))
        for start in range(0, len(repeats), _COPY_ROWS):
            places = repeats[start : start + _COPY_ROWS]
            out[places] = out[first[which[places]]]


class RowArray(BackendArray):
    """Selections of one width and the same layers, end to end."""

    def __init__(self, store: Store, selections: Sequence[Selection]) -> None:
        self._store, self.selections, self.layers = store, selections, list(selections[0].layers)
        self._starts = np.cumsum([0, *(len(selection.rows) for selection in selections)])
        self.shape = int(self._starts[-1]), len(self.layers), selections[0].readout.shape.dim
        self.dtype = np.dtype(np.float32)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> NDArray[np.float32]:
        """`key` has a number, a slice or an array for each axis."""
        chosen = [np.arange(size)[own] for size, own in zip(self.shape, key, strict=True)]
        rows, layers, dims = map(np.atleast_1d, chosen)
        out = np.empty((len(rows), len(layers), len(dims)), self.dtype)
        owners = np.searchsorted(self._starts, rows, "right") - 1
        cuts = np.flatnonzero(np.diff(owners, prepend=-1, append=-1))  # xarray sorts the rows
        for start, end in pairwise(cuts) if out.size else ():
            selection, offset = self.selections[owners[start]], self._starts[owners[start]]
            selection.fill(
                out[start:end],
                selection.rows[rows[start:end] - offset],
                [self.layers[n] for n in layers],
                Reader(selection.model, self._store, None),
                dims=key[2] if isinstance(key[2], slice) else dims,
            )
        return out.reshape([len(own) for own in chosen if own.ndim])
