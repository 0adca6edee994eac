"""Every result ever computed: a table for each task, with a result's condition in its columns."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from morphstore.store import format1
from morphstore.store.files import Files
from morphstore.store.parts import read_parts, read_tables, write_part
from morphstore.store.rows import Indices

EntryId = tuple[str, str | None]  # key and backend. Of entries that share one, the oldest counts.
_OTHERS = ("codelength", "penalty")


@dataclass(frozen=True)
class Result:
    metrics: Mapping[str, float]  # each name begins with dev_ or test_, or is in _OTHERS
    # For each test example an index into the sorted labels, or one float, or a line of floats.
    predictions: NDArray[Any]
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
    settings: str  # the JSON that the key hashes, so that the key can be checked
    condition: Mapping[str, Any]  # the same as columns, one of which is `learner`
    result: Result


# Every other column is a metric or a part of the condition.
_SCHEMA = pa.schema(
    {
        "key": pa.string(),
        "settings": pa.string(),
        "predictions": pa.list_(pa.int32()),
        "outcomes": pa.list_(pa.float64()),  # in place of `predictions`, if they are floats
        "outcome_width": pa.int32(),  # if each example has a line of them
        "layer_weights": pa.list_(pa.float32()),
        "epochs": pa.int32(),
        "best_epoch": pa.int32(),
        "backend": pa.string(),
        "build": pa.string(),
        "seconds": pa.float64(),
        "created": pa.float64(),
    }
)


class Results(Mapping[str, Result]):
    """The oldest of a task's results under each key, from any backend or from the one named.

    A Shapley study has a thousand for each task, so they can also be read as arrays, by place.
    """

    def __init__(self, table: pa.Table, backend: str | None = None) -> None:
        self.table, self._backend = table, backend
        self._columns: dict[str, NDArray[Any]] = {}
        self._flat: dict[str, tuple[NDArray[Any], NDArray[np.int32]]] = {}

    def __getitem__(self, key: str) -> Result:
        return self.at(self._places[key])

    def __contains__(self, key: object) -> bool:
        return key in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def of(self, backend: str | None) -> "Results":
        """The same table's results from this backend, or from any."""
        return self if backend == self._backend else Results(self.table, backend)

    def at(self, place: int) -> Result:
        facts = {name: self.table[name][place].as_py() for name in _SCHEMA.names[5:]}
        metrics = {name: self.table[name][place].as_py() for name in self.metrics}
        known = {name: value for name, value in metrics.items() if value is not None}
        return Result(known, self.predictions([place])[0], **facts)

    @cached_property
    def metrics(self) -> list[str]:
        names = self.table.column_names
        return [name for name in names if name.startswith(("dev_", "test_", *_OTHERS))]

    def column(self, name: str) -> NDArray[Any]:
        """With None where a result lacks it."""
        if name not in self._columns:
            cells = (
                self.table[name] if name in self.table.column_names else pa.nulls(len(self.table))
            )
            if cells.null_count == len(cells):
                self._columns[name] = np.full(len(cells), None)
            elif cells.null_count:
                self._columns[name] = np.array(cells.to_pylist(), object)
            else:
                self._columns[name] = cells.to_numpy()
        return self._columns[name]

    def predictions(self, places: Sequence[int] | Indices) -> NDArray[Any]:
        """(places, test examples) or (places, test examples, width), of results of one shape."""
        own = np.asarray(places, np.intp)
        for name in ("predictions", "outcomes"):
            flat, starts = self._lists(name)
            if size := starts[own[0] + 1] - starts[own[0]]:
                break
        # Every window of that size, as a view. NumPy's own function for it is ten times as slow.
        windows = np.ndarray((len(flat) - size + 1, size), flat.dtype, flat, 0, flat.strides * 2)
        lines = windows[starts[own]]
        width = self.column("outcome_width")[own[0]]
        return np.asarray(lines.reshape(len(own), -1, width) if width else lines)

    def groups(self, varying: Collection[str]) -> Iterator[tuple[dict[str, Any], Indices]]:
        """The conditions without some columns or their nulls, each with its results' places."""
        table, others = self.table, {*_SCHEMA.names, *self.metrics, *varying}
        names = [name for name in table.column_names if name not in others]
        numbers = np.zeros(len(table), np.intp)
        for column in (table[name].chunk(0) for name in names):
            if not column[1:].equals(column[:-1]):  # most are constant
                key = _as_key(column).dictionary_encode(null_encoding="encode").indices.to_numpy()
                numbers = np.unique(numbers * len(table) + key, return_inverse=True)[1]
        firsts = np.sort(np.unique(numbers, return_index=True)[1])
        for first, cells in zip(firsts, table.select(names).take(firsts).to_pylist(), strict=False):
            known = {name: value for name, value in cells.items() if value is not None}
            yield known, np.flatnonzero(numbers == numbers[first])

    @cached_property
    def _places(self) -> dict[str, int]:
        keys, backend = self.table["key"].to_pylist(), self._backend
        own = np.flatnonzero(self.column("backend") == backend) if backend else range(len(keys))
        return {keys[place]: int(place) for place in reversed(own)}

    def _lists(self, name: str) -> tuple[NDArray[Any], NDArray[np.int32]]:
        """A column's lists end to end, and where each starts."""
        if name not in self._flat:
            lists = self.table[name].chunk(0)
            self._flat[name] = lists.values.to_numpy(), lists.offsets.to_numpy()
        return self._flat[name]


