"""The verb that downloads published tasks, pairs, treebanks and models."""

import json
import os
import shlex
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from morphstore import hub, machine
from morphstore.downloads import models, sources
from morphstore.downloads.cache import chosen_cache, default_cache
from morphstore.downloads.receipts import Receipt
from morphstore.downloads.repositories import fetch_repository
from morphstore.encoders.names import is_hub_name, is_language, parse_name
from morphstore.encoders.sources import ADAPTER, is_model_file, named_base
from morphstore.errors import InputError, ModelError
from morphstore.progress import counted, log
from morphstore.study.loading import Location
from morphstore.tasks.read.text import split_commas

_COLUMNS = ["name", "path", "commit", "digest", "files", "downloaded"]


def fetch(
    names: str | Iterable[str] = (),
    *,
    model: str | Iterable[str] = (),
    cache: Location | None = None,
    mirror: Location | None = None,
) -> pd.DataFrame:
    """Download what the cache lacks, check it, and return a row for each with its `path`.

    A name is `morphology-probes`, `hubert_eval`, `blimp`, or a treebank such as
    `UD_French-Sequoia` or `UD_French-Sequoia@r2.14`. `model` takes what a study's does.
    """
    # Every name is checked before the first, perhaps long, download.
    wanted = list(dict.fromkeys(map(sources.parse_repository, _items(names))))
    texts = _items(model)
    if not wanted and not texts:
        raise sources.nothing_named()
    hub_names = list(dict.fromkeys(filter(None, map(_hub_name, texts))))
    if mirror and not wanted:
        raise InputError("--mirror is for tasks and treebanks. For models, set HF_ENDPOINT.")
    own = chosen_cache(cache)
    rows = []
    for repository in wanted:
        folder, receipt, new = fetch_repository(
            repository,
            own or default_cache(),
            _setting(mirror, "MORPHSTORE_MIRROR") or sources.GITHUB,
        )
        rows.append(_row(repository.name, folder / repository.subfolder, receipt, new))
    if hub_names:
        place = own / "hub" if own else hub.default_cache()
        for name in hub_names:
            fetched = models.fetch_model(name, place, is_model_file)
            rows.append(_row(name, *fetched))
            if (path := fetched[0] / ADAPTER).exists():  # its base then takes a turn of its own
                base = _hub_name(named_base(json.loads(path.read_bytes()), name))
                hub_names += [base] if base and base not in hub_names else []
        log.info(
            "To use models with no network:\n"
            f"  export HF_HUB_CACHE={shlex.quote(str(place))} HF_HUB_OFFLINE=1"
        )
    return pd.DataFrame(rows, columns=_COLUMNS)


def _items(value: object) -> list[str]:
    return list(map(str, split_commas(value or ())))


def _setting(value: Location | None, variable: str) -> str | None:
    return os.environ.get(variable) if value is None else os.fspath(value)


def _hub_name(text: str) -> str | None:
    """None for what needs no download, so that a study's --model can be given as it is."""
    try:
        parsed = parse_name(text)
    except ValueError as error:
        raise ModelError(f"--model: {error}.") from error
    name = parsed.place
    if parsed.kind == "stanza" and (not name or is_language(parsed)):
        log.warning("Passing over Stanza, whose own `stanza.download` fetches its taggers.")
        return None
    if not parsed.is_transformer or machine.user_path(name).is_dir():
        log.info(f"{parsed.text} needs no download.")
        return None
    if not is_hub_name(name):
        raise ModelError(
            f"--model: {name} is not a hub name. "
            "Give one such as FacebookAI/xlm-roberta-base, or NAME@REVISION."
        )
    return name


def _row(name: str, path: Path, receipt: Receipt, downloaded: bool) -> tuple[object, ...]:
    state = "fetched" if downloaded else "already in the cache, and unchanged"
    log.info(
        f"{name}: {state} ({counted(len(receipt.files), 'file')}, commit {receipt.commit}, "
        f"digest {receipt.digest})."
    )
    return name, str(path), receipt.commit, receipt.digest, len(receipt.files), downloaded
