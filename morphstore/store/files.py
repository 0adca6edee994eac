"""Durable, checked files. All of a store's input and output goes through here.

Data is synced first, and then published by a record: a small JSON file, written atomically, that
gives the size and checksum of each piece of each data file. Data without a record does not exist.
"""

import errno
import fcntl
import json
import os
import secrets
import shlex
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import google_crc32c

from morphstore import hashing
from morphstore.errors import DamageError, StoreError

Record = dict[str, Any]
Piece = tuple[int, int]  # size and CRC-32C


class VanishedError(StoreError):
    """What was being read has been unpublished meanwhile. The reader should look again."""


def piece_of(data: bytes) -> Piece:
    return len(data), google_crc32c.value(data)


def random_name() -> str:
    return secrets.token_hex(12)


@dataclass(frozen=True)
class Files:
    root: Path

    def records(self, folder: Path) -> list[Path]:
        return [path for path in self.listing(folder) if path.suffix == ".json"]

    def listing(self, folder: Path) -> list[Path]:
        """In a fixed order, without hidden files such as those that macOS leaves."""
        with self.reading(), suppress(FileNotFoundError, NotADirectoryError):
            return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
        return []

    def read_record(self, path: Path) -> Record | None:
        with self.reading(), suppress(FileNotFoundError):
            text = path.read_bytes()
            with suppress(ValueError, KeyError, TypeError):
                sealed = json.loads(text)
                if sealed["crc32c"] == self._seal(path, sealed["record"]):
                    return dict(sealed["record"])
            raise self.damage(path, "fails its checksum")
        if path.is_symlink():
            raise self.damage(path, "is a broken link")
        return None

    def read_pieces(
        self, path: Path, record: Record, name: str, numbers: Iterable[int] | None = None
    ) -> Iterator[bytes]:
        """Checked pieces (by default all) of the file that the record at `path` calls `name`."""
        pieces = record["files"][name]
        offsets = [0, *accumulate(size for size, _ in pieces)]
        data_path = path.parent / name
        with self.reading():
            try:
                file = data_path.open("rb")
            except FileNotFoundError:
                if path.exists():
                    raise self.damage(data_path, "is missing") from None
                raise VanishedError(f"{data_path} was removed while in use. Run again.") from None
            with file:
                size = os.fstat(file.fileno()).st_size
                if size != offsets[-1]:
                    raise self.damage(data_path, f"has {size:,} bytes, not {offsets[-1]:,}")
                for number in range(len(pieces)) if numbers is None else numbers:
                    file.seek(offsets[number])
                    data = file.read(pieces[number][0])
                    if piece_of(data) != tuple(pieces[number]):
                        raise self.damage(
                            data_path, f"fails its checksum at byte {offsets[number]}"
                        )
                    yield data

    def read(self, path: Path, record: Record, name: str) -> bytes:
        return b"".join(self.read_pieces(path, record, name))

    def write(self, path: Path, data: bytes) -> Piece:
        """Replace a file atomically, and make that durable."""
        temporary = path.with_name(f".{random_name()}.tmp")
        with self.writing():
            self.make_folder(path.parent)
            try:
                temporary.write_bytes(data)
                sync(temporary)
                temporary.replace(path)
            finally:
                temporary.unlink(missing_ok=True)
            sync(path.parent)
        return piece_of(data)

    def publish(self, path: Path, record: Record) -> None:
        self.write(path, hashing.canonical({"crc32c": self._seal(path, record), "record": record}))

    def unpublish(self, path: Path) -> None:
        """Delete a record and then its data."""
        with self.writing():
            path.unlink(missing_ok=True)
            sync(path.parent)
            for data in data_of(path):
                remove(data)

    def make_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            self.make_folder(folder.parent)
            folder.mkdir(exist_ok=True)
            sync(folder.parent)

    def damage(self, path: Path, cause: str) -> DamageError:
        return DamageError(f"{path} {cause}", repair_advice(self.root))

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"Cannot read {error.filename or self.root} ({error.strerror}). "
                "Check the store's permissions and its disk."
            ) from error

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise StoreError(
                    f"The disk that holds {self.root} is full. What the store already held is "
                    "intact. Free some space and run the command again, or choose another --store."
                ) from error
            raise StoreError(
                f"Cannot write to the store {self.root} ({error.strerror}). "
                "Check its permissions, or choose another --store."
            ) from error

    def _seal(self, path: Path, record: Record) -> int:
        """The checksum covers the record's place too, so that one copied over another fails."""
        return piece_of(hashing.canonical([path.relative_to(self.root).as_posix(), record]))[1]


def repair_advice(root: Path) -> str:
    return (
        f"Run `morphstore store verify --repair --store {shlex.quote(str(root))}`; "
        "the next sweep then redoes only what was damaged."
    )


def data_of(record: Path) -> list[Path]:
    """Where a record's data may be."""
    return [record.with_suffix(".zarr"), record.with_suffix(".parquet")]


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if hasattr(fcntl, "F_FULLFSYNC"):  # on macOS, fsync stops at the drive's cache
            with suppress(OSError):  # network file systems lack it
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
