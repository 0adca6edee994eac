"""Rows by key. Segments are shelved by encoder, and by the set of sentences that they came from."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from types import TracebackType

import numpy as np
from numpy.typing import NDArray

from morphstore import hashing, interrupts, machine
from morphstore.store import groups
from morphstore.store.catalog import EncoderRecord
from morphstore.store.files import Files, VanishedError
from morphstore.store.rows import Indices, Keys, Rows, find
from morphstore.store.segment import Origin, Segment, SegmentWriter
from morphstore.store.shard import Stretch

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

    def stretches(self) -> Iterator[Stretch]:
        """In the order of the disk. Their places are indices of the keys."""
        places = np.argsort(self.found)
        rows = self.found[places]
        ends = np.cumsum([0, *(len(segment.keys) for segment in self.segments)])
        # Rows too many to stay in the system's cache would only push all else out of it. Filling
        # fresh pages can also take several times as long as using the same ones again.
        cache = 2 * sum(each.cost(self.layers) for each in self.segments) < machine.free_memory()
        cuts = np.searchsorted(rows, ends)
        for segment, first, start, end in zip(self.segments, ends, cuts, cuts[1:], strict=False):
            if start < end:
                shard = segment.shard(self.layers)
                yield from shard.stretches(places[start:end], rows[start:end] - first, cache)

    def read(self) -> Iterator[tuple[Indices, Rows]]:
        """Blocks of (indices of keys, their rows)."""
        return ((stretch.places, stretch.read()) for stretch in self.stretches())


class Features:
    def __init__(self, own: Files, *bases: Files, upgrade: Callable[[], None]) -> None:
        self._own, self._all, self._upgrade = own, (own, *bases), upgrade
        # Caches of what never changes. Of the segments, only the last lookup's are kept.
        self._shelves: dict[PurePath, Sentences] = {}
        self._segments: dict[PurePath, Segment] = {}

    def lookup(
        self, encoder: EncoderRecord, sentences: Sentences, keys: Keys, layers: Sequence[int]
    ) -> Lookup:
        segments, stored = [], [np.empty((0, 2), np.uint64)]
        for files in self._all:
            for shelf in self._shelves_sharing(files, encoder, sentences):
                for path in files.records(shelf):
                    segment = self._segments.get(path) or Segment.open(files, path)
                    if segment and segment.holds(layers):
                        with suppress(VanishedError):
                            stored.append(segment.keys)
                            segments.append(segment)
        self._segments = {segment.path: segment for segment in segments}
        return Lookup(segments, layers, find(keys, np.concatenate(stored)))

    def may_hold(self, encoder: EncoderRecord, sentences: Sentences) -> bool:
        """Whether a lookup could find any row of these sentences."""
        return any(next(self._shelves_sharing(f, encoder, sentences), None) for f in self._all)

    def writer(
        self, encoder: EncoderRecord, sentences: Sentences, layers: Sequence[int] = ()
    ) -> "ShelfWriter":
        self._upgrade()
        shelf = self._own.root / "features" / encoder.fingerprint / shelf_name(sentences)
        if self._sentences(self._own, shelf) is None:
            self._own.publish(shelf.with_suffix(".json"), {"sentences": _hex(sentences)})
        groups.mark(self._own, shelf)
        return ShelfWriter(self._own, shelf, encoder, layers or range(encoder.layers))

    def _shelves_sharing(
        self, files: Files, encoder: EncoderRecord, sentences: Sentences
    ) -> Iterator[PurePath]:
        """A shelf whose record a repair set aside might share any sentence."""
        for shelf in files.folders(files.root / "features" / encoder.fingerprint):
            if (theirs := self._sentences(files, shelf)) is None or _overlap(sentences, theirs):
                yield shelf

    def _sentences(self, files: Files, shelf: PurePath) -> Sentences | None:
        if shelf not in self._shelves:
            record = files.read_record(shelf.with_suffix(".json"))
            if record is None:
                return None
            self._shelves[shelf] = np.frombuffer(bytes.fromhex(record["sentences"]), "<u8")
        return self._shelves[shelf]


def shelf_name(sentences: Sentences) -> str:
    return hashing.digest(_hex(sentences))


def _overlap(ours: Sentences, theirs: Sentences) -> bool:
    return bool((theirs.take(np.searchsorted(theirs, ours), mode="clip") == ours).any())


class ShelfWriter:
    """Cuts rows into segments. Leaving its `with` block, even by Ctrl-C, publishes the last."""

    def __init__(
        self, files: Files, shelf: PurePath, encoder: EncoderRecord, layers: Sequence[int]
    ) -> None:
        self._new = partial(SegmentWriter, files, shelf, layers, encoder.dim, encoder.storage)
        self._open: SegmentWriter | None = None

    def __enter__(self) -> "ShelfWriter":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with interrupts.deferred():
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


def _hex(sentences: Sentences) -> str:
    return sentences.astype("<u8").tobytes().hex()