class Ledger:
    def __init__(self, own: Files, *bases: Files, upgrade: Callable[[], None]) -> None:
        """`upgrade` brings the store to the format of what is about to be written."""
        self._own, self._all, self._upgrade = own, (own, *bases), upgrade

    def add(self, task: str, entries: Sequence[Entry]) -> None:
        self.add_table(task, table_of(entries))

    def add_table(self, task: str, table: pa.Table) -> None:
        self._upgrade()
        write_part(self._own, f"ledger/{task}", table, {})

    def has(self, task: str) -> bool:
        return any(files.records(files.root / "ledger" / task) for files in self._all)

    def results(self, task: str) -> Results:
        return Results(self.table(task))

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


def table_of(entries: Sequence[Entry]) -> pa.Table:
    fixed = [{"key": e.key, "settings": e.settings, **_cells(e.result)} for e in entries]
    table = pa.Table.from_pylist(fixed, _SCHEMA)
    rest = [{**entry.condition, **entry.result.metrics} for entry in entries]
    for name in dict.fromkeys(name for row in rest for name in row):
        table = table.append_column(name, pa.array([row.get(name) for row in rest]))
    return table


def _cells(result: Result) -> dict[str, Any]:
    own = result.predictions
    if own.dtype.kind != "f":
        return vars(result)
    width = own.shape[1] if own.ndim > 1 else None
    outcomes = own.astype(np.float64).ravel()
    return vars(result) | {"predictions": None, "outcomes": outcomes, "outcome_width": width}


def entry_ids(table: pa.Table) -> list[EntryId]:
    return list(zip(table["key"].to_pylist(), table["backend"].to_pylist(), strict=True))


def _as_key(column: pa.Array) -> pa.Array:
    """Arrow cannot compare lists one by one."""
    is_list = pa.types.is_list(column.type)
    return pc.binary_join(column.cast(pa.list_(pa.string())), ",") if is_list else column


def _oldest_first(parts: list[pa.Table]) -> pa.Table:
    """A part that lacks a column has nulls there."""
    tables = [p if "learner" in p.column_names else format1.with_conditions(p) for p in parts]
    table = pa.concat_tables(tables or [_SCHEMA.empty_table()], promote_options="permissive")
    order = pc.sort_indices(table, [(name, "ascending") for name in ("created", "key", "backend")])
    in_order = np.array_equal(order, np.arange(len(table)))  # as after `compact`: spare the copy
    return (table if in_order else table.take(order)).combine_chunks()
