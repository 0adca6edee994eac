"""Stanza's default tagger for each language.

Its index has the checksum of every file, so a plan can name a tagger that is not yet downloaded.
"""

import json
import os
from importlib import metadata
from pathlib import Path
from typing import Any

from morphstore import extras
from morphstore.encoders.sources import Source
from morphstore.errors import ModelError, UnsuitedError, first_line
from morphstore.learners.tagger.files import Tagger
from morphstore.learners.tagger.quiet import quiet_stanza
from morphstore.machine import user_path
from morphstore.progress import log
from morphstore.store.catalog import Catalog
from morphstore.store.files import Record
from morphstore.tasks.treebanks.languages import language_key

_NAME = "stanza:defaults"
_INDEX = "resources.json"


def default_tagger(language: str, catalog: Catalog, offline: bool) -> Tagger | None:
    """Offline, None if the store has never seen Stanza's index."""
    index = _index(catalog, offline)
    if index is None:
        return None
    code = index["codes"].get(language_key(language.lower()))
    if code is None:
        raise UnsuitedError(
            f"--model: Stanza has no tagger for {language}. "
            "Give its name for the language as stanza:LANGUAGE, or a tagger as stanza:FILE."
        )
    files = {
        role: Source(str(Path(index["folder"], code, role, f"{package}.pt")), md5)
        for role, (package, md5) in index["taggers"][code].items()
    }
    return Tagger(files, {_NAME: index}, index["url"])


def download(tagger: Tagger) -> None:
    """Fetch each file of a default tagger that is missing, or is not what the index says."""
    with quiet_stanza():
        common = _common()
        url = common.expand_model_url({"url": tagger.url}, common.DEFAULT_MODEL_URL)
        for role, source in tagger.files.items():
            path = Path(source.name)
            code = path.parents[1].name
            try:
                if not common.file_exists(path, source.content):
                    log.info(f"Downloading {path}.")
                    address = url.format(
                        resources_version=common.DEFAULT_RESOURCES_VERSION,
                        lang=code,
                        filename=f"{role}/{path.name}",
                    )
                    common.request_file(address, path, md5=source.content, raise_for_status=True)
            except Exception as error:  # of the disk, the checksum or either of two HTTP clients
                raise _not_downloaded(path, code, error) from error


def _index(catalog: Catalog, offline: bool) -> Record | None:
    """Only Stanza knows its folder, so the store remembers that until Stanza's setup changes."""
    known = catalog.name(_NAME)
    setup = {"version": _installed_version(), "folder": os.environ.get("STANZA_RESOURCES_DIR")}
    if known and (offline or setup["version"] is None):
        return known
    if known and known["setup"] == setup:
        folder = Path(known["folder"])
        return _read(folder, setup) if (folder / _INDEX).exists() else known
    if offline:
        return None
    with quiet_stanza():
        common = _common()
        folder = user_path(setup["folder"] or common.DEFAULT_MODEL_DIR).absolute()
        try:
            if not (folder / _INDEX).exists():
                common.download_resources_json(folder, common.DEFAULT_RESOURCES_URL)
        except OSError as error:
            raise _not_downloaded(folder / _INDEX, "LANGUAGE", error) from error
    return _read(folder, setup)


def _read(folder: Path, setup: Record) -> Record:
    """The part of Stanza's index that concerns default taggers."""
    try:
        resources = json.loads((folder / _INDEX).read_bytes())
        entries = {key: entry for key, entry in resources.items() if isinstance(entry, dict)}
        taggers = {key: files for key, entry in entries.items() if (files := _files(entry))}
        codes = {language_key(key): entry.get("alias", key) for key, entry in entries.items()}
        url = resources["url"]
    except (OSError, ValueError, LookupError, AttributeError, TypeError) as error:
        raise ModelError(
            f"--model: cannot read Stanza's index {folder / _INDEX} ({first_line(error)}). "
            "Delete it, and the next run downloads it again."
        ) from error
    codes = {key: code for key, code in codes.items() if code in taggers}
    return {"setup": setup, "folder": str(folder), "url": url, "codes": codes, "taggers": taggers}


def _files(language: dict[str, Any]) -> dict[str, list[str]]:
    """For each role, the package and its checksum."""
    tagger = language.get("packages", {}).get("default", {}).get("pos")
    if tagger is None:
        return {}
    needs = language["pos"][tagger].get("dependencies", [])
    packages = {"pos": tagger} | {need["model"]: need["package"] for need in needs}
    return {role: [package, language[role][package]["md5"]] for role, package in packages.items()}


def _installed_version() -> str | None:
    try:
        return metadata.version("stanza")
    except metadata.PackageNotFoundError:
        return None


def _common() -> Any:
    return extras.require("stanza.resources.common", "stanza", "this baseline")


def _not_downloaded(path: Path, language: str, error: Exception) -> ModelError:
    return ModelError(
        f"--model: Stanza could not download {path} ({first_line(error)}). Check the network and "
        f"the disk. Or run stanza.download({language!r}) on another machine, copy its resources "
        "folder here, and set STANZA_RESOURCES_DIR to it."
    )
