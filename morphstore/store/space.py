"""What takes a store's space, and freeing features."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from morphstore import progress
from morphstore.store import upkeep
from morphstore.store.files import Files, size_of
from morphstore.store.root import Store


@dataclass(frozen=True)
class Holding:
    """The features of one encoder, the results of one task, or what nothing reads."""

    kind: str
    name: str | None
    id: str
    precision: str | None
    rows: int
    parts: int
    bytes: int


@dataclass(frozen=True)
class Part:
    """A segment, or a part of the ledger."""

    path: PurePath  # of its record
    rows: int
    bytes: int


@dataclass(frozen=True)
class Shelved(Part):
    """A segment, with where it is shelved and when it was written."""

    encoder: str
    shelf: str
    written: float


def holdings(store: Store) -> Iterator[Holding]:
    files = store.files
    for encoder in store.catalog.encoders():
        totals = _totals(_parts(files, f"features/{encoder.fingerprint}/*"))
        precision = encoder.identity["precision"]
        yield Holding("features", encoder.name, encoder.fingerprint, precision, *totals)
    for folder in files.folders(store.root / "ledger"):
        about = store.catalog.task_record(folder.name) or {}
        totals = _totals(_parts(files, f"ledger/{folder.name}"))
        yield Holding("results", about.get("name"), folder.name, None, *totals)
    unread = {
        "unpublished": [stat for own in upkeep.unpublished(files).values() for stat in own],
        upkeep.DAMAGED: files.walk(store.root / upkeep.DAMAGED),
    }
    for kind, stats in unread.items():
        if stats:
            yield Holding(kind, None, "", None, 0, len(stats), sum(stat.bytes for stat in stats))


def feature_bytes(store: Store) -> int:
    return sum(part.bytes for part in _parts(store.files, "features/*/*"))


def segments(store: Store) -> list[Shelved]:
    """The oldest first."""
    written = {stat.path: stat.modified for stat in store.files.walk(store.root / "features")}
    found = (
        Shelved(p.path, p.rows, p.bytes, p.path.parts[-3], p.path.parts[-2], written[p.path])
        for p in _parts(store.files, "features/*/*")
        if p.path in written
    )
    return sorted(found, key=lambda segment: segment.written)


def oldest(among: Iterable[Shelved], excess: int) -> Iterator[Shelved]:
    """The first of them that free this many bytes."""
    for segment in among:
        if excess <= 0:
            return
        excess -= segment.bytes
        yield segment


def remove(store: Store, doomed: Sequence[Shelved]) -> None:
    """Shelves stay, since a writer may be about to use one."""
    for segment in progress.tracked("Pruning", doomed):
        store.files.unpublish(segment.path)
    upkeep.tidy(store.files, clear=True)


def _parts(files: Files, pattern: str) -> Iterator[Part]:
    for path in upkeep.records(files, pattern):
        if record := files.read_record(path):
            sizes = (size_of(record, name) for name in record["files"])
            yield Part(path, record["rows"], sum(sizes))


def _totals(parts: Iterable[Part]) -> tuple[int, int, int]:
    own = list(parts)
    return sum(part.rows for part in own), len(own), sum(part.bytes for part in own)
