"""Tables, published as Parquet files. Parquet has no checksum of its own by default."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from morphstore.store.files import Files, Record, VanishedError, random_name


def write_part(files: Files, folder: Path, table: pa.Table, about: Record) -> None:
    path = folder / f"{random_name()}.parquet"
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer, compression="zstd")
    piece = files.write(path, buffer.getvalue().to_pybytes())
    record = {**about, "rows": len(table), "files": {path.name: [piece]}}
    files.publish(path.with_suffix(".json"), record)


def read_parts(files: Files, folder: Path) -> dict[Path, pa.Table]:
    """Every published table in a folder, under the path of its record."""
    while True:
        try:
            return {path: _read_part(files, path) for path in files.records(folder)}
        except VanishedError:
            continue  # another process has merged parts, and the new listing has the merged one


def _read_part(files: Files, path: Path) -> pa.Table:
    record = files.read_record(path)
    if record is None:
        raise VanishedError(f"{path} was removed while in use. Run again.")
    data = files.read(path, record, path.with_suffix(".parquet").name)
    return pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)
