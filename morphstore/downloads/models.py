"""Keeping a model in a Hugging Face cache, where transformers finds it with no network.

huggingface_hub checks only a download's size, and points a name at its commit before any file has
arrived. So files are staged and checked here, and the name is written last.
"""

import hashlib
import logging
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, ValidationError

from morphstore import hub
from morphstore.downloads import staging
from morphstore.downloads.receipts import Receipt, read_receipt, sha256
from morphstore.errors import ModelError, first_line
from morphstore.progress import log

if TYPE_CHECKING:
    from huggingface_hub.hf_api import RepoFile

# transformers loads the first of these that it finds.
_WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_ADAPTER = "adapter_config.json"
_ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
# Weights in any format, and other libraries' settings.
_NOT_TOKENIZER = re.compile(
    r".*\.(safetensors|index\.json)|(pytorch|adapter)_model.*|(?!tokenizer_config\.json).*config.*"
)


class _Index(BaseModel):
    weight_map: dict[str, str]


@dataclass(frozen=True)
class HubModel:
    """A model's place on the hub and in the cache, whose layout is huggingface_hub's."""

    name: str  # NAME or NAME@REVISION
    cache: Path

    @property
    def repository(self) -> str:
        return self.name.partition("@")[0]

    @property
    def folder(self) -> Path:
        return hub.folder(self.name, self.cache)

    def snapshot(self, commit: str) -> Path:
        return self.folder / "snapshots" / commit

    def receipt(self, commit: str) -> Path:
        return self.folder / ".fetched" / f"{commit}.json"


def fetch_model(
    model: HubModel, is_model_file: Callable[[str], bool]
) -> tuple[Path, Receipt, bool]:
    """The checked folder, its receipt, and whether the hub was needed."""
    with staging.explaining_errors(model.cache):
        commit = _commit(model)
        snapshot = model.snapshot(commit)
        if held := read_receipt(model.receipt(commit)):
            if not (faults := held.missing(snapshot) or held.changed(snapshot)):
                _point(model, commit)
                return snapshot, held, False
            log.warning(f"{snapshot / faults[0]} is missing or damaged.")
        listing = _listing(model, commit)
        adapter = _ADAPTER in listing
        config, formats = (_ADAPTER, _ADAPTER_WEIGHTS) if adapter else ("config.json", _WEIGHTS)
        weights = next((name for name in formats if name in listing), None)
        if weights is None or config not in listing:
            raise ModelError(
                f"--model: {model.name} has no {'config.json' if weights else 'PyTorch weights'}. "
                "Choose a model that transformers can load."
            )
        tokenizer = [n for n in listing if is_model_file(n) and not _NOT_TOKENIZER.fullmatch(n)]
        with staging.staging(model.folder) as stage:
            # Weights come last, so that a part of a model never loads: one that lacked only
            # tokenizer_config.json would run, and split words wrongly.
            names = [config, *tokenizer, weights]
            files = {name: _obtain(model, commit, listing[name], stage) for name in names}
            if weights.endswith(".json"):
                shards = _shards(model, snapshot / weights, listing)
                files |= {name: _obtain(model, commit, listing[name], stage) for name in shards}
            receipt = Receipt(commit=commit, files=files)
            receipt.write(stage / "receipt")
            staging.publish_file(stage / "receipt", model.receipt(commit))
        _point(model, commit)
    return snapshot, receipt, True


def _commit(model: HubModel) -> str:
    """A name keeps to the commit that was fetched, which stores may have recorded. Only a branch
    or a tag that is asked for by name moves."""
    from huggingface_hub import is_offline_mode

    last = hub.cached_commit(model.name, model.cache)
    if not last or not read_receipt(model.receipt(last)):
        with _hub_request(model):
            return hub.current_commit(model.name)
    if hub.is_moving(model.name) and not is_offline_mode():
        try:
            return hub.current_commit(model.name, hurried=True)
        except Exception as error:  # its own errors, and those of whichever HTTP client it uses
            log.warning(hub.unanswered(model.name, last, error))
    return last


def _point(model: HubModel, commit: str) -> None:
    if hub.cached_commit(model.name, model.cache) != commit:
        with staging.staging(model.folder) as stage:
            (stage / "reference").write_text(commit, "ascii")
            staging.publish_file(stage / "reference", hub.reference(model.name, model.cache))


def _listing(model: HubModel, commit: str) -> dict[str, "RepoFile"]:
    """The files at the top of the repository."""
    from huggingface_hub.hf_api import HfApi, RepoFile

    with _hub_request(model):
        api = HfApi(endpoint=hub.endpoint())
        entries = list(api.list_repo_tree(model.repository, revision=commit))
    return {e.path: e for e in entries if isinstance(e, RepoFile) and "/" not in e.path}


def _obtain(model: HubModel, commit: str, file: "RepoFile", stage: Path) -> str:
    """Put a file in the snapshot, unless a sound one is there, and return its SHA-256."""
    from huggingface_hub import hf_hub_download

    path = model.snapshot(commit) / file.path
    if path.is_file() and (digest := _verified_sha256(path, file)):
        return digest
    log.info(f"Downloading {file.path} of {model.name} ({file.size:,} bytes)")
    with _hub_request(model):
        staged = hf_hub_download(
            model.repository,
            file.path,
            revision=commit,
            local_dir=stage / "files",
            cache_dir=stage / "cache",  # or it would copy a damaged file from the real one
            endpoint=hub.endpoint(),
        )
    if not (digest := _verified_sha256(Path(staged), file)):
        raise ModelError(
            f"--model: {file.path} of {model.name} does not match the hub's checksum, and was not "
            "kept. Run the command again, or check HF_ENDPOINT."
        )
    # A plain file, as huggingface_hub writes where there are no links, survives any way of copying.
    staging.publish_file(Path(staged), path)
    return digest


def _verified_sha256(path: Path, file: "RepoFile") -> str | None:
    """None unless the file is as listed: a large one by its SHA-256, a small one by its git id."""
    digest = sha256(path)
    if file.lfs:
        return digest if digest == file.lfs.sha256 else None
    blob = hashlib.sha1(b"blob %d\0" % file.size, usedforsecurity=False)
    with path.open("rb") as content:
        hashlib.file_digest(content, lambda: blob)
    return digest if blob.hexdigest() == file.blob_id else None


def _shards(model: HubModel, index: Path, listing: Collection[str]) -> list[str]:
    try:
        shards = sorted(set(_Index.model_validate_json(index.read_bytes()).weight_map.values()))
    except ValidationError:
        shards = []
    if not shards or not set(shards) <= set(listing):
        raise ModelError(
            f"--model: {index.name} of {model.name} does not list weights that the model has. "
            "Choose another revision, as NAME@REVISION."
        )
    return shards


@contextmanager
def _hub_request(model: HubModel) -> Iterator[None]:
    """Turn any failure but the disk's into one message, and show bars only beside notices."""
    from huggingface_hub.utils.tqdm import (
        are_progress_bars_disabled,
        disable_progress_bars,
        enable_progress_bars,
    )

    hide = not log.isEnabledFor(logging.INFO) and not are_progress_bars_disabled()
    if hide:
        disable_progress_bars()
    try:
        yield
    except Exception as error:  # its own errors, and those of whichever HTTP client it uses
        if staging.is_full(error):
            raise
        raise ModelError(
            hub.gate_message(model.name, error)
            or f"--model: the hub did not supply {model.name} ({first_line(error)}). Check the "
            "spelling and the network; a private model needs `hf auth login`."
        ) from error
    finally:
        if hide:
            enable_progress_bars()
