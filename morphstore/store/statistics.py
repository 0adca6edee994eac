"""Small tables about a task, each kept under the digest of whatever else decides it."""

import pyarrow as pa

from morphstore.store.files import Files, Record
from morphstore.store.parts import read_tables, write_part


class Statistics:
    def __init__(self, own: Files, *bases: Files) -> None:
        self._own, self._all = own, (own, *bases)

    def add(self, task: str, key: str, table: pa.Table, about: Record) -> None:
        write_part(self._own, f"statistics/{task}/{key}", table, about)

    def replace(self, task: str, key: str, table: pa.Table | None) -> None:
        """The earlier tables go once this one is published."""
        earlier = self._own.records(self._own.root / "statistics" / task / key)
        if table is not None:
            self.add(task, key, table, {})
        for path in earlier:
            self._own.unpublish(path)

    def tables(self, task: str, key: str) -> list[pa.Table]:
        return read_tables(self._all, f"statistics/{task}/{key}")
