"""A store in a folder, on a local disk or a network file system. Files take the umask."""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO

from morphstore import machine
from morphstore.store.files import random_name
from morphstore.store.medium import Span, Stat

# Linux caches a file in pages of up to this size, and drops only those that a range covers whole.
_LARGEST_PAGE = 2 << 20


@contextmanager
def _gone_as_missing() -> Iterator[None]:
    """NFS calls a file stale once another machine has removed it."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ESTALE, errno.ENOTDIR):
            raise FileNotFoundError(errno.ENOENT, error.strerror, error.filename) from error
        raise


@dataclass(frozen=True)
class Folder:
    root: Path

    @property
    def disk(self) -> str:
        return f"The disk that holds {self.root}"

    def show(self, path: PurePath) -> str:
        return str(path)

    def free(self) -> int:
        return machine.free_disk(self.root)

    def keeps_removed(self) -> bool:
        return False

    def names(self, folder: PurePath) -> list[str]:
        with suppress(FileNotFoundError), _gone_as_missing():
            return os.listdir(folder)  # noqa: PTH208 (a Path for each name would take longer)
        return []

    def walk(self, folder: PurePath) -> Iterator[Stat]:
        for path in (Path(folder, name) for name in self.names(folder)):
            if path.is_dir():
                yield from self.walk(path)
                continue
            with suppress(FileNotFoundError), _gone_as_missing():
                status = path.stat()
                yield Stat(path, status.st_size, status.st_mtime)

    def size(self, path: PurePath) -> int:
        with _gone_as_missing():
            return Path(path).stat().st_size

    def read(self, path: PurePath) -> bytes:
        with _gone_as_missing():
            return Path(path).read_bytes()

    def read_spans(self, path: PurePath, spans: Sequence[Span], cache: bool) -> Iterator[bytes]:
        with _gone_as_missing(), Path(path).open("rb", buffering=0) as file:
            if spans and 2 * sum(size for _, size in spans) < sum(spans[-1]) - spans[0][0]:
                # The system then reads these side by side, and guesses at nothing between them.
                _advise(file, "RANDOM", 0, 0)
                for offset, size in spans:
                    _advise(file, "WILLNEED", offset, size)
            for offset, size in spans:
                data = os.pread(file.fileno(), size, offset)
                while len(data) < size and (
                    rest := os.pread(file.fileno(), size - len(data), offset + len(data))
                ):
                    data += rest
                yield data
                if not cache:
                    start = max(0, offset - _LARGEST_PAGE)
                    _advise(file, "DONTNEED", start, offset + size - start)

    def write(self, path: PurePath, data: bytes, replace: bool = True) -> None:
        temporary = Path(path).with_name(f".{random_name()}.tmp")
        _make_folder(temporary.parent)
        try:
            temporary.write_bytes(data)
            sync(temporary)
            if replace:
                temporary.replace(path)
            else:
                with suppress(FileExistsError):
                    Path(path).hardlink_to(temporary)
        finally:
            temporary.unlink(missing_ok=True)
        sync(temporary.parent)

    def begin(self, path: PurePath) -> IO[bytes]:
        _make_folder(Path(path).parent)
        return Path(path).open("wb")

    def finish(self, path: PurePath, file: IO[bytes]) -> None:
        file.close()
        sync(Path(path))
        sync(Path(path).parent)

    def remove(self, path: PurePath) -> None:
        with suppress(FileNotFoundError), _gone_as_missing():
            remove(Path(path))
            sync(Path(path).parent)

    def move(self, path: PurePath, place: PurePath) -> None:
        _make_folder(Path(place).parent)
        with suppress(FileNotFoundError), _gone_as_missing():
            shutil.move(path, place)


def _advise(file: IO[bytes], advice: str, offset: int, size: int) -> None:
    if hasattr(os, "posix_fadvise"):
        with suppress(OSError):
            os.posix_fadvise(file.fileno(), offset, size, getattr(os, f"POSIX_FADV_{advice}"))


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync(folder.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if hasattr(fcntl, "F_FULLFSYNC"):  # on macOS, fsync stops at the drive's cache
            with suppress(OSError):  # network file systems lack it
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    except OSError as error:
        if error.errno != errno.EINVAL or not path.is_dir():  # some of them sync no folder
            raise
    finally:
        os.close(descriptor)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)  # NFS keeps a file that is open elsewhere
        if forbidden := [p for p, _, _ in os.walk(path) if not os.access(p, os.W_OK)]:
            raise PermissionError(errno.EACCES, f"{forbidden[0]} is write-protected")
    else:
        path.unlink(missing_ok=True)
