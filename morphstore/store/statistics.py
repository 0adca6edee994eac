"""Small tables about a task, each kept under the digest of whatever else decides it."""

from pathlib import Path

import pyarrow as pa

from morphstore.store.files import Files, Record
from morphstore.store.parts import read_parts, write_part


class Statistics:
    def __init__(self, files: Files) -> None:
        self._files = files

    def add(self, task: str, key: str, table: pa.Table, about: Record) -> None:
        write_part(self._files, self._folder(task, key), table, about)

    def tables(self, task: str, key: str) -> list[pa.Table]:
        return list(read_parts(self._files, self._folder(task, key)).values())

    def _folder(self, task: str, key: str) -> Path:
        return self._files.root / "statistics" / task / key
