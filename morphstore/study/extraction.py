"""Encoding the rows that the store lacks, into the store or straight into memory."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from morphstore.encoders.alignment import Request
from morphstore.encoders.identity import Model
from morphstore.progress import Advance, log
from morphstore.store.root import Store
from morphstore.store.rows import Indices, Rows
from morphstore.store.segment import Origin
from morphstore.study.rowset import RowSet

if TYPE_CHECKING:
    from morphstore.encoders.forward import Encoder

# Rows are sorted by length within a slab, so one needs enough for batches to have little padding.
# It waits in memory until it is whole, which bounds it too.
_SLAB_ROWS = 4096
_SLAB_BYTES = 256 << 20


class Extractor:
    """Loads a model only when a row is missing, and holds one model at a time."""

    def __init__(self, store: Store, device: str, threads: int | None, advance: Advance) -> None:
        self._store = store
        self._device = device
        self._threads = threads
        self._advance = advance
        self._loaded: dict[str, Encoder] = {}
        self.encoded = 0

    def to_store(self, model: Model, rowset: RowSet, missing: Indices) -> None:
        if not len(missing):
            return
        aligner = self._encoder(model).aligner
        with self._store.features.writer(model.encoder, rowset.sentences) as writer:

            def write(members: Indices, rows: Rows, requests: Sequence[Request]) -> None:
                origins = [Origin(aligner.text(r.words), r.target, r.pooling) for r in requests]
                writer.append(rowset.keys[members], rows, origins)

            self._encode(model, rowset, missing, write)

    def to_memory(
        self, model: Model, rowset: RowSet, missing: Indices, layers: Sequence[int], out: Rows
    ) -> None:
        def place(members: Indices, rows: Rows, requests: Sequence[Request]) -> None:
            out[members] = rows[:, list(layers)]

        if len(missing):
            self._encode(model, rowset, missing, place)

    def _encode(
        self,
        model: Model,
        rowset: RowSet,
        missing: Indices,
        deliver: Callable[[Indices, Rows, Sequence[Request]], None],
    ) -> None:
        encoder, record = self._encoder(model), model.encoder
        limit = min(_SLAB_ROWS, _SLAB_BYTES // record.row_bytes())
        for members, requests in rowset.slabs(missing, limit):
            slab = Rows.empty(len(members), record.layers, record.dim)
            filled = np.zeros(len(members), bool)
            try:
                for indices, activations in encoder.encode(requests):
                    slab[indices] = Rows.of(activations)
                    filled[indices] = True
                    self.encoded += len(indices)
                    self._advance(len(indices))
            finally:  # after Ctrl-C, keep the part of the slab that is done
                done = np.flatnonzero(filled)
                if len(done):
                    deliver(members[done], slab[done], [requests[i] for i in done])
        encoder.aligner.report(rowset.task.name)

    def _encoder(self, model: Model) -> "Encoder":
        fingerprint = model.encoder.fingerprint
        if fingerprint not in self._loaded:
            self._loaded.clear()
            log.info(f"Loading {model.source.name} in {model.encoder.identity['precision']}.")
            from morphstore.encoders.forward import Encoder

            self._loaded[fingerprint] = Encoder(model, self._device, self._threads)
        # Only now that it has run: a record settles what `--precision auto` means for the model.
        model.register(self._store.catalog)
        return self._loaded[fingerprint]
