"""Putting task folders into --out, whole or not at all, and never at the cost of a user's file.

Tasks are written to a hidden folder, which studies do not search. Only when all are ready are
they moved into place, so bad input or a clash leaves --out as it was.
"""

import filecmp
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from morphstore.errors import InputError
from morphstore.progress import log
from morphstore.store.folder import sync


@dataclass
class Output:
    root: Path
    stage: Path
    overwrite: bool
    _ready: dict[str, str] = field(default_factory=dict)  # each accepted task's status

    def draft(self, task: str) -> Path:
        """An empty folder for a task's files."""
        (self.stage / task).mkdir(parents=True)
        return self.stage / task

    def accept(self, task: str) -> str:
        """Compare the finished draft with what is in its place, and say what will become of it."""
        draft, place = self.stage / task, self.root / task
        for folder in (place.parent, place):
            if os.path.lexists(folder) and not folder.is_dir():
                raise InputError(f"{folder}: a task's folder belongs here. Move this, or --out.")
        files = sorted(draft.iterdir())
        present = [file for file in files if os.path.lexists(place / file.name)]
        differing = [file for file in present if not _same(file, place / file.name)]
        if differing and not self.overwrite:
            raise InputError(
                f"{place / differing[0].name}: it exists, and differs from what would be written. "
                "Nothing was changed. Choose another --out, or pass --overwrite, which keeps a "
                f"copy in {self.root / '.replaced'}."
            )
        status = "replaced" if differing else "unchanged" if present == files else "written"
        if status == "unchanged":
            shutil.rmtree(draft)
        else:
            self._ready[task] = status
            for file in files:
                sync(file)
        return status

    def publish(self) -> None:
        backup = None
        for task, status in self._ready.items():
            draft, place = self.stage / task, self.root / task
            place.parent.mkdir(exist_ok=True)
            if status == "replaced":
                backup = backup or self._new_backup()
                _replace(place, draft, backup / task)
            elif place.exists():
                # Without train.tsv a folder is no task, so that goes in last.
                for file in sorted(draft.iterdir(), key=lambda file: file.name == "train.tsv"):
                    if not (place / file.name).exists():
                        file.rename(place / file.name)
            else:
                draft.rename(place)
            sync(place.parent)
        if backup:
            log.info(f"The tasks that were replaced are kept in {backup}.")

    def _new_backup(self) -> Path:
        (self.root / ".replaced").mkdir(exist_ok=True)
        stamp = time.strftime("%Y%m%d-%H%M%S-")
        return Path(tempfile.mkdtemp(prefix=stamp, dir=self.root / ".replaced"))


@contextmanager
def open_output(root: Path, overwrite: bool) -> Iterator[Output]:
    """Publish the accepted drafts if the block ends without an error."""
    created = [folder for folder in (root, *root.parents) if not os.path.lexists(folder)]
    try:
        root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=root) as stage:
            output = Output(root, Path(stage), overwrite)
            yield output
            output.publish()
    except OSError as error:
        cause = "it is a file" if os.path.isfile(root) else error.strerror or error  # noqa: PTH113
        raise InputError(
            f"--out: cannot write tasks in {root} ({cause}). Choose a folder that you may write "
            "in, on a disk with room."
        ) from error
    finally:
        for folder in created:
            with suppress(OSError):  # it holds tasks now
                folder.rmdir()


def _same(ours: Path, theirs: Path) -> bool:
    return theirs.is_file() and filecmp.cmp(ours, theirs, shallow=False)


def _replace(place: Path, draft: Path, kept: Path) -> None:
    """Swap the folders. What else the user has in the old one is in the new one too."""
    ours = [file.name for file in draft.iterdir()]
    shutil.copytree(
        place,
        draft,
        symlinks=True,
        ignore=lambda folder, _: ours if Path(folder) == place else [],
        dirs_exist_ok=True,
    )
    kept.parent.mkdir(exist_ok=True)
    place.rename(kept)
    try:
        draft.rename(place)
    except BaseException:
        if not place.exists():
            kept.rename(place)
        raise
