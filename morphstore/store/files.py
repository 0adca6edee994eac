"""Durable, checked files. All of a store's input and output goes through here.

Data is synced first, and then published by a record: a small JSON file, written atomically, that
gives the size and checksum of each piece of each data file. Data without a record does not exist.
"""

import base64
import errno
import json
import secrets
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import google_crc32c
import numpy as np
from numpy.typing import NDArray

from morphstore import hashing
from morphstore.errors import DamageError, StoreError
from morphstore.store.medium import Medium, Place, Stat

ZARR_METADATA = "zarr.json"

Record = dict[str, Any]
Piece = tuple[int, int]  # size and CRC-32C


class VanishedError(StoreError):
    """What was being read has been unpublished meanwhile. The reader should look again."""


class UnusableError(StoreError):
    """The store is full, read-only or out of reach, so no task can go on."""


def piece_of(data: bytes) -> Piece:
    return len(data), google_crc32c.value(data)


def packed(pieces: Sequence[Piece]) -> str:
    """For a record. Thousands of pieces as a list would slow every lookup."""
    return base64.b64encode(np.array(pieces, "<u4").tobytes()).decode()


def size_of(record: Record, name: str) -> int:
    return int(_pieces_of(record, name)[:, 0].sum())


def _pieces_of(record: Record, name: str) -> NDArray[np.int64]:
    """A line for each piece of one of a record's files."""
    pieces = record["files"][name]
    if isinstance(pieces, str):
        pieces = np.frombuffer(base64.b64decode(pieces), "<u4")
    return np.array(pieces, np.int64).reshape(-1, 2)


def random_name() -> str:
    return secrets.token_hex(12)


@dataclass(frozen=True)
class Files:
    medium: Medium

    @property
    def root(self) -> PurePath:
        return self.medium.root

    @property
    def name(self) -> str:
        return self.medium.show(self.root)

    def records(self, folder: PurePath) -> list[PurePath]:
        paths = self.listing(folder)
        return [path for path in paths if path.suffix == ".json" and path.name != ZARR_METADATA]

    def folders(self, folder: PurePath) -> list[PurePath]:
        """A listing has only names. The folders wanted are named by digests, with no suffix."""
        return [path for path in self.listing(folder) if not path.suffix]

    def listing(self, folder: PurePath) -> list[PurePath]:
        """In a fixed order, without hidden files such as those that macOS leaves."""
        with self.reading():
            names = sorted(self.medium.names(folder))
        return [folder / name for name in names if not name.startswith(".")]

    def walk(self, folder: PurePath) -> list[Stat]:
        with self.reading():
            return list(self.medium.walk(folder))

    def exists(self, path: PurePath) -> bool:
        with self.reading(), suppress(FileNotFoundError):
            self.medium.size(path)
            return True
        return False

    def read_unchecked(self, path: PurePath) -> bytes | None:
        with self.reading(), suppress(FileNotFoundError):
            return self.medium.read(path)
        return None

    def read_record(self, path: PurePath) -> Record | None:
        if (text := self.read_unchecked(path)) is None:
            if isinstance(path, Path) and path.is_symlink():
                raise self.damage(path, "is a broken link")
            return None
        with suppress(ValueError, KeyError, TypeError):
            sealed = json.loads(text)
            if sealed["crc32c"] == self._seal(path, sealed["record"]):
                return dict(sealed["record"])
        raise self.damage(path, "fails its checksum")

    def read(self, path: PurePath, record: Record, name: str) -> bytes:
        return b"".join(DataFile(self, path, record, name).read_all())

    def write(self, path: PurePath, data: bytes, replace: bool = True) -> Piece:
        with self.writing():
            self.medium.write(path, data, replace)
        return piece_of(data)

    def publish(self, path: PurePath, record: Record, replace: bool = True) -> None:
        sealed = {"crc32c": self._seal(path, record), "record": record}
        self.write(path, hashing.canonical(sealed), replace)

    def unpublish(self, path: PurePath) -> None:
        """Delete a record and then its data."""
        with self.writing():
            for each in (path, *data_of(path)):
                self.medium.remove(each)

    def damage(self, path: PurePath, cause: str) -> DamageError:
        return DamageError(f"{self.medium.show(path)} {cause}", repair_advice(self.name))

    def vanished(self, path: PurePath) -> VanishedError:
        return VanishedError(f"{self.medium.show(path)} was removed while in use. Run again.")

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn the medium's OSError into a message with a remedy. `writing` does the same."""
        try:
            yield
        except OSError as error:
            raise (UnusableError if error.errno == errno.EHOSTUNREACH else StoreError)(
                f"Cannot read {error.filename or self.name} ({error.strerror}). "
                "Check the store's permissions, and that it can be reached."
            ) from error

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise UnusableError(
                    f"{self.medium.disk} is full. What the store already held is intact. Free "
                    "some space, as `morphstore store prune` does, and run the command again, or "
                    "choose another --store."
                ) from error
            if error.errno == errno.ENOSYS:
                raise UnusableError(
                    f"Cannot write to the store {self.name}: {error.strerror}."
                ) from error
            if error.errno == errno.EHOSTUNREACH:
                raise UnusableError(
                    f"Cannot write to the store {self.name} ({error.strerror}). Run the command "
                    "again when it is back. A higher AWS_MAX_ATTEMPTS waits longer."
                ) from error
            raise UnusableError(
                f"Cannot write to the store {self.name} ({error.strerror}). Check its "
                "permissions. To only read it, give it as --base, with a --store of your own."
            ) from error

    def _seal(self, path: PurePath, record: Record) -> int:
        """The checksum covers the record's place too, so that one copied over another fails."""
        return piece_of(hashing.canonical([path.relative_to(self.root).as_posix(), record]))[1]


