"""From a model's name to an encoder's fingerprint, offline whenever the store has seen the name."""

import hashlib
import re
import shlex
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from morphstore import hashing
from morphstore.errors import ModelError
from morphstore.machine import user_path
from morphstore.progress import log
from morphstore.store.catalog import Catalog, EncoderRecord
from morphstore.store.files import Record
from morphstore.store.rows import STORAGE

PRECISIONS = ("float32", "bfloat16", "float16")

# Raise it when alignment.py would give the same words other ids, or read another piece.
ALIGNMENT_VERSION = 1

# The names that transformers gives to weights, settings and every kind of vocabulary. Notes, scores
# and training state beside them are not the model.
_MODEL_FILE = re.compile(
    r".*\.(safetensors|model|spm|codes|tokenizer)|pytorch_model.*"
    r"|.*(config|index|token|vocab|merges|dict|word_).*\.(json|txt|pkl|bin)"
)


@dataclass(frozen=True)
class Source:
    """Where a model's weights and tokenizer are, and a digest of them."""

    name: str  # NAME, NAME@REVISION, or a folder's absolute path
    content: str  # the hub's commit, or the hash of the folder
    stamp: str | None = None  # for a folder, a digest of its files' sizes and times

    @property
    def location(self) -> tuple[str, str | None]:
        """The name and revision to give transformers."""
        return (self.name, None) if self.stamp else (self.name.partition("@")[0], self.content)

    def check_unchanged(self) -> None:
        if self.stamp and self.stamp != _stamp(Path(self.name)):
            raise ModelError(
                f"--model: the folder {self.name} is gone or has changed since it was "
                "fingerprinted. Put the model there, and run the command again."
            )


@dataclass(frozen=True)
class Model:
    source: Source
    encoder: EncoderRecord

    def register(self, catalog: Catalog) -> None:
        catalog.add_encoder(self.encoder)
        resolution = {"content": self.source.content, "stamp": self.source.stamp}
        catalog.add_name(self.source.name, resolution)


def split_label(text: str) -> tuple[str, str]:
    """The label and the model of `LABEL=MODEL`. A folder such as runs/lr=0.1 has no label."""
    label, equals, model = text.partition("=")
    if equals and label and model and "/" not in label and not Path(text).exists():
        return label, model
    return text, text


def is_hub_name(text: str) -> bool:
    return re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?(@\S+)?", text) is not None


def is_model_file(name: str) -> bool:
    return _MODEL_FILE.fullmatch(name) is not None


def recorded_model(name: str, precision: str, catalog: Catalog) -> Model | None:
    """The model as the store knows it, with no network and no import of torch."""
    source = _local_source(name, catalog)
    return _recorded(source, precision, catalog) if source else None


def resolve_model(name: str, precision: str, device: str, catalog: Catalog) -> Model:
    """The model as the store knows it or, failing that, as the hub or its folder describes it."""
    source = _local_source(name, catalog) or Source(name, _hub_commit(name))
    if model := _recorded(source, precision, catalog):
        return model

    from morphstore.encoders.checkpoint import read_shape
    from morphstore.encoders.precision import fastest_precision

    layers, dim = read_shape(source)
    if precision == "auto":  # a repair may have set aside the record of rows that are still there
        held = [p for p in PRECISIONS if catalog.has_rows(hashing.digest(_identity(source, p)))]
        precision = held[0] if held else fastest_precision(device)
    identity = _identity(source, precision)
    return Model(source, EncoderRecord(identity, source.name, layers, dim, False, time.time()))


def tokenizer_source(name: str, catalog: Catalog) -> Source:
    """The source that `resolve_model` finds, but a folder may hold a tokenizer alone."""
    return _local_source(name, catalog, whole=False) or Source(name, _hub_commit(name))


def _identity(source: Source, precision: str) -> dict[str, Any]:
    return {
        "weights": source.content,
        "tokenizer": source.content,
        "mask_token": None,  # the tokenizer's own
        "randomisation": None,
        "precision": precision,
        "storage": STORAGE.name,
        "alignment": ALIGNMENT_VERSION,
    }


def _recorded(source: Source, precision: str, catalog: Catalog) -> Model | None:
    precisions = PRECISIONS if precision == "auto" else (precision,)
    encoders = filter(
        None, (catalog.encoder(hashing.digest(_identity(source, p))) for p in precisions)
    )
    oldest = min(encoders, key=lambda encoder: encoder.created, default=None)
    return Model(source, oldest) if oldest else None


def _local_source(name: str, catalog: Catalog, whole: bool = True) -> Source | None:
    """A folder's source, or a hub name's if the store has resolved it before."""
    path = user_path(name)
    folder = str(path.resolve())
    if path.is_dir():
        return _folder_source(Path(folder), catalog.name(folder), whole)
    if known := catalog.name(name) or catalog.name(folder):
        if known["stamp"]:
            log.warning(f"The folder {name} is gone. Using the model that was last there.")
        return Source(known["name"], known["content"], known["stamp"])
    if path.exists() or not is_hub_name(name):
        cause = "a file" if path.exists() else "neither a folder nor a hub name"
        raise ModelError(
            f"--model: {name} is {cause}. Give a folder written by save_pretrained, "
            "or a hub name such as FacebookAI/xlm-roberta-base."
        )
    return None


def _folder_source(folder: Path, known: Record | None, whole: bool) -> Source:
    if whole and not (folder / "config.json").exists():
        raise ModelError(
            f"--model: {folder} has no config.json. Give a folder written by save_pretrained."
        )
    try:
        stamp = _stamp(folder)
        if known and known["stamp"] == stamp:
            return Source(str(folder), known["content"], stamp)
        hashes = {}
        for path in _model_files(folder):
            with path.open("rb") as file:
                hashes[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ModelError(
            f"--model: cannot read {error.filename} ({error.strerror}). Check its permissions."
        ) from error
    return Source(str(folder), hashing.digest(hashes), stamp)


def _model_files(folder: Path) -> list[Path]:
    paths = sorted(folder.glob("[!.]*"))
    return [path for path in paths if path.is_file() and is_model_file(path.name)]


def _stamp(folder: Path) -> str:
    """The change time is there because copying can keep the other two."""
    stats = {path.name: path.stat() for path in _model_files(folder)}
    return hashing.digest({n: (s.st_size, s.st_mtime_ns, s.st_ctime_ns) for n, s in stats.items()})


def _hub_commit(name: str) -> str:
    import huggingface_hub

    repository, _, revision = name.partition("@")
    offline = huggingface_hub.is_offline_mode()
    try:
        return huggingface_hub.resolve_revision(
            repository, revision=revision or None, local_files_only=offline
        ).resolved
    except Exception as error:  # its own errors, and those of whichever HTTP client it uses
        if offline:
            raise ModelError(
                f"--model: there is no folder {name}, the Hugging Face cache has no model of that "
                "name, and HF_HUB_OFFLINE is set. Where there is a network, run "
                f"`morphstore fetch --model {shlex.quote(name)}`, and set HF_HUB_CACHE as it says."
            ) from error
        raise ModelError(
            f"--model: there is no folder {name}, and the hub did not supply a model of that name "
            f"({first_line(error)}). Check the spelling and the network; a private or gated model "
            "needs `hf auth login`."
        ) from error


def first_line(error: Exception) -> str:
    """Libraries' errors run to paragraphs."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
