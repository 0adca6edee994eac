"""What a download held when it arrived, so that it can be checked again with no network."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, ValidationError

from morphstore import hashing
from morphstore.store.folder import Folder


class Receipt(BaseModel, frozen=True):
    commit: str
    files: dict[str, str]  # each one's SHA-256, by its path within the folder

    @classmethod
    def of(cls, commit: str, folder: Path, names: Iterable[str]) -> "Receipt":
        return cls(commit=commit, files={name: _sha256(folder / name) for name in sorted(names)})

    @property
    def digest(self) -> str:
        """Of the files alone: a server may compress one commit in different ways."""
        return hashing.digest(self.files)

    def missing(self, folder: Path) -> list[str]:
        return [name for name in self.files if not (folder / name).is_file()]

    def changed(self, folder: Path) -> list[str]:
        return [
            name
            for name, wanted in self.files.items()
            if (folder / name).is_file() and _sha256(folder / name) != wanted
        ]

    def write(self, path: Path) -> None:
        Folder(path.parent).write(path, hashing.canonical(self.model_dump()))


def read_receipt(path: Path) -> Receipt | None:
    try:
        return Receipt.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
