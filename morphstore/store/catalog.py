"""What is never pruned: model names, encoder records, notes and each task's examples."""

from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any

import pyarrow as pa

from morphstore import hashing
from morphstore.store.files import Files, Record
from morphstore.store.parts import read_tables, write_part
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
    uneven: bool = False  # its layers differ widely in scale, so probes standardise them
    sample: list[float] | None = None  # of a user's own encoder's values, to notice a change

    @cached_property
    def fingerprint(self) -> str:
        return hashing.digest(self.identity)

    @property
    def storage(self) -> str:
        return str(self.identity["storage"])

    def row_bytes(self, layers: int | None = None) -> int:
        return (layers or self.layers) * self.dim * STORAGES[self.storage].itemsize


class Catalog:
    """The store's own records come before its base's, and it gets a copy of each that it uses."""

    def __init__(self, own: Files, *bases: Files) -> None:
        self._own, self._all = own, (own, *bases)

    def name(self, name: str) -> Record | None:
        """What a model's name resolved to when it was last used."""
        return self._record(f"names/{hashing.digest(name)}.json")

    def add_name(self, name: str, resolution: Record) -> None:
        path = self._own.root / "names" / f"{hashing.digest(name)}.json"
        if self._own.read_record(path) != (record := {"name": name, **resolution}):
            self._own.publish(path, record)

    def encoder(self, fingerprint: str) -> EncoderRecord | None:
        record = self._record(f"encoders/{fingerprint}.json")
        return None if record is None else EncoderRecord(**record)

    def has_rows(self, fingerprint: str) -> bool:
        return any(files.listing(files.root / "features" / fingerprint) for files in self._all)

    def add_encoder(self, encoder: EncoderRecord) -> None:
        path = self._own.root / "encoders" / f"{encoder.fingerprint}.json"
        if self._own.read_record(path) is None:
            # A field at its default is left out, since an older release may not know it.
            defaults = {field.name: field.default for field in fields(encoder)}
            record = {
                name: value
                for name, value in asdict(encoder).items()
                if value is not defaults[name]
            }
            self._own.publish(path, record)

    def agree(self, question: object, answer: Record) -> Record:
        """The answer of whichever process gave one first."""
        path = self._own.root / "choices" / f"{hashing.digest(question)}.json"
        while (first := self._own.read_record(path)) is None:
            self._own.publish(path, answer, replace=False)
        return first

    def add_note(self, about: Record, note: Record) -> None:
        """What a sweep was given that no key holds. It replaces any note about the same."""
        path = self._own.root / "notes" / f"{hashing.digest(about)}.json"
        if self._own.read_record(path) != (record := {"about": about, **note}):
            self._own.publish(path, record)

    def notes(self) -> list[Record]:
        return self._records("notes")

    def task_record(self, digest: str) -> Record | None:
        return next(filter(None, (_task_record(files, digest) for files in self._all)), None)

    def owns_task(self, digest: str) -> bool:
        return _task_record(self._own, digest) is not None

    def examples(self, digest: str) -> pa.Table | None:
        return next(iter(read_tables(self._all, f"tasks/{digest}")), None)

    def add_task(self, digest: str, examples: pa.Table, about: Record) -> None:
        if not self.owns_task(digest):
            write_part(self._own, f"tasks/{digest}", examples, about)

    def names(self) -> list[Record]:
        return self._records("names")

    def encoders(self) -> list[EncoderRecord]:
        return [EncoderRecord(**record) for record in self._records("encoders")]

    def tasks(self) -> dict[str, Record]:
        """By digest."""
        digests = self._names("tasks")
        return {digest: record for digest in digests if (record := self.task_record(digest))}

    def _record(self, path: str) -> Record | None:
        return next(filter(None, (f.read_record(f.root / path) for f in self._all)), None)

    def _records(self, folder: str) -> list[Record]:
        paths = (f"{folder}/{name}" for name in self._names(folder) if name.endswith(".json"))
        return list(filter(None, map(self._record, paths)))

    def _names(self, folder: str) -> list[str]:
        return sorted({path.name for f in self._all for path in f.listing(f.root / folder)})


def _task_record(files: Files, digest: str) -> Record | None:
    paths = files.records(files.root / "tasks" / digest)
    return files.read_record(paths[0]) if paths else None
