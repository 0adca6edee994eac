"""The versions of a user's encoder that a store has: one for each name and digest of its code."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from morphstore import hashing
from morphstore.encoders.identity import Model
from morphstore.encoders.sources import Source
from morphstore.encoders.usercode.loading import Code, code_on_disk
from morphstore.errors import ModelError
from morphstore.progress import log
from morphstore.store.catalog import Catalog, EncoderRecord

PREFIX = "encoder:"
_NO_CODE = "0"  # the version of a record from before code entered the fingerprint


@dataclass(frozen=True)
class OwnSource(Source):
    """Its `content` is NAME#VERSION, where the version is a digest of the code."""

    code: Code | None = None

    def register(self, catalog: Catalog) -> None:
        """The name alone means the version that was last used."""
        if self.code:
            record = {"content": self.content, "stamp": None}
            catalog.add_name(PREFIX + self.content.partition("#")[0], record)
            if is_importable(self.name.removeprefix(PREFIX)):
                files = sorted(map(str, self.code.files))
                catalog.add_name(self.name, record | {"written": self.code.written, "paths": files})


def is_importable(place: str) -> bool:
    return ":" in place


def recorded(
    place: str, code: Code | None, catalog: Catalog, storage: str, reading: bool
) -> Model | None:
    """The version that has today's code or, if there is no code to look at, the last one used."""
    known = catalog.name(PREFIX + place) or {}
    last = record_of(known.get("content", place), catalog, storage)
    if code is None:
        return model_of(place, last) if last else None
    if last and code.written == known.get("written"):
        return model_of(place, last, code)
    for record in sorted(catalog.encoders(), key=lambda record: -record.created):
        named = is_importable(place) or record.identity.get("encoder") == place
        if named and (record.identity.get("code"), record.storage) == (code.digest, storage):
            return model_of(place, record, code)
    if last and reading:
        times = [file.stat().st_mtime for file in code.files if file.exists()]
        if "code" not in last.identity and max(times, default=np.inf) < last.created:
            return model_of(place, last)
        log.warning(
            f"The store has no results of the code that {place} has now. For those of its earlier "
            f"code, give --model {PREFIX}{_content(last)}."
        )
    return None


def other_versions(record: EncoderRecord, catalog: Catalog) -> list[str]:
    """Values of --model for the records that differ from this one in their code, newest first."""
    name = record.identity.get("encoder")
    return [
        PREFIX + _content(other)
        for other in sorted(catalog.encoders() if name else (), key=lambda other: -other.created)
        if (other.identity.get("encoder"), other.storage) == (name, record.storage)
        and other.fingerprint != record.fingerprint
    ]


def record_of(content: str, catalog: Catalog, storage: str) -> EncoderRecord | None:
    return catalog.encoder(hashing.digest(identity_of(content, storage)))


def identity_of(content: str, storage: str) -> dict[str, Any]:
    name, _, code = content.rpartition("#") if "#" in content else (content, "", _NO_CODE)
    identity = {"encoder": name, "precision": "its own precision", "storage": storage}
    return identity if code == _NO_CODE else identity | {"code": code}


def model_of(place: str, record: EncoderRecord, code: Code | None = None) -> Model:
    return Model(OwnSource(PREFIX + place, _content(record), code=code), record)


def _content(record: EncoderRecord) -> str:
    return f"{record.identity['encoder']}#{record.identity.get('code', _NO_CODE)}"


def written_code(place: str, catalog: Catalog) -> Code | None:
    """Nothing runs. The store knows the files that only a run could find."""
    known = catalog.name(PREFIX + place) or {}
    try:
        plain = code_on_disk(place)
        whole = code_on_disk(place, map(Path, known.get("paths", ())))
    except OSError as error:
        raise ModelError(
            f"--model: cannot read {error.filename} ({error.strerror}). Check its permissions."
        ) from error
    return whole if whole and whole.written == known.get("written") else plain
