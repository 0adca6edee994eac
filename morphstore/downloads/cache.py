"""Where downloads are kept, and the folder that a task named `fetch:NAME/FOLDER` stands for."""

import os
import shlex
from pathlib import Path

from morphstore import machine
from morphstore.downloads.sources import parse_repository
from morphstore.errors import InputError

_PREFIX = "fetch:"


def chosen_cache(location: str | os.PathLike[str] | None = None) -> Path | None:
    """The folder that a flag or MORPHSTORE_CACHE names, if either does."""
    text = os.environ.get("MORPHSTORE_CACHE") if location is None else os.fspath(location)
    if text and "://" in text:
        raise InputError("--cache: this is a URL. Give a folder; a server goes after --mirror.")
    return machine.user_path(text).absolute() if text else None


def default_cache() -> Path:
    return machine.cache_folder().absolute() / "downloads"


def is_fetched(place: object) -> bool:
    return isinstance(place, str | Path) and str(place).startswith(_PREFIX)


def fetched_folder(place: Path) -> Path:
    """Nothing is downloaded here: a study must be able to start on a machine with no network."""
    name, _, inside = str(place).removeprefix(_PREFIX).partition("/")
    repository = parse_repository(name)
    cache = chosen_cache() or default_cache()
    if not repository.folder(cache).is_dir():
        raise InputError(
            f"{place}: it is not in the cache, {cache}. Run "
            f"`morphstore fetch {shlex.quote(name)}`, or give a folder of tasks instead."
        )
    return repository.folder(cache) / repository.subfolder / inside
