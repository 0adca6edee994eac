"""Copying all but the features from one store into another. Doing so twice adds nothing."""

import time
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np
import pyarrow as pa

from morphstore import hashing
from morphstore.progress import counted, log
from morphstore.store.ledger import EntryId, Results, entry_ids
from morphstore.store.root import Store

STUDIES = "studies"


@dataclass(frozen=True)
class Merged:
    """One task's results."""

    task: str | None
    id: str
    results: int
    added: int


def merge(source: Store, target: Store) -> list[Merged]:
    """Results come last, so that after an interruption none lacks its task or its model."""
    target.create()
    _merge_names(source, target)
    noted = [note["about"] for note in target.catalog.notes()]
    for note in source.catalog.notes():
        if note["about"] not in noted:
            target.catalog.add_note(note["about"], note)
    # As the newest, a record leaves what `--precision auto` means in the target as it was.
    for encoder in sorted(source.catalog.encoders(), key=lambda encoder: encoder.created):
        target.catalog.add_encoder(replace(encoder, created=time.time()))
    tasks = source.catalog.tasks()
    for digest, record in tasks.items():
        known = target.catalog.task_record(digest)
        if not known and (examples := source.catalog.examples(digest)):
            target.catalog.add_task(digest, examples, record)
        elif known and known["name"] != record["name"]:
            log.warning(
                f"{record['name']} is {known['name']} in this store, and keeps that name and its "
                "metadata."
            )
    for folder in source.files.listing(source.root / "statistics"):
        for inner in source.files.listing(folder):
            copy_statistics(source, target, folder.name, inner.name)
    merged = []
    for folder in source.files.listing(source.root / "ledger"):
        name, table = tasks.get(folder.name, {}).get("name"), source.ledger.table(folder.name)
        added = _merge_results(table, target, folder.name, name or folder.name)
        merged.append(Merged(name, folder.name, len(set(entry_ids(table))), added))
    return sorted(merged, key=lambda each: each.task or "")


def _merge_names(source: Store, target: Store) -> None:
    for record in source.catalog.names():
        known = target.catalog.name(record["name"])
        if known is None:
            target.catalog.add_name(record["name"], record)
        elif known.get("content") != record.get("content"):
            log.warning(
                f"{record['name']} is revision {known['content'][:8]} in this store, and the "
                f"imported results are of {record['content']}. The name keeps its meaning here."
            )


def copy_statistics(source: Store, target: Store, task: str, key: str) -> None:
    held = target.statistics.tables(task, key)
    for table in source.statistics.tables(task, key):
        if not any(table["created"].equals(own["created"]) for own in held):
            target.statistics.add(task, key, table, {})


def _merge_results(table: pa.Table, target: Store, task: str, name: str) -> int:
    """Add those that are new or older than the target's, and return how many are new.

    The oldest result under a key counts, so stores that exchange results come to agree.
    """
    held = target.ledger.table(task)
    oldest: dict[EntryId, float] = {}
    for entry, created in zip(entry_ids(held), held["created"].to_pylist(), strict=True):
        oldest.setdefault(entry, created)
    entries = enumerate(zip(entry_ids(table), table["created"].to_pylist(), strict=True))
    new = [place for place, (entry, created) in entries if created < oldest.get(entry, np.inf)]
    if not new:
        return 0
    target.ledger.add_table(task, table.take(new))
    target.ledger.compact(task)
    before, after = Results(held), target.ledger.results(task)
    if changed := sum(
        not np.array_equal(result.predictions, after[key].predictions, equal_nan=True)
        for key, result in before.items()
    ):
        log.warning(
            f"{name}: both stores had {counted(changed, 'result')} that differ, as those of two "
            "backends or processors may. The imported ones are older, and now count."
        )
    return len(set(entry_ids(table.take(new))) - oldest.keys())


def merge_studies(source: Store, target: Store) -> list[PurePath]:
    """The target's paths of the source's study files. Another of the same name is kept."""
    paths = []
    for file in source.files.listing(source.root / STUDIES):
        data, path = source.files.read_unchecked(file) or b"", target.root / STUDIES / file.name
        if target.files.read_unchecked(path) not in (None, data):
            path = path.with_stem(f"{path.stem}-{hashing.digest_bytes(data)[:8]}")
        if not target.files.exists(path):
            target.files.write(path, data)
        paths.append(path)
    return paths
