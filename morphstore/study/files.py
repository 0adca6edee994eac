"""The keys of a study file, with its paths taken from the file's own folder."""

import os
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

from morphstore.downloads.cache import is_fetched
from morphstore.encoders.names import is_hub_name, is_language, is_one_path, parse_name
from morphstore.errors import InputError
from morphstore.machine import user_path
from morphstore.study.values import OWN, listed_tasks
from morphstore.tasks.read.text import listed, read_text
from morphstore.tasks.stored import is_stored

Keys = dict[str, Any]


def read_study_file(path: Path) -> tuple[Keys, dict[str, Keys]]:
    """The keys at the top, and those of each `[[grid]]` or `[grid.NAME]` under its title."""
    try:
        top = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f'{path}: {error}. Write TOML, such as tasks = ["folder"].') from error
    grids = top.pop("grid", [])
    if isinstance(grids, dict) and not any(isinstance(v, dict) for v in grids.values()):
        grids = [grids]
    if isinstance(grids, list):
        grids = dict(enumerate(grids, 1))
    if not isinstance(grids, dict) or not all(isinstance(grid, dict) for grid in grids.values()):
        raise InputError(f"{path}: grid: begin each grid with a line [[grid]], above its keys.")
    if _is_early_export(top, grids):
        top = {"protocol": "paper", "bos": False} | top
    folder = path.parent
    return _keys(top, folder), {f"grid {n}": _keys(grid, folder) for n, grid in grids.items()}


def _is_early_export(top: Keys, grids: dict[Any, Keys]) -> bool:
    """Version 0.1.0 wrote an export's study file without the settings that it had no choice of."""
    stated = top.keys() >= {"precision", "backend", "nfc", "storage"} and "protocol" not in top
    places = [place for grid in grids.values() for place in listed(grid.get("tasks", ""))]
    return stated and top.get("store") == ".." and all(map(is_stored, places))


def _keys(table: Keys, folder: Path) -> Keys:
    keys = {key.replace("-", "_"): value for key, value in table.items()}
    if (tasks := keys.get("tasks")) is not None:
        tasks = tasks if isinstance(tasks, list) else [tasks]
        keys["tasks"] = [_task(task, folder) for task in tasks]
    if (erased := keys.get("erase")) is not None:
        keys["erase"] = [t if t == OWN else _task(t, folder) for t in listed_tasks(erased, folder)]
    if (models := keys.get("model")) is not None:
        whole = isinstance(models, str) and is_one_path(models, folder)
        keys["model"] = [_model(str(m), folder) for m in ([models] if whole else listed(models))]
    paths = [key for key in ("store", "base", "out") if keys.get(key)]
    paths += ["scheduler"] if str(keys.get("scheduler")).lower().endswith(".json") else []
    return keys | {key: _beside(keys[key], folder) for key in paths}


def _task(value: Any, folder: Path) -> Any:
    return value if is_fetched(value) or is_stored(value) else _beside(value, folder)


def _beside(value: Any, folder: Path) -> Any:
    is_path = isinstance(value, str) and "://" not in value
    return folder / user_path(value) if is_path else value


def _model(text: str, folder: Path) -> str:
    """A name that is no path stays as it is, and a path keeps its spelling as its label."""
    try:
        name = parse_name(text, folder)
    except ValueError:  # the study's own check reports it, under its key
        return text
    if name.kind == "stored" or (name.kind == "encoder" and ".py:" not in name.place):
        return text
    path = Path(_beside(name.place, folder))
    named = is_hub_name(name.place) if name.is_transformer else is_language(name)
    if not name.place or (named and not path.exists() and not os.path.lexists(name.place)):
        return text
    relative = path.is_dir() and not {"/", "="} & set(name.label)
    moved = replace(name, place=str(path if relative else path.absolute()))
    return f"{name.label}={moved.text}"
