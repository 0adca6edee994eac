"""A probe outside the store: probe.safetensors, and probe.json, which describes it."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import safetensors.numpy
from pydantic import TypeAdapter

from morphstore import hashing
from morphstore.downloads.staging import publish_folder
from morphstore.errors import InputError
from morphstore.probes.ridge import RIDGE
from morphstore.probes.structural import TREE
from morphstore.probes.weights import Weights
from morphstore.progress import log
from morphstore.store.files import random_name
from morphstore.store.folder import remove
from morphstore.tasks.examples import Kind

# The format that each optional tensor needs, and each kind of task or head. A probe is written in
# the lowest that holds it.
_FORMATS = {"scale": 2, "centre": 3, "span": 4, "pair": 4, "sentence": 4, RIDGE: 4, TREE: 4}
FORMAT = max(_FORMATS.values())
DESCRIPTION, TENSORS = "probe.json", "probe.safetensors"


@dataclass(frozen=True)
class EncoderDescription:
    name: str  # a hub name, or the path that the folder or file had
    kind: str  # as in --model: pretrained, random, random-layers, fasttext or encoder
    seed: int | None  # of a random model's weights
    commit: str | None  # a hub model's
    hash: str | None  # of a local model's files
    precision: str
    layers: int
    dim: int
    fingerprint: str
    storage: str = "float16"
    substitute: str | None = None  # for a model with no mask token
    bos: bool = False  # a beginning-of-text token was added to what the tokenizer gives
    language: str | None = None  # for a model that must be told it
    base_commit: str | None = None  # of the hub model under an adapter


@dataclass(frozen=True)
class Description:
    classes: tuple[str, ...]  # none if it predicts a number
    encoder: EncoderDescription
    nfc: bool
    perturbation: str
    pooling: str
    layers: tuple[int, ...]
    concat: bool
    head: str
    relu: bool
    bfloat16_input: bool
    task: dict[str, Any]
    training: dict[str, Any]
    scores: dict[str, float]
    ledger: dict[str, Any]  # the result that it stands for, and how far it departs from that

    @property
    def kind(self) -> Kind:
        kind: Kind = self.task.get("kind", "word")
        return kind


@dataclass(frozen=True)
class Exported:
    about: Description
    weights: Weights


def exported_folder(place: Path) -> Path | None:
    """The folder of an exported probe, given that or either of its files."""
    if place.name in (DESCRIPTION, TENSORS):
        return place.parent
    with suppress(OSError):  # the task readers report it
        if (place / DESCRIPTION).exists() or (place / TENSORS).exists():
            return place
    return None


def check_destination(folder: Path) -> None:
    """What can be refused before any training."""
    try:
        if exported_folder(folder) == folder or not folder.exists():
            return
        occupied = not folder.is_dir() or any(folder.iterdir())
    except OSError as error:
        raise _unwritable(folder, error) from error
    # The folder is replaced whole, which would leave a shell that is in it nowhere.
    if occupied or folder.samefile("."):
        cause = "holds other files" if occupied else "is the current folder"
        raise InputError(
            f"--export: {folder} {cause if folder.is_dir() else 'is a file'}. Give a new folder."
        )


def save(probe: Exported, folder: Path) -> None:
    """Both files appear by one rename, which fails if the folder has anything in it."""
    tensors = safetensors.numpy.save(probe.weights.tensors)
    parts = (*probe.weights.tensors, probe.about.kind, probe.about.head)
    version = max(_FORMATS.get(name, 1) for name in parts)
    record = {"format": version, **asdict(probe.about), "tensors_sha256": _sha256(tensors)}
    text = json.dumps(record | {"checksum": hashing.digest(record)}, indent=2, ensure_ascii=False)
    staged = folder.resolve().with_name(f".{random_name()}.tmp")
    try:
        staged.mkdir(parents=True)
        (staged / TENSORS).write_bytes(tensors)
        (staged / DESCRIPTION).write_text(f"{text}\n", encoding="utf-8")
        published = publish_folder(staged, folder.resolve())
    except OSError as error:
        raise _unwritable(folder, error) from error
    finally:
        with suppress(OSError):
            remove(staged)
    if published:
        log.info(f"Exported the probe to {folder}.")
    elif _holds(folder, probe):
        log.info(f"{folder} already holds this probe.")
    else:
        raise InputError(
            f"--export: {folder} holds another probe, or a damaged one. Give a new folder, or "
            "remove that one."
        )


def load(folder: Path) -> Exported:
    path = folder / DESCRIPTION
    text = _read(path)
    try:
        record = json.loads(text)
        version = int(record["format"])
    except (ValueError, KeyError, TypeError):
        raise _damaged(path, "it is not the JSON of an exported probe") from None
    if version > FORMAT:
        raise InputError(
            f"{path} has format {version}, and this morphstore reads up to format {FORMAT}. "
            "Upgrade morphstore."
        )
    if record.pop("checksum", None) != hashing.digest(record):
        raise _damaged(path, "it fails its checksum, so it has been edited or damaged")
    tensors = _read(folder / TENSORS)
    if _sha256(tensors) != record.get("tensors_sha256"):
        raise _damaged(folder / TENSORS, f"it is damaged, or is not the one that {path} describes")
    about = TypeAdapter(Description).validate_python(record)
    weights = Weights(safetensors.numpy.load(tensors), about.relu, about.bfloat16_input)
    return Exported(about, weights)


def _holds(folder: Path, probe: Exported) -> bool:
    try:
        held = load(folder)
    except InputError:
        return False
    theirs, ours = (safetensors.numpy.save(p.weights.tensors) for p in (held, probe))
    return theirs == ours and held.about.ledger["key"] == probe.about.ledger["key"]


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise _damaged(path, f"cannot read it ({error.strerror})") from error


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path}: {cause}. Copy both of the probe's files again, or export it anew.")


def _unwritable(folder: Path, error: OSError) -> InputError:
    return InputError(f"--export: cannot write {folder} ({error.strerror}). Give another folder.")
