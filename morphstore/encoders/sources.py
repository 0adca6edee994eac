"""Where a model's files are, and a digest of them, offline whenever the store has seen them."""

import hashlib
import json
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from morphstore import hashing, hub
from morphstore.encoders.names import STORED, is_hub_name
from morphstore.errors import ModelError
from morphstore.machine import user_path
from morphstore.progress import log
from morphstore.store.catalog import Catalog
from morphstore.store.files import Record

# The names that transformers gives to weights, settings and every kind of vocabulary. Notes, scores
# and training state beside them are not the model.
_MODEL_FILE = re.compile(
    r".*\.(safetensors|model|spm|codes|tokenizer)|(pytorch|adapter)_model.*"
    r"|.*(config|index|token|vocab|merges|dict|word_).*\.(json|txt|pkl|bin)"
)
_WEIGHTS = re.compile(r"(pytorch_)?model.*\.(safetensors|bin)")
ADAPTER = "adapter_config.json"


@dataclass(frozen=True)
class Source:
    """Where a model's weights and tokenizer are, and a digest of them."""

    name: str  # NAME, NAME@REVISION, or the absolute path of a folder or file
    content: str  # the hub's commit, or the hash of the files
    stamp: str | None = None  # for a path, a digest of its files' sizes and times
    # Whether the hub has just named this commit. None if it was not asked.
    answered: bool | None = field(default=None, compare=False)
    cache: Path | None = field(default=None, compare=False)  # in place of the Hugging Face cache
    base: "Source | None" = None  # of an adapter that lies apart from the model under it

    @property
    def folder(self) -> Path:
        """Where its files are or would be on this machine."""
        if self.stamp:
            return _inner(Path(self.name))
        return hub.snapshot(self.name, hub.default_cache(), self.content)

    @property
    def is_at_hand(self) -> bool:
        return _holds_model(self.folder)

    @property
    def weight_files(self) -> list[Path]:
        return [
            path for path in _model_files(self.folder).values() if _WEIGHTS.fullmatch(path.name)
        ]

    @property
    def is_only_a_shape(self) -> bool:
        return bool(self.stamp) and list(_model_files(self.folder)) == ["config.json"]

    @property
    def location(self) -> tuple[str, str | None]:
        """The name and revision to give transformers."""
        if self.stamp:
            return str(self.folder), None
        return hub.repository(self.name), self.content

    def check_unchanged(self) -> None:
        if self.stamp and self.stamp != _stamp(Path(self.name)):
            raise ModelError(
                f"--model: {self.name} is gone or has changed since it was "
                "fingerprinted. Put the model there, and run the command again."
            )

    def register(self, catalog: Catalog) -> None:
        if self.stamp != STORED:
            catalog.add_name(self.name, self.resolution(catalog))
        if self.base:
            self.base.register(catalog)

    def resolution(self, catalog: Catalog) -> Record:
        """What the name means. The traits that it has for the same content stay."""
        known = catalog.name(self.name) or {}
        kept = known if known.get("content") == self.content else {}
        return kept | {"content": self.content, "stamp": self.stamp}

    def point_cache(self) -> None:
        if self.base:
            self.base.point_cache()
        if self.answered:
            with suppress(OSError):  # a shared cache may be read-only
                hub.point(self.name, hub.default_cache(), self.content)

    @contextmanager
    def sparing_cache(self, spare: bool) -> Iterator["Source"]:
        """For a dry run: what the cache holds is read through links, and the rest is not kept."""
        if not spare:
            yield self
            return
        with tempfile.TemporaryDirectory(prefix="morphstore-") as scratch:
            yield self._linked(Path(scratch))

    def _linked(self, cache: Path) -> "Source":
        for kept in () if self.stamp else ("snapshots", ".no_exist"):
            real, own = (
                hub.folder(self.name, each) / kept / self.content
                for each in (hub.default_cache(), cache)
            )
            if real.is_dir():
                shutil.copytree(real, own, copy_function=os.symlink)
                for folder in own.glob("**/"):  # the cache's own may be read-only
                    folder.chmod(0o700)
        return replace(self, cache=cache, base=self.base and self.base._linked(cache))


def is_model_file(name: str) -> bool:
    return _MODEL_FILE.fullmatch(name) is not None


def find_source(name: str, catalog: Catalog, whole: bool = True) -> Source:
    """A model in a folder or on the hub. Without `whole`, a tokenizer alone will do."""
    known = local_source(name, catalog, whole)
    if known and (known.stamp or not hub.is_moving(name)):
        return known
    return Source(name, hub.revision(name)) if hub.is_pinned(name) else _from_hub(name, known)


def named_base(settings: dict[str, Any], adapter: str) -> str:
    """The model under an adapter, from the adapter's settings."""
    if not (name := str(settings.get("base_model_name_or_path") or "")):
        raise ModelError(
            f"--model: {adapter} is an adapter that does not name its base model. Put that in "
            f"{ADAPTER}, as base_model_name_or_path."
        )
    if Path(name).is_dir():
        return str(Path(name).resolve())
    return f"{name}@{settings['revision']}" if settings.get("revision") else name


