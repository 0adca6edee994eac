"""Verifying and repairing a store, which other processes may be writing to."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath

from morphstore import progress
from morphstore.errors import DamageError
from morphstore.store import groups
from morphstore.store.files import DataFile, Files, VanishedError, data_of
from morphstore.store.medium import Stat
from morphstore.store.root import Store

# Unpublished data may belong to a running writer, but not if it has lain untouched this long.
_ABANDONED_SECONDS = 24 * 60 * 60

DAMAGED = "damaged"
_GROUP = "group"
_FOLDERS = {
    "name": "names",
    "encoder": "encoders",
    "choice": "choices",
    "note": "notes",
    "shelf": "features/*",
    "segment": "features/*/*",
    "ledger part": "ledger/*",
    "task": "tasks/*",
    "statistics": "statistics/*/*",
}


@dataclass(frozen=True)
class Check:
    kind: str
    path: str  # of the record, from the root
    status: str  # ok, damaged, or set aside
    problem: str | None


def verify(store: Store, repair: bool) -> list[Check]:
    """Check every published byte. A repair moves what fails into damaged/, and deletes nothing
    but rows that were never published. It also upgrades the store."""
    files = store.files
    found = [(kind, path) for kind, where in _FOLDERS.items() for path in records(files, where)]
    found += [(_GROUP, path) for path in groups.altered(files)]
    checks = []
    for kind, path in progress.tracked("Verifying", found):
        altered = f"{files.medium.show(path)} has been altered"
        problem = altered if kind == _GROUP else _problem(files, path)
        status = "ok" if problem is None else "set aside" if repair else "damaged"
        if status == "set aside":
            _set_aside(files, path)
        checks.append(Check(kind, path.relative_to(store.root).as_posix(), status, problem))
    tidy(files, repair)
    if repair:
        store.upgrade()
        groups.mark_all(files)
    return checks


def problems(store: Store) -> Iterator[str]:
    """What is damaged, features aside."""
    patterns = (where for where in _FOLDERS.values() if not where.startswith("features"))
    paths = (path for where in patterns for path in records(store.files, where))
    return filter(None, (_problem(store.files, path) for path in paths))


def records(files: Files, pattern: str) -> list[PurePath]:
    """Those in the folders that match. A glob would pass over a folder that it cannot read."""
    folders = [files.root]
    for part in pattern.split("/"):
        if part == "*":
            folders = [inner for folder in folders for inner in files.folders(folder)]
        else:
            folders = [folder / part for folder in folders]
    return [path for folder in folders for path in files.records(folder)]


def unpublished(files: Files) -> dict[PurePath, list[Stat]]:
    """Each segment, table or temporary file that has no record, with its files."""
    found: dict[PurePath, list[Stat]] = defaultdict(list)
    for top in dict.fromkeys(where.partition("/")[0] for where in _FOLDERS.values()):
        stats = files.walk(files.root / top)
        present = {stat.path for stat in stats}
        for stat in stats:
            parts = stat.path.relative_to(files.root).parts
            data = files.root.joinpath(*parts[:4])  # a segment's files lie deeper
            is_data = data.suffix in (".zarr", ".parquet") and not data.name.startswith(".")
            if data.suffix == ".tmp" or (is_data and data.with_suffix(".json") not in present):
                found[data].append(stat)
    return found


def tidy(files: Files, clear: bool) -> None:
    """Report data without a record, and perhaps clear what no writer can still own."""
    for path, stats in unpublished(files).items():
        record, touched = path.with_suffix(".json"), max(stat.modified for stat in stats)
        if files.exists(record):  # published since the listing
            continue
        if not clear or time.time() - touched <= _ABANDONED_SECONDS:
            fate = "is ignored; a repair or a prune clears it once it is a day old"
        elif path.suffix == ".parquet":  # results whose record was lost are still readable
            _set_aside(files, record)
            fate = "is set aside"
        else:
            with files.writing():
                files.medium.remove(path)
            fate = "is deleted"
        progress.log.info(f"{files.medium.show(path)} has no record, and {fate}.")


def _problem(files: Files, path: PurePath) -> str | None:
    try:
        record = files.read_record(path) or {}
        for name in record.get("files", {}):
            for _ in DataFile(files, path, record, name).read_all():
                pass
    except DamageError as error:
        return error.problem
    except VanishedError:
        pass
    return None


def _set_aside(files: Files, record: PurePath) -> None:
    with files.writing():
        for path in (record, *data_of(record)):
            files.medium.move(path, files.root / DAMAGED / path.relative_to(files.root))
