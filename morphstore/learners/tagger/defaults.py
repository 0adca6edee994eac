"""Stanza's default tagger for each language.

Its index has the checksum of every file, so a plan can name a tagger that is not yet downloaded.
"""

import json
import os
import tempfile
from functools import lru_cache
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
from morphstore.store.saving import replacing
from morphstore.treebanks.languages import language_key

_NAME = "stanza:defaults"
_INDEX = "resources.json"
_NOTE = ".resources-version"  # of the Stanza for which morphstore fetched the index

_unreachable: set[Path] = set()  # folders whose index could not be renewed, which is tried once


def default_tagger(
    language: str, catalog: Catalog, offline: bool, dry_run: bool = False
) -> Tagger | None:
    """Offline, None if the store has never seen Stanza's index."""
    key = language_key(language.lower())
    index = _index(key, catalog, offline, dry_run)
    if index is None:
        return None
    if key not in index["codes"]:
        raise UnsuitedError(
            f"--model: Stanza has no tagger for {language}. "
            "Give its name for the language as stanza:LANGUAGE, or a tagger as stanza:FILE."
        )
    return Tagger(_sources(index, key), {_NAME: index}, index["url"])


def _sources(index: Record, language: str) -> dict[str, Source]:
    code = index["codes"].get(language)
    return {
        role: Source(str(Path(index["folder"], code, role, f"{package}.pt")), md5)
        for role, (package, md5) in index["taggers"].get(code, {}).items()
    }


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


def _index(language: str, catalog: Catalog, offline: bool, dry_run: bool) -> Record | None:
    """Only Stanza knows its folder, so the store remembers that until Stanza's setup changes."""
    known = catalog.name(_NAME)
    setup = {"version": _installed_version(), "folder": os.environ.get("STANZA_RESOURCES_DIR")}
    if offline or (known and setup["version"] is None):
        return known
    if known and known["setup"] == setup:
        folder = Path(known["folder"])
        if not (folder / _INDEX).exists():
            return known
    else:
        with quiet_stanza():
            folder = user_path(setup["folder"] or _common().DEFAULT_MODEL_DIR).absolute()
    held = _read(_contents(folder / _INDEX), folder, setup) if (folder / _INDEX).exists() else None
    if held and (folder in _unreachable or _is_current(held, language, known)):
        return held
    try:
        text = _fetch(folder, _version())
        index = _read(text, folder, setup)
        if not dry_run:
            folder.mkdir(parents=True, exist_ok=True)
            for name, data in ((_INDEX, text), (_NOTE, _version().encode())):
                with replacing(folder / name) as draft:
                    draft.write_bytes(data)
    except OSError as error:
        if held is None:
            raise _not_downloaded(folder / _INDEX, "LANGUAGE", error) from error
        _unreachable.add(folder)
        log.warning(
            f"Using {folder / _INDEX}, which may be another version's: Stanza could not renew it "
            f"({first_line(error)})."
        )
        return held
    return index


def _is_current(held: Record, language: str, known: Record | None) -> bool:
    """An index does not state its version, and its checksums are of that version's files."""
    note = Path(held["folder"], _NOTE)
    if note.exists():
        return _contents(note) == _version().encode()
    upgraded = known and known["setup"]["version"] != held["setup"]["version"]
    paths = (Path(source.name) for source in _sources(held, language).values())
    return not upgraded and all(path.exists() for path in paths)


@lru_cache(maxsize=1)
def _fetch(folder: Path, version: str) -> bytes:
    """Once for all of a study's languages, though a dry run keeps nothing."""
    with quiet_stanza(), tempfile.TemporaryDirectory() as scratch:
        common = _common()
        common.download_resources_json(scratch, common.DEFAULT_RESOURCES_URL)
        text = Path(scratch, _INDEX).read_bytes()
    try:
        json.loads(text)
    except ValueError:
        raise OSError("the reply is no index, as from a proxy's login page") from None
    return text


def _contents(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ModelError(
            f"--model: cannot read {path} ({error.strerror}). Check its permissions."
        ) from error


def _read(text: bytes, folder: Path, setup: Record) -> Record:
    """The part of Stanza's index that concerns default taggers."""
    try:
        resources = json.loads(text)
        entries = {key: entry for key, entry in resources.items() if isinstance(entry, dict)}
        taggers = {key: files for key, entry in entries.items() if (files := _files(entry))}
        codes = {language_key(key): entry.get("alias", key) for key, entry in entries.items()}
        url = resources["url"]
    except (ValueError, LookupError, AttributeError, TypeError) as error:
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


def _version() -> str:
    return os.environ.get("STANZA_RESOURCES_VERSION") or str(_installed_version())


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
