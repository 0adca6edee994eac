"""Keeping a model in a Hugging Face cache, where transformers finds it with no network.

huggingface_hub downloads and checks the files. It is given a commit, since it would point a name
at its commit before any file has arrived.
"""

import logging
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from morphstore import hub
from morphstore.downloads import staging
from morphstore.downloads.receipts import Receipt, read_receipt
from morphstore.errors import ModelError
from morphstore.progress import log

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


def fetch_model(
    name: str, cache: Path, is_model_file: Callable[[str], bool]
) -> tuple[Path, Receipt, bool]:
    """The checked folder of NAME or NAME@REVISION, its receipt, and whether the hub was needed."""
    with staging.explaining_errors(cache):
        commit = _commit(name, cache)
        snapshot = hub.snapshot(name, cache, commit)
        held = read_receipt(_receipt(name, cache, commit))
        if held and (faults := held.missing(snapshot) or held.changed(snapshot)):
            log.warning(f"{snapshot / faults[0]} is missing or damaged.")
            held = None
        receipt = held or _download(name, cache, commit, is_model_file)
        hub.point(name, cache, commit)
    return snapshot, receipt, not held


def _receipt(name: str, cache: Path, commit: str) -> Path:
    return hub.folder(name, cache) / ".fetched" / f"{commit}.json"


def _commit(name: str, cache: Path) -> str:
    """A name keeps to the commit that was fetched, which stores may have recorded. Only a branch
    or a tag that is asked for by name moves."""
    from huggingface_hub import is_offline_mode

    last = hub.cached_commit(name, cache)
    fetched = last if last and read_receipt(_receipt(name, cache, last)) else None
    if fetched and (not hub.is_moving(name) or is_offline_mode()):
        return fetched
    return hub.resolve(name, fetched)[0]


def _download(name: str, cache: Path, commit: str, is_model_file: Callable[[str], bool]) -> Receipt:
    with _asking(name) as api:
        paths = api.list_repo_files(hub.repository(name), revision=commit)
    listing = [path for path in paths if "/" not in path]
    adapter = _ADAPTER in listing
    config, formats = (_ADAPTER, _ADAPTER_WEIGHTS) if adapter else ("config.json", _WEIGHTS)
    weights = [each for each in formats if each in listing][:1]
    if not weights or config not in listing:
        raise ModelError(
            f"--model: {name} has no {'config.json' if weights else 'PyTorch weights'}. "
            "Choose a model that transformers can load."
        )
    log.info(f"Downloading {name}")
    staging.clear_abandoned(hub.folder(name, cache).glob("blobs/*.incomplete"))
    snapshot = hub.snapshot(name, cache, commit)
    # Weights come last, so that a part of a model never loads: one that lacked only
    # tokenizer_config.json would run, and split words wrongly.
    others = [config, *(n for n in listing if is_model_file(n) and not _NOT_TOKENIZER.fullmatch(n))]
    index = [each for each in weights if each.endswith(".json")]
    _obtain(name, cache, commit, others + index)
    if index:
        weights = _shards(name, snapshot / index[0], listing)
    _obtain(name, cache, commit, weights)
    receipt = Receipt.of(commit, snapshot, others + index + weights)
    receipt.write(_receipt(name, cache, commit))
    return receipt


def _obtain(name: str, cache: Path, commit: str, files: list[str]) -> None:
    """A file that fails the hub's checksum gets a second try, since the cache may have had it."""
    where = {"repo_id": hub.repository(name), "revision": commit, "cache_dir": cache}
    for _ in range(2):
        with _asking(name) as api:
            for file in files:  # snapshot_download would finish its files before heeding Ctrl-C
                api.hf_hub_download(filename=file, **where)
            mismatches = api.verify_repo_checksums(**where).mismatches
        if not (wrong := [each["path"] for each in mismatches if each["path"] in files]):
            return
        for link in (hub.snapshot(name, cache, commit) / file for file in wrong):
            if link.resolve().is_relative_to(cache.resolve()):
                link.resolve().unlink(missing_ok=True)
            link.unlink(missing_ok=True)
    raise ModelError(
        f"--model: {wrong[0]} of {name} does not match the hub's checksum, and was not kept. "
        "Run the command again, or check HF_ENDPOINT."
    )


def _shards(name: str, index: Path, listing: Collection[str]) -> list[str]:
    try:
        shards = sorted(set(_Index.model_validate_json(index.read_bytes()).weight_map.values()))
    except ValidationError:
        shards = []
    if not shards or not set(shards) <= set(listing):
        raise ModelError(
            f"--model: {index.name} of {name} does not list weights that the model has. "
            "Choose another revision, as NAME@REVISION."
        )
    return shards


@contextmanager
def _asking(name: str) -> Iterator[Any]:
    """Turn any failure but the disk's into one message, and show bars only beside notices."""
    from huggingface_hub.hf_api import HfApi
    from huggingface_hub.utils.tqdm import disable_progress_bars

    try:
        with nullcontext() if log.isEnabledFor(logging.INFO) else disable_progress_bars():
            yield HfApi(endpoint=hub.endpoint())
    except Exception as error:  # its own errors, and those of whichever HTTP client it uses
        if staging.is_full(error) or isinstance(error, PermissionError):
            raise
        raise hub.refusal(name, f"the hub did not supply {name}", error) from error
