"""Reading a segment's rows, which lie in bands of 64.

A band has a chunk for each layer, so that one layer can be read and checked alone. Before format 3
it was one chunk. Each chunk is followed by its checksum, so it is two pieces of the file.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from morphstore.store.files import DataFile, Piece, Record, piece_of
from morphstore.store.rows import STORAGES, Indices, Rows

# A reader takes this much at a time. A GPU's rows go through as much pinned memory.
_STRETCH_BYTES = 32 << 20


class _Run(NamedTuple):
    """Chunks that follow each other in a band, and so are one read."""

    chunks: range
    source: Indices | slice  # among their layers
    target: slice  # among the layers that are asked for


class ShardFile(DataFile):
    """Its runs are whole chunks, and each is checked in one call. From 1 MiB, that call does not
    hold Python's lock, for which readers would otherwise wait."""

    def _check(self, run: range, data: bytes) -> None:
        size, chunks = int(self.offsets[1]), len(run) // 2
        if piece_of(data) == _piece_of_whole_chunks(size, chunks):
            # Each chunk then matches the checksum after it, but may be in another's place.
            trailing = np.ndarray(chunks, "<u4", data, size, (size + 4,))
            if trailing.tolist() == self._checksums[run.start : run.stop : 2].tolist():
                return
        super()._check(run, data)  # which finds the place


@lru_cache
def _piece_of_whole_chunks(size: int, chunks: int) -> Piece:
    """Data that is followed by its own CRC has a CRC that does not depend on the data."""
    chunk = bytes(size)
    return piece_of((chunk + piece_of(chunk)[1].to_bytes(4, "little")) * chunks)


class Shard:
    """Some layers of a segment. Several threads may read it at once."""

    def __init__(
        self,
        file: ShardFile,
        record: Record,
        layers: Sequence[int],
        scales: NDArray[np.float32] | None,
    ) -> None:
        held = record["layers"]
        self._file, self._scales = file, scales
        self._band_rows: int = record["chunk_rows"]
        self._chunk_layers: int = record["chunk_layers"]
        self._band_chunks = len(held) // self._chunk_layers
        self._chunk_bytes = int(file.offsets[2])  # with its checksum
        self.storage: str = record["storage"]
        self._vector_bytes = int(file.offsets[1]) // (self._band_rows * self._chunk_layers)
        self.shape = len(layers), self._vector_bytes // STORAGES[self.storage].itemsize
        self._columns = np.array([held.index(layer) for layer in layers])
        if self._chunk_layers > 1:
            self._runs = [_Run(range(1), _as_slice(self._columns), slice(None))]
        else:
            cuts = [0, *np.flatnonzero(np.diff(self._columns) != 1) + 1, len(layers)]
            self._runs = [
                _Run(range(self._columns[a], self._columns[b - 1] + 1), slice(None), slice(a, b))
                for a, b in pairwise(cuts)
            ]

    def stretches(self, places: Indices, rows: Indices, cache: bool) -> Iterator["Stretch"]:
        """`rows` are ascending, and `places` are what the caller calls them."""
        band_bytes = self._chunk_bytes * sum(len(run.chunks) for run in self._runs)
        starts = _band_starts(rows // self._band_rows)
        for start, end in pairwise([*starts[:: max(1, _STRETCH_BYTES // band_bytes)], len(rows)]):
            yield Stretch(places[start:end], self, rows[start:end], cache)

    def read(self, rows: Indices, out: Rows, cache: bool) -> None:
        bands, within = np.divmod(rows, self._band_rows)
        starts = _band_starts(bands)
        pieces, copies = [], []
        for start, end in pairwise([*starts.tolist(), len(rows)]):
            first, members = int(bands[start]) * self._band_chunks, _as_slice(within[start:end])
            for chunks, source, target in self._runs:
                pieces.append(range(2 * (first + chunks.start), 2 * (first + chunks.stop)))
                copies.append((out.values[start:end, target], members, source))
        for data, (part, members, source) in zip(
            self._file.read(pieces, cache), copies, strict=True
        ):
            part[...] = self._values(data)[members][:, source]
        out.scales[...] = 1 if self._scales is None else self._scales[rows][:, self._columns]

    def _values(self, data: bytes) -> NDArray[np.generic]:
        """Of chunks that follow each other in a band, by row and layer. Nothing is copied."""
        stored, vector = STORAGES[self.storage], self._vector_bytes
        shape = self._band_rows, len(data) // self._chunk_bytes * self._chunk_layers, self.shape[1]
        layer = vector if self._chunk_layers > 1 else self._chunk_bytes
        return np.ndarray(
            shape, stored, data, 0, (self._chunk_layers * vector, layer, stored.itemsize)
        )


@dataclass(frozen=True)
class Stretch:
    """Rows of one segment, which one reader takes."""

    places: Indices
    shard: Shard
    rows: Indices
    cache: bool

    def read_into(self, out: Rows) -> None:
        self.shard.read(self.rows, out, self.cache)

    def read(self) -> Rows:
        out = Rows.empty(len(self.rows), *self.shard.shape, self.shard.storage)
        self.read_into(out)
        return out


def _band_starts(bands: Indices) -> Indices:
    return np.flatnonzero(np.diff(bands, prepend=-1))


def _as_slice(indices: Indices) -> Indices | slice:
    """If they count upwards, since a slice needs no copy."""
    own = indices.tolist()
    return slice(own[0], own[-1] + 1) if own == list(range(own[0], own[-1] + 1)) else indices
