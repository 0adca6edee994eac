"""Rows on the host, for work that trains nothing."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from morphstore import progress
from morphstore.encoders.identity import Model
from morphstore.errors import StoreError
from morphstore.run.rows.extraction import Extractor
from morphstore.run.rows.readout import Readout
from morphstore.run.rows.rowset import RowSet
from morphstore.store.root import Store
from morphstore.store.rows import Indices, Rows

# Of the rows that wait to be read out. Fewer would cut more sentences in two, to be encoded twice.
_HELD_BYTES = 128 << 20


@dataclass(frozen=True)
class Reader:
    """From the store if it has them, and else from the model. New ones are not stored."""

    model: Model
    store: Store
    extractor: Extractor | None

    def inputs(
        self, readout: Readout, layers: Sequence[int], inputs: Indices
    ) -> Iterator[tuple[Indices, Rows]]:
        """Blocks of (members of `inputs`, their values)."""
        rowset, encoder = readout.rowset, self.model.encoder
        if not readout.shape.spans:
            yield from self.blocks(rowset, layers, inputs)
            return
        parts = readout.counts(inputs).cumsum() * encoder.row_bytes(len(layers)) // _HELD_BYTES
        places = np.empty(len(rowset), np.intp)
        for part in np.split(inputs, np.flatnonzero(np.diff(parts)) + 1):
            rows = readout.rows_of(part)
            places[rows] = np.arange(len(rows))
            words = Rows.empty(len(rows), len(layers), encoder.dim, encoder.storage)
            for members, values in self.blocks(rowset, layers, rows):
                words[places[members]] = values
            yield from readout.blocks(words, places, part)

    def blocks(
        self, rowset: RowSet, layers: Sequence[int], rows: Indices
    ) -> Iterator[tuple[Indices, Rows]]:
        """Blocks of (members of `rows`, their values)."""
        stored = np.zeros(len(rowset), bool)
        for members, values in rowset.read(self.store, layers, rows):
            stored[members] = True
            yield members, values
        if not len(missing := rows[~stored[rows]]):
            return
        if self.extractor is None:
            raise StoreError(
                f"The store lacks {progress.counted(len(missing), 'row')} of {rowset.task.name}, "
                'as after a prune. Ask for them again, with extract="keep".'
            )
        with (
            progress.bar("Encoding rows", len(missing)) as advance,
            closing(self.extractor.stream(self.model, rowset, missing, layers)) as blocks,
        ):
            for members, encoded in blocks:
                yield members, encoded.on_host()
                advance(len(members))
