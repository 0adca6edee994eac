"""Writing a file that the user has named, whole or not at all."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from morphstore.store.files import random_name
from morphstore.store.folder import sync


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` if the block ends without an error.

    As when a file is written in place, a link still leads to it, and it keeps its permissions.
    """
    if path.exists() and not path.is_file():  # a pipe has nothing to lose, and must stay a pipe
        yield path
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{random_name()}.tmp")
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            _take_permissions(draft, target)
        yield draft
        sync(draft)
        draft.replace(target)
    except OSError as error:
        error.filename = (
            str(path) if error.filename in (None, draft, str(draft)) else error.filename
        )
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def _take_permissions(draft: Path, target: Path) -> None:
    if not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "it is write-protected")
    status = target.stat()
    for owner in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError):  # only some users may give a file away
            os.chown(draft, *owner)
    with suppress(OSError):  # some file systems have no permissions
        shutil.copystat(target, draft)  # with its access lists. Writing then renews the time
