"""What task.json records of how a task was made from treebanks."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from morphstore.tasks.metadata import Metadata


class Credit(BaseModel, frozen=True):
    """A treebank that a task's sentences are from."""

    name: str
    licence: str | None
    files: tuple[str, ...]
    shares: tuple[int, ...] | None  # of train, dev and test, if it was split on request


class Provenance(Metadata):
    """All that `morphstore tasks` writes. With no time or path in it, reruns give equal bytes."""

    sources: tuple[Credit, ...]
    seed: int
    constraints: dict[str, Any] | None = None
    where: list[str] | None = None
    dropped_classes: list[str] | None = None

    def write(self, folder: Path) -> None:
        text = self.model_dump_json(indent=2, exclude_unset=True)
        (folder / "task.json").write_text(f"{text}\n", encoding="utf-8", newline="\n")