class DataFile:
    """The file that the record at `path` calls `name`. Each piece is checked as it is read."""

    def __init__(self, files: Files, path: PurePath, record: Record, name: str) -> None:
        self._files, self._record_path, self._path = files, path, path.parent / name
        sizes, self._checksums = _pieces_of(record, name).T
        self.offsets = np.concatenate([[0], np.cumsum(sizes)])  # of each piece, and of the end

    def read_all(self) -> Iterator[bytes]:
        return self.read([range(n, n + 1) for n in range(len(self._checksums))])

    def read(self, runs: Sequence[range], cache: bool = True) -> Iterator[bytes]:
        """Each run of pieces, in one block."""
        files, path, offsets = self._files, self._path, self.offsets
        with files.reading():
            try:
                # A file of one piece is read at once, which spares a bucket one request.
                whole = [files.medium.read(path)] if len(self._checksums) == 1 else None
                size = len(whole[0]) if whole else files.medium.size(path)
                if size != offsets[-1]:
                    raise files.damage(path, f"has {size:,} bytes, not {offsets[-1]:,}")
                spans = [
                    (int(offsets[r.start]), int(offsets[r.stop] - offsets[r.start])) for r in runs
                ]
                blocks = whole or files.medium.read_spans(path, spans, cache)
                for run, data in zip(runs, blocks, strict=True):
                    self._check(run, data)
                    yield data
            except (OSError, DamageError) as error:
                # Servers fail in many ways on an object that is removed while they send it.
                if not files.exists(self._record_path):
                    raise files.vanished(path) from None
                if isinstance(error, FileNotFoundError):
                    raise files.damage(path, "is missing") from None
                raise

    def _check(self, run: range, data: bytes) -> None:
        first, *ends = self.offsets[run.start : run.stop + 1].tolist()
        block, start = np.frombuffer(data, np.uint8), first  # whose slices are no copies
        for end, wanted in zip(ends, self._checksums[run.start : run.stop].tolist(), strict=True):
            piece = block[start - first : end - first]
            if len(piece) != end - start or google_crc32c.value(piece) != wanted:
                raise self._files.damage(self._path, f"fails its checksum at byte {start}")
            start = end


def repair_advice(store: Place) -> str:
    return (
        f"Run `morphstore store verify --repair --store {shlex.quote(str(store))}`; "
        "the next sweep then redoes only what was damaged."
    )


def data_of(record: PurePath) -> list[PurePath]:
    """Where a record's data may be."""
    return [record.with_suffix(".zarr"), record.with_suffix(".parquet")]
