"""Keeping a repository's data in the cache."""

from pathlib import Path

from morphstore.downloads import staging
from morphstore.downloads.archives import ArchiveError, unpack
from morphstore.downloads.receipts import Receipt, read_receipt
from morphstore.downloads.sources import Repository, parse_mirror
from morphstore.downloads.staging import DownloadError
from morphstore.downloads.transfer import download
from morphstore.progress import counted, log
from morphstore.store.folder import Folder

# Inside the folder, so that one rename publishes both.
_RECEIPT = ".fetched.json"


def fetch_repository(
    repository: Repository, cache: Path, mirror: str
) -> tuple[Path, Receipt, bool]:
    """The checked folder, its receipt, and whether anything was downloaded."""
    folder = repository.folder(cache)
    with staging.explaining_errors(cache):
        if held := read_receipt(folder / _RECEIPT):
            _refuse_changes(folder, held)
            if not (missing := held.missing(folder)):
                return folder, held, False
            log.warning(f"{folder} has lost {counted(len(missing), 'file')}.")
        url = repository.url(parse_mirror(mirror))  # only now: a mirror's drive may have gone since
        with staging.staging(cache) as stage:
            staged = stage / repository.name
            log.info(f"Downloading {url}")
            download(url, stage / "archive")
            try:
                receipt = unpack(stage / "archive", repository, staged)
            except ArchiveError as error:
                raise DownloadError(
                    f"{url} {error}. Nothing of it was kept. "
                    "Run the command again, or give another --mirror."
                ) from error
            receipt.write(staged / _RECEIPT)
            if not staging.publish_folder(staged, folder):
                _complete(folder, staged, receipt, url)
    return folder, receipt, True


def _complete(folder: Path, staged: Path, receipt: Receipt, url: str) -> None:
    """The folder has lost files, perhaps its receipt too, or another process was quicker."""
    held = read_receipt(folder / _RECEIPT)
    if held and held != receipt:
        raise DownloadError(
            f"{url} (commit {receipt.commit}) differs from what was fetched into {folder} "
            f"(commit {held.commit}). Give another --mirror, or move that folder away to accept it."
        )
    _refuse_changes(folder, receipt)
    for name in (*receipt.missing(folder), _RECEIPT):
        Folder(folder).write(folder / name, (staged / name).read_bytes())


def _refuse_changes(folder: Path, receipt: Receipt) -> None:
    """A changed file may be the user's own work, so it is never replaced."""
    if changed := receipt.changed(folder):
        others = f" (with {counted(len(changed) - 1, 'other file')})" if changed[1:] else ""
        raise DownloadError(
            f"{folder / changed[0]}{others} has changed since it was fetched. "
            "Move it away or delete it, and run the command again to restore it."
        )
