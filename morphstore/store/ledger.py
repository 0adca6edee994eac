"""Every result ever computed, filed under its task's digest."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from morphstore.store.files import Files
from morphstore.store.parts import read_parts, read_tables, write_part

EntryId = tuple[str, str | None]  # key and backend. Of entries that share one, the oldest counts.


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
    codelength: float | None = None  # of the train labels, in bits, for a control that codes them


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
        "codelength": pa.float64(),
    }
)


class Results(Mapping[str, Result]):
    """The oldest of a task's results under each key, from any backend or from the one named.

    A Shapley study has a thousand for each task, so they can also be read as arrays, by place.
    """

    def __init__(self, table: pa.Table, backend: str | None = None) -> None:
        self.table, self._backend = table, backend
        self._indices: dict[str | None, dict[str, int]] = {}

    def __getitem__(self, key: str) -> Result:
        return self.at(self._index(self._backend)[key])

    def at(self, place: int) -> Result:
        return Result(predictions=self._predictions[place], **self._fields[place])

    def __iter__(self) -> Iterator[str]:
        return iter(self._index(self._backend))

    def __len__(self) -> int:
        return len(self._index(self._backend))

    def of(self, backend: str | None) -> "Results":
        """The same table's results from this backend, or from any."""
        return self if backend == self._backend else Results(self.table, backend)

    def places(self, keys: Sequence[str], backend: str | None) -> NDArray[np.intp]:
        """Each key's place in the table, or -1 if it has no result."""
        index = self._index(backend)
        return np.array([index.get(key, -1) for key in keys], np.intp)

    def column(self, name: str) -> NDArray[Any]:
        return np.asarray(self.table[name].to_numpy())

    def predictions(self, places: NDArray[np.intp]) -> NDArray[np.int32]:
        """(places, test examples)"""
        flat = self.table["predictions"].combine_chunks().flatten().to_numpy()
        return np.asarray(flat.reshape(len(self.table), -1)[places])

    def _index(self, backend: str | None) -> dict[str, int]:
        if backend not in self._indices:
            keys = self.table["key"].to_pylist()
            own = np.flatnonzero(self.column("backend") == backend) if backend else range(len(keys))
            self._indices[backend] = {keys[place]: int(place) for place in reversed(own)}
        return self._indices[backend]

    @cached_property
    def _predictions(self) -> list[NDArray[np.int32]]:
        lists = self.table["predictions"].combine_chunks()
        flat = lists.values.to_numpy()
        return [flat[start:end] for start, end in pairwise(lists.offsets.to_pylist())]

    @cached_property
    def _fields(self) -> list[dict[str, Any]]:
        return list(self.table.drop_columns(["key", "settings", "predictions"]).to_pylist())


class Ledger:
    def __init__(self, own: Files, *bases: Files) -> None:
        self._own, self._all = own, (own, *bases)

    def add(self, task: str, entries: Sequence[Entry]) -> None:
        rows = [{"key": e.key, "settings": e.settings, **vars(e.result)} for e in entries]
        table = pa.Table.from_pylist(rows, _SCHEMA)
        has_codelength = any(entry.result.codelength is not None for entry in entries)
        self.add_table(task, table if has_codelength else table.drop_columns("codelength"))

    def add_table(self, task: str, table: pa.Table) -> None:
        write_part(self._own, f"ledger/{task}", table, {})

    def results(self, task: str, backend: str | None = None) -> Results:
        return Results(self.table(task), backend)

    def table(self, task: str) -> pa.Table:
        """Every entry, the oldest first."""
        return _oldest_first(read_tables(self._all, f"ledger/{task}"))

    def compact(self, task: str) -> None:
        """Merge a task's parts. The merged part is published before the old ones go."""
        parts = read_parts(self._own, f"ledger/{task}")
        if len(parts) < 2:
            return
        table = _oldest_first(list(parts.values()))
        oldest: dict[EntryId, int] = {}
        for place, entry in enumerate(entry_ids(table)):
            oldest.setdefault(entry, place)
        self.add_table(task, table.take(list(oldest.values())))
        for path in parts:
            self._own.unpublish(path)


def entry_ids(table: pa.Table) -> list[EntryId]:
    return list(zip(table["key"].to_pylist(), table["backend"].to_pylist(), strict=True))


def _oldest_first(tables: list[pa.Table]) -> pa.Table:
    """A part that lacks a column has nulls there."""
    table = pa.concat_tables(tables or [_SCHEMA.empty_table()], promote_options="default")
    order = pc.sort_indices(table, [(name, "ascending") for name in ("created", "key", "backend")])
    in_order = np.array_equal(order, np.arange(len(table)))  # as after `compact`: spare the copy
    return (table if in_order else table.take(order)).combine_chunks()
