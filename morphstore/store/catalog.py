"""What is never pruned: model names, encoder records and each task's examples."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from morphstore import hashing
from morphstore.store.files import Files, Record
from morphstore.store.parts import read_parts, write_part
from morphstore.store.rows import STORAGES


@dataclass(frozen=True)
class EncoderRecord:
    """All that warm work needs to know of an encoder, so that it loads no model."""

    identity: dict[str, Any]  # everything that decides the rows' values
    name: str  # as it was first given
    layers: int
    dim: int
    causal: bool
    created: float

    @cached_property
    def fingerprint(self) -> str:
        return hashing.digest(self.identity)

    @property
    def storage(self) -> str:
        return str(self.identity["storage"])

    def row_bytes(self, layers: int | None = None) -> int:
        return (layers or self.layers) * self.dim * STORAGES[self.storage].itemsize


class Catalog:
    def __init__(self, files: Files) -> None:
        self._files = files

    def name(self, name: str) -> Record | None:
        """What a model's name resolved to when it was last used."""
        return self._files.read_record(self._name_path(name))

    def add_name(self, name: str, resolution: Record) -> None:
        self._ensure(self._name_path(name), {"name": name, **resolution})

    def encoder(self, fingerprint: str) -> EncoderRecord | None:
        record = self._files.read_record(self._encoder_path(fingerprint))
        return None if record is None else EncoderRecord(**record)

    def has_rows(self, fingerprint: str) -> bool:
        return bool(self._files.listing(self._files.root / "features" / fingerprint))

    def add_encoder(self, encoder: EncoderRecord) -> None:
        if self.encoder(encoder.fingerprint) is None:
            self._files.publish(self._encoder_path(encoder.fingerprint), asdict(encoder))

    def task_record(self, digest: str) -> Record | None:
        paths = self._files.records(self._task_folder(digest))
        return self._files.read_record(paths[0]) if paths else None

    def examples(self, digest: str) -> pa.Table | None:
        return next(iter(read_parts(self._files, self._task_folder(digest)).values()), None)

    def add_task(self, digest: str, examples: pa.Table, about: Record) -> None:
        if self.task_record(digest) is None:
            write_part(self._files, self._task_folder(digest), examples, about)

    def names(self) -> list[Record]:
        return self._records("names")

    def encoders(self) -> list[EncoderRecord]:
        return [EncoderRecord(**record) for record in self._records("encoders")]

    def tasks(self) -> dict[str, Record]:
        """By digest."""
        digests = (folder.name for folder in self._files.listing(self._files.root / "tasks"))
        return {digest: record for digest in digests if (record := self.task_record(digest))}

    def _records(self, folder: str) -> list[Record]:
        paths = self._files.records(self._files.root / folder)
        return list(filter(None, map(self._files.read_record, paths)))

    def _ensure(self, path: Path, record: Record) -> None:
        if self._files.read_record(path) != record:
            self._files.publish(path, record)

    def _name_path(self, name: str) -> Path:
        return self._files.root / "names" / f"{hashing.digest(name)}.json"

    def _encoder_path(self, fingerprint: str) -> Path:
        return self._files.root / "encoders" / f"{fingerprint}.json"

    def _task_folder(self, digest: str) -> Path:
        return self._files.root / "tasks" / digest
