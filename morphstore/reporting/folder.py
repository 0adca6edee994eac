"""Putting a report into a folder, which may hold an earlier report and the user's own work."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePosixPath

from morphstore.hashing import digest_bytes
from morphstore.progress import log
from morphstore.store.saving import replacing
from morphstore.tasks.read.records import some

_MANIFEST = ".morphstore-report"  # the digest and name of each file that a report wrote

Entry = tuple[str, str]


@dataclass(frozen=True)
class _Earlier:
    folder: Path
    entries: set[Entry]  # the digest is empty where a manifest has only names
    written: int  # the manifest's time

    def is_untouched(self, name: str) -> bool:
        """By content alone, so that a new version that the user has put in place is ours again."""
        path = self.folder / name
        return path.is_file() and digest_bytes(path.read_bytes()) in {d for d, _ in self.entries}

    def seems_untouched(self, name: str) -> bool:
        """A report writes its manifest last. But copying a folder changes the times."""
        path = self.folder / name
        listed = ("", name) in self.entries and path.is_file()
        return listed and path.stat().st_mtime_ns <= self.written

    def is_ours(self, name: str) -> bool:
        return self.is_untouched(name) or self.seems_untouched(name)


def update_folder(folder: Path, files: Mapping[str, bytes]) -> dict[str, str]:
    """Return the name that each file got. None replaces an earlier one until all are written."""
    earlier = _read_manifest(folder)
    places = {name: _place(name, data, earlier) for name, data in files.items()}
    new = {places[name]: data for name, data in files.items()}
    changed = [name for name, data in new.items() if not _holds(folder / name, data)]
    left = {n for _, n in earlier.entries if n not in {*new, *files} and (folder / n).is_file()}
    gone = [name for name in left if earlier.is_ours(name) and not (folder / name).is_symlink()]
    entries = {(digest_bytes(data), name) for name, data in new.items()}
    for inner in sorted({(folder / name).parent for name in new}, reverse=True):
        inner.mkdir(parents=True, exist_ok=True)
    with ExitStack() as drafts:
        for name in changed:
            drafts.enter_context(replacing(folder / name)).write_bytes(new[name])
        doubtful = [name for name in (*changed, *gone) if earlier.seems_untouched(name)]
        copied = _keep_copies(folder, doubtful)
        known = {entry for entry in earlier.entries if entry[0]}
        _write_manifest(folder, entries | known | copied)  # in case the rest is cut short
    for name in gone:
        (folder / name).unlink()
    _write_manifest(folder, entries)
    if aside := [f"{folder / name} (new: {at})" for name, at in places.items() if at != name]:
        log.warning("Keeping what you have edited or put there:\n  " + "\n  ".join(aside))
    if kept := left.difference(gone):
        log.warning(f"Keeping {some(kept)}, which you have edited. This report has no such file.")
    return places


def _place(name: str, data: bytes, earlier: _Earlier) -> str:
    """Its own name or, if the user has that, one such as methods.new.tex."""
    path, place = PurePosixPath(name), name
    for number in count(1):
        there = earlier.folder / place
        if not os.path.lexists(there) or _holds(there, data) or earlier.is_ours(place):
            break
        place = str(path.with_suffix(f".new{number if number > 1 else ''}{path.suffix}"))
    return place


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.read_bytes() == data


def _keep_copies(folder: Path, names: list[str]) -> set[Entry]:
    if names:
        copies = Path(tempfile.mkdtemp(prefix="earlier-", dir=folder))
        for name in names:
            (copies / name).parent.mkdir(exist_ok=True)
            shutil.copy2(folder / name, copies / name)
        log.warning(
            f"The earlier report has no record of its contents, so {copies} has a copy of each "
            "file that this one replaces. Delete it if you edited none of them."
        )
    return {(digest_bytes((folder / name).read_bytes()), name) for name in names}


def _read_manifest(folder: Path) -> _Earlier:
    path = folder / _MANIFEST
    if not path.exists():
        return _Earlier(folder, set(), 0)
    lines = (line.rpartition(" ") for line in path.read_text(errors="replace").splitlines())
    entries = {(digest, name) for digest, _, name in lines if _is_inside(PurePosixPath(name))}
    return _Earlier(folder, entries, path.stat().st_mtime_ns)


def _is_inside(name: PurePosixPath) -> bool:
    return not name.is_absolute() and ".." not in name.parts and len(name.parts) in (1, 2)


def _write_manifest(folder: Path, entries: Iterable[Entry]) -> None:
    with replacing(folder / _MANIFEST) as draft:
        draft.write_text("".join(f"{digest} {name}\n" for digest, name in sorted(entries)))