def base_here(source: Source, last: str) -> str:
    """A relative path may lead elsewhere than it last did, as in a copy of a project."""
    with suppress(OSError, ValueError):
        name = named_base(json.loads((source.folder / ADAPTER).read_bytes()), source.name)
        if Path(name).is_dir():
            return name
    return last


def with_base(source: Source, base: str | None, catalog: Catalog) -> Source:
    if source.base or not base:
        return source
    try:
        return replace(source, base=find_source(base, catalog))
    except ModelError as error:
        cause = str(error).removeprefix("--model: ")
        raise ModelError(f"--model: {source.name} is an adapter for {base}, and {cause}") from error


def local_source(name: str, catalog: Catalog, whole: bool = True) -> Source | None:
    """A folder's source, or a hub name's if the store has resolved it before."""
    path = user_path(name)
    if path.is_dir():
        if whole and not _holds_model(_inner(path)):
            raise ModelError(
                f"--model: {path.resolve()} has no config.json. "
                "Give a folder written by save_pretrained."
            )
        return _hashed(path.resolve(), catalog)
    if not path.is_file() and (known := _remembered(name, catalog, name, str(path.resolve()))):
        return known
    if path.exists() or not is_hub_name(name):
        cause = "a file" if path.exists() else "neither a folder nor a hub name"
        raise ModelError(
            f"--model: {name} is {cause}. Give a folder written by save_pretrained, "
            "or a hub name such as FacebookAI/xlm-roberta-base."
        )
    return None


def file_source(name: str, catalog: Catalog) -> Source | None:
    """A model that is one file. None if there is no such file, and the store has seen none."""
    path = user_path(name)
    if path.is_file():
        return _hashed(path.resolve(), catalog)
    return None if path.exists() else _remembered(name, catalog, str(path.resolve()))


def required_file(name: str, catalog: Catalog, remedy: str) -> Source:
    if source := file_source(name, catalog):
        return source
    cause = "is not a file" if user_path(name).exists() else "does not exist"
    raise ModelError(f"--model: {name} {cause}. {remedy}")


def _remembered(name: str, catalog: Catalog, *spellings: str) -> Source | None:
    known = next(filter(None, map(catalog.name, spellings)), None)
    if known and known["stamp"]:
        log.warning(f"{name} is gone. Using the model that was last there.")
    return Source(known["name"], known["content"], known["stamp"]) if known else None


def _hashed(place: Path, catalog: Catalog) -> Source:
    known = catalog.name(str(place))
    try:
        stamp = _stamp(place)
        if known and known["stamp"] == stamp:
            return Source(str(place), known["content"], stamp)
        hashes = {}
        for name, path in _model_files(place).items():
            with path.open("rb") as file:
                hashes[name] = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ModelError(
            f"--model: cannot read {error.filename} ({error.strerror}). Check its permissions."
        ) from error
    return Source(str(place), hashing.digest(hashes), stamp)


def _model_files(place: Path) -> dict[str, Path]:
    """A single file has no name here, so that renaming it changes nothing."""
    if place.is_file():
        return {"": place}
    paths = sorted(_inner(place).glob("[!.]*"))
    return {path.name: path for path in paths if path.is_file() and is_model_file(path.name)}


def _inner(place: Path) -> Path:
    """sentence-transformers may keep the model in a folder within its own."""
    with suppress(LookupError, OSError, TypeError, ValueError):
        inner = place / json.loads((place / "modules.json").read_bytes())[0]["path"]
        if _holds_model(inner):
            return Path(inner)
    return place


def _holds_model(folder: Path) -> bool:
    return (folder / "config.json").exists() or (folder / ADAPTER).exists()


def _stamp(place: Path) -> str:
    """The change time is there because copying can keep the other two."""
    stats = {name: path.stat() for name, path in _model_files(place).items()}
    return hashing.digest({n: (s.st_size, s.st_mtime_ns, s.st_ctime_ns) for n, s in stats.items()})


def _from_hub(name: str, known: Source | None) -> Source:
    """Today's commit or, if the hub does not say, the last that the store or the cache saw."""
    import huggingface_hub

    last = known.content if known else hub.cached_commit(name, hub.default_cache())
    if huggingface_hub.is_offline_mode():
        if last:
            return Source(name, last)
        raise ModelError(
            f"--model: there is no folder {name}, the Hugging Face cache has no model of that "
            "name, and HF_HUB_OFFLINE is set. Where there is a network, run "
            f"`morphstore fetch --model {shlex.quote(name)}`, and set HF_HUB_CACHE as it says."
        )
    commit, answered = hub.resolve(name, last)
    if known and commit != last:
        log.info(f"{name} has moved from commit {known.content[:8]} to {commit[:8]}.")
    return Source(name, commit, answered=answered)
