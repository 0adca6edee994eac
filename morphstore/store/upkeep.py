"""Listing, verifying and repairing a store."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from morphstore import progress
from morphstore.errors import DamageError
from morphstore.store.files import Record, VanishedError, data_of, remove
from morphstore.store.root import Store

# Unpublished data may belong to a running writer, but not if it has lain untouched this long.
_ABANDONED_SECONDS = 24 * 60 * 60

_FOLDERS = {
    "name": "names",
    "encoder": "encoders",
    "shelf": "features/*",
    "segment": "features/*/*",
    "ledger part": "ledger/*",
    "task": "tasks/*",
    "statistics": "statistics/*/*",
}


@dataclass(frozen=True)
class Holding:
    """The features of one encoder, or the results of one task."""

    kind: str
    name: str | None
    id: str
    precision: str | None
    rows: int
    parts: int
    bytes: int


@dataclass(frozen=True)
class Check:
    kind: str
    path: str  # of the record, from the root
    status: str  # ok, damaged, or set aside
    problem: str | None


def holdings(store: Store) -> Iterator[Holding]:
    for path in store.files.records(store.root / "encoders"):
        if encoder := store.catalog.encoder(path.stem):
            totals = _totals(store, _records(store, f"features/{path.stem}/*"))
            yield Holding(
                "features", encoder.name, path.stem, encoder.identity["precision"], *totals
            )
    for folder in store.files.listing(store.root / "ledger"):
        about = store.catalog.task_record(folder.name) or {}
        totals = _totals(store, store.files.records(folder))
        yield Holding("results", about.get("name"), folder.name, None, *totals)


def verify(store: Store, repair: bool) -> list[Check]:
    """Check every published byte. A repair moves what fails into damaged/, and deletes nothing
    but rows that were never published."""
    records = [(kind, path) for kind, where in _FOLDERS.items() for path in _records(store, where)]
    checks = []
    with progress.bar("Verifying", len(records)) as advance:
        for kind, path in records:
            problem = _problem(store, path)
            status = "ok" if problem is None else "set aside" if repair else "damaged"
            if status == "set aside":
                _set_aside(store, path)
            checks.append(Check(kind, path.relative_to(store.root).as_posix(), status, problem))
            advance(1)
    _tidy(store, repair)
    return checks


def problems(store: Store) -> Iterator[str]:
    """What is damaged, features aside."""
    patterns = (where for where in _FOLDERS.values() if not where.startswith("features"))
    found = (_problem(store, path) for where in patterns for path in _records(store, where))
    return filter(None, found)


def _folders(store: Store, pattern: str) -> list[Path]:
    """Like a glob, but a folder that cannot be read is an error."""
    folders = [store.root]
    for part in pattern.split("/"):
        if part == "*":
            folders = [p for folder in folders for p in store.files.listing(folder) if p.is_dir()]
        else:
            folders = [folder / part for folder in folders]
    return folders


def _records(store: Store, pattern: str) -> list[Path]:
    return [path for folder in _folders(store, pattern) for path in store.files.records(folder)]


def _totals(store: Store, paths: list[Path]) -> tuple[int, int, int]:
    records: list[Record] = list(filter(None, map(store.files.read_record, paths)))
    sizes = (size for r in records for pieces in r["files"].values() for size, _ in pieces)
    return sum(record["rows"] for record in records), len(records), sum(sizes)


def _problem(store: Store, path: Path) -> str | None:
    try:
        record = store.files.read_record(path) or {}
        for name in record.get("files", {}):
            for _ in store.files.read_pieces(path, record, name):
                pass
    except DamageError as error:
        return error.problem
    except VanishedError:
        pass
    return None


def _set_aside(store: Store, record: Path) -> None:
    with store.files.writing():
        for path in (record, *data_of(record)):
            place = store.root / "damaged" / path.relative_to(store.root)
            store.files.make_folder(place.parent)
            with suppress(FileNotFoundError):
                path.replace(place)


def _tidy(store: Store, repair: bool) -> None:
    """Report data without a record. A repair clears what no writer can still own."""
    folders = [folder for pattern in _FOLDERS.values() for folder in _folders(store, pattern)]
    for path in (path for folder in folders for path in folder.glob("*")):
        record = path.with_suffix(".json")
        if path.suffix != ".tmp" and (path not in data_of(record) or record.exists()):
            continue
        with store.files.writing(), suppress(FileNotFoundError):
            touched = max(p.stat().st_mtime for p in (path, *path.rglob("*")))
            if not repair or time.time() - touched <= _ABANDONED_SECONDS:
                fate = "is ignored; --repair clears it once it is a day old"
            elif path.suffix == ".parquet":  # results whose record was lost are still readable
                _set_aside(store, record)
                fate = "is set aside"
            else:
                remove(path)
                fate = "is deleted"
            progress.log.info(f"{path} has no record, and {fate}.")
