"""A hidden folder in the cache, which a download leaves by a rename once it has been checked.

Each process has its own, so there are no locks.
"""

import errno
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from morphstore.errors import MorphstoreError
from morphstore.store.files import random_name
from morphstore.store.folder import remove, sync

_PREFIX = ".partial-"
# No download takes this long, so anything older was left by a process that was killed.
_ABANDONED_SECONDS = 24 * 60 * 60


class DownloadError(MorphstoreError):
    """A download failed or is not what was asked for, or the cache cannot take it."""


def clear_abandoned(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):  # its owner may be removing it
            if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                remove(path)


@contextmanager
def staging(parent: Path) -> Iterator[Path]:
    clear_abandoned(parent.glob(f"{_PREFIX}*"))
    folder = parent / f"{_PREFIX}{random_name()}"
    try:
        folder.mkdir(parents=True)
        yield folder
    finally:
        with suppress(OSError):
            remove(folder)


def publish_folder(staged: Path, path: Path) -> bool:
    """False if a folder with something in it is already there."""
    for written in (*staged.rglob("*"), staged):
        sync(written)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        staged.rename(path)
    except OSError as error:
        if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
            return False
        raise
    sync(path.parent)
    return True


@contextmanager
def explaining_errors(cache: Path) -> Iterator[None]:
    """Turn the file system's errors into one message."""
    try:
        yield
    except OSError as error:
        if is_full(error):
            raise DownloadError(
                f"The disk that holds {cache} is full. What the cache already held is intact. "
                "Free some space and run the command again, or choose another --cache."
            ) from error
        raise DownloadError(
            f"Cannot use {error.filename or cache} ({error.strerror}). "
            "Check the path and its permissions, or choose another --cache."
        ) from error


def is_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
