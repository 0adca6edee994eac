"""Every result ever computed, filed under its task's digest."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from morphstore.store.files import Files
from morphstore.store.parts import read_parts, write_part


@dataclass(frozen=True)
class Result:
    dev_accuracy: float
    test_accuracy: float
    test_f1: float
    predictions: NDArray[np.int32]  # for each test example, an index into the sorted labels
    layer_weights: Sequence[float] | None = None
    epochs: int | None = None
    best_epoch: int | None = None
    backend: str | None = None
    build: str | None = None
    seconds: float = 0.0
    created: float = field(default_factory=time.time)


@dataclass(frozen=True)
class Entry:
    key: str
    settings: str  # the JSON that the key hashes, so that the ledger explains itself
    result: Result


_SCHEMA = pa.schema(
    {
        "key": pa.string(),
        "settings": pa.string(),
        "dev_accuracy": pa.float64(),
        "test_accuracy": pa.float64(),
        "test_f1": pa.float64(),
        "predictions": pa.list_(pa.int32()),
        "layer_weights": pa.list_(pa.float32()),
        "epochs": pa.int32(),
        "best_epoch": pa.int32(),
        "backend": pa.string(),
        "build": pa.string(),
        "seconds": pa.float64(),
        "created": pa.float64(),
    }
)


class Ledger:
    def __init__(self, files: Files) -> None:
        self._files = files

    def add(self, task: str, entries: Sequence[Entry]) -> None:
        rows = [{"key": e.key, "settings": e.settings, **vars(e.result)} for e in entries]
        write_part(self._files, self._folder(task), pa.Table.from_pylist(rows, _SCHEMA), {})

    def results(self, task: str, backend: str | None = None) -> dict[str, Result]:
        """The oldest result under each key, from any backend or from the one named."""
        table = _oldest_first(list(read_parts(self._files, self._folder(task)).values()))
        lists = table["predictions"].combine_chunks()
        flat, ends = lists.values.to_numpy(), lists.offsets.to_numpy()
        results: dict[str, Result] = {}
        for i, row in enumerate(table.drop_columns(["settings", "predictions"]).to_pylist()):
            if backend is None or row["backend"] == backend:
                key = row.pop("key")
                results.setdefault(key, Result(predictions=flat[ends[i] : ends[i + 1]], **row))
        return results

    def compact(self, task: str) -> None:
        """Merge a task's parts. The merged part is published before the old ones go."""
        parts = read_parts(self._files, self._folder(task))
        if len(parts) < 2:
            return
        table = _oldest_first(list(parts.values()))
        first: dict[tuple[str, str], int] = {}
        names = zip(table["key"].to_pylist(), table["backend"].to_pylist(), strict=True)
        for i, name in enumerate(names):
            first.setdefault(name, i)
        write_part(self._files, self._folder(task), table.take(list(first.values())), {})
        for path in parts:
            self._files.unpublish(path)

    def _folder(self, task: str) -> Path:
        return self._files.root / "ledger" / task


def _oldest_first(tables: list[pa.Table]) -> pa.Table:
    table = pa.concat_tables([_SCHEMA.empty_table(), *tables])
    return table.sort_by([(column, "ascending") for column in ("created", "key", "backend")])
