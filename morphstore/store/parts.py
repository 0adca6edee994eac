"""Tables, published as Parquet files. Parquet has no checksum of its own by default."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePath

import pyarrow as pa
import pyarrow.parquet as pq

from morphstore.store.files import Files, Record, VanishedError, random_name


def write_part(files: Files, folder: str, table: pa.Table, about: Record) -> None:
    path = files.root / folder / f"{random_name()}.parquet"
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer, compression="zstd")
    piece = files.write(path, buffer.getvalue().to_pybytes())
    record = {**about, "rows": len(table), "files": {path.name: [piece]}}
    files.publish(path.with_suffix(".json"), record)


def read_parts(files: Files, folder: str) -> dict[PurePath, pa.Table]:
    """Every published table in a folder, under the path of its record.

    A listing made while another process merges parts may have neither them nor the merged one. So
    the folder is listed until that shows nothing new.
    """
    parts: dict[PurePath, pa.Table] = {}
    seen: set[PurePath] = set()
    listings, new = 0, list[PurePath]()
    while new or listings < 2:
        new = [path for path in files.records(files.root / folder) if path not in seen]
        listings += 1
        seen.update(new)
        for path in new:
            with suppress(VanishedError):
                parts[path] = _read_part(files, path)
    return parts


def read_tables(stores: Iterable[Files], folder: str) -> list[pa.Table]:
    return [table for files in stores for table in read_parts(files, folder).values()]


def _read_part(files: Files, path: PurePath) -> pa.Table:
    record = files.read_record(path)
    if record is None:
        raise files.vanished(path)
    data = files.read(path, record, path.with_suffix(".parquet").name)
    return pq.ParquetFile(pa.BufferReader(data), pre_buffer=False).read(use_threads=False)
