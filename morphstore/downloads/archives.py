"""Unpacking what `git archive` writes: a gzipped tar of one folder, which names its commit.

tarfile only reads here. Nothing but plain files and their folders is ever created, with our own
permissions, so no link exists that could lead a later entry out of the folder.
"""

import gzip
import shutil
import tarfile
import zlib
from pathlib import Path

from morphstore.downloads import transfer
from morphstore.downloads.receipts import Receipt
from morphstore.downloads.sources import COMMIT, Repository
from morphstore.progress import log

# The first paper's 247 tasks are 741 files.
_LIMIT_ENTRIES = 100_000


class ArchiveError(Exception):
    """What is wrong, worded to follow the archive's URL."""


def unpack(archive: Path, repository: Repository, folder: Path) -> Receipt:
    try:
        _check_gzip(archive)
        with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r:") as tar:
            commit = _commit(tar, repository)
            names = _write_files(tar, repository, folder)
            # tarfile stops in silence at a bad header, or none. Only zeros follow the true end.
            rest = stream.read(transfer.BLOCK_BYTES)
            if not rest or any(rest):
                raise EOFError
    except EOFError as error:
        raise ArchiveError("is cut short") from error
    except (gzip.BadGzipFile, zlib.error, tarfile.TarError, ValueError) as error:
        raise ArchiveError(f"is damaged, or is not a .tar.gz archive ({error})") from error
    if not any(map(repository.is_data, names)):
        raise ArchiveError(f"has no {'data/ folder' if repository.subfolder else '.conllu file'}")
    return Receipt.of(commit, folder, names)


def _check_gzip(archive: Path) -> None:
    """gzip checks its CRC and length only at the very end, which tarfile does not reach."""
    with gzip.open(archive) as stream:
        while stream.read(transfer.BLOCK_BYTES):
            if stream.tell() > transfer.LIMIT_BYTES:
                raise ArchiveError(f"unpacks to more than {transfer.LIMIT_BYTES:,} bytes")


def _commit(tar: tarfile.TarFile, repository: Repository) -> str:
    commit = tar.pax_headers.get("comment", "")
    if not COMMIT.fullmatch(commit):
        raise ArchiveError("names no commit, so `git archive` did not make it")
    if repository.commit not in (None, commit):
        raise ArchiveError(f"is of another commit, {commit}")
    return commit


def _write_files(tar: tarfile.TarFile, repository: Repository, folder: Path) -> list[str]:
    names = []
    for count, entry in enumerate(tar, start=1):
        if count > _LIMIT_ENTRIES:
            raise ArchiveError(f"has more than {_LIMIT_ENTRIES:,} entries")
        parts = entry.name.split("/")
        if {"", ".", ".."} & set(parts):
            raise ArchiveError(f"has an entry that is not inside its folder, {entry.name!r}")
        name = "/".join(parts[1:])
        if entry.isdir() or not repository.keeps(name):
            continue
        content = tar.extractfile(entry) if entry.isreg() and not entry.issparse() else None
        if content is None:
            log.warning(f"{repository.name}: leaving out {name!r}, which is not a plain file.")
            continue
        path = folder / name.encode().decode()  # refuse a name that is not UTF-8
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                shutil.copyfileobj(content, file)
        except (FileExistsError, NotADirectoryError) as error:
            raise ArchiveError(f"has two entries at {name!r}") from error
        names.append(name)
    return names
