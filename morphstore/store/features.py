"""Rows by key. Segments are shelved by encoder, and by the set of sentences that they came from."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import TracebackType

import numpy as np
from numpy.typing import NDArray

from morphstore import hashing
from morphstore.store.catalog import EncoderRecord
from morphstore.store.files import Files, VanishedError
from morphstore.store.rows import Indices, Keys, Rows, find
from morphstore.store.segment import Origin, Segment, SegmentWriter

# A killed process loses at most one open segment.
_SEGMENT_BYTES = 512 << 20
_SEGMENT_SECONDS = 120

Sentences = NDArray[np.uint64]  # sorted hashes


@dataclass(frozen=True)
class Lookup:
    """Where some keys' rows were when they were looked up."""

    segments: list[Segment]
    layers: Sequence[int]
    found: Indices  # among the segments' rows, end to end; -1 for a miss

    @property
    def missing(self) -> Indices:
        return np.flatnonzero(self.found < 0)

    def read(self) -> Iterator[tuple[Indices, Rows]]:
        """Blocks of (indices of keys, their rows), in the order of the disk."""
        places = np.argsort(self.found)
        rows = self.found[places]
        start = 0
        for segment in self.segments:
            end = start + len(segment.keys)
            at, stop = np.searchsorted(rows, [start, end])
            if at < stop:
                for block in segment.read(rows[at:stop] - start, self.layers):
                    yield places[at : at + len(block.values)], block
                    at += len(block.values)
            start = end


class Features:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._shelves: dict[Path, Sentences] = {}  # immutable, so never stale

    def lookup(
        self, encoder: EncoderRecord, sentences: Sentences, keys: Keys, layers: Sequence[int]
    ) -> Lookup:
        segments, stored = [], [np.empty((0, 2), np.uint64)]
        for shelf in self._shelves_sharing(encoder, sentences):
            for path in self._files.records(shelf):
                record = self._files.read_record(path)
                if record is not None and (segment := Segment(self._files, path, record)).holds(
                    layers
                ):
                    try:
                        stored.append(segment.keys)
                    except VanishedError:
                        continue
                    segments.append(segment)
        return Lookup(segments, layers, find(keys, np.concatenate(stored)))

    def writer(self, encoder: EncoderRecord, sentences: Sentences) -> "ShelfWriter":
        shelf = self._shelf(encoder, sentences)
        if self._sentences(shelf) is None:
            self._files.publish(shelf.with_suffix(".json"), {"sentences": _text(sentences)})
        return ShelfWriter(self._files, shelf, encoder)

    def _shelves_sharing(self, encoder: EncoderRecord, sentences: Sentences) -> list[Path]:
        """A shelf whose record a repair set aside might share any sentence."""
        listing = self._files.listing(self._shelf(encoder, sentences).parent)
        return [
            shelf
            for shelf in listing
            if not shelf.suffix
            and (
                (theirs := self._sentences(shelf)) is None
                or np.intersect1d(sentences, theirs, assume_unique=True).size
            )
        ]

    def _sentences(self, shelf: Path) -> Sentences | None:
        if shelf not in self._shelves:
            record = self._files.read_record(shelf.with_suffix(".json"))
            if record is None:
                return None
            self._shelves[shelf] = np.frombuffer(bytes.fromhex(record["sentences"]), "<u8")
        return self._shelves[shelf]

    def _shelf(self, encoder: EncoderRecord, sentences: Sentences) -> Path:
        return (
            self._files.root / "features" / encoder.fingerprint / hashing.digest(_text(sentences))
        )


class ShelfWriter:
    """Cuts rows into segments. Leaving its `with` block, even by Ctrl-C, publishes the last."""

    def __init__(self, files: Files, shelf: Path, encoder: EncoderRecord) -> None:
        self._new = partial(
            SegmentWriter, files, shelf, range(encoder.layers), encoder.dim, encoder.storage
        )
        self._open: SegmentWriter | None = None

    def __enter__(self) -> "ShelfWriter":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._publish()

    def append(self, keys: Keys, rows: Rows, origins: Sequence[Origin]) -> None:
        # While it is half-written, the segment is out of reach of `__exit__`.
        segment, self._open = self._open or self._new(), None
        try:
            segment.append(keys, rows, origins)
        except BaseException:
            segment.discard()
            raise
        self._open = segment
        if segment.bytes >= _SEGMENT_BYTES or time.monotonic() - segment.opened >= _SEGMENT_SECONDS:
            self._publish()

    def _publish(self) -> None:
        segment, self._open = self._open, None
        if segment is not None:
            try:
                segment.publish()
            except BaseException:
                segment.discard()
                raise


def _text(sentences: Sentences) -> str:
    return sentences.astype("<u8").tobytes().hex()
