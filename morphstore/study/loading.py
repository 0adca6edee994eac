"""A study from a TOML file or from tasks, with flags; and back to a command."""

import difflib
import os
import shlex
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from pydantic import BaseModel, ValidationError

from morphstore.encoders.identity import is_hub_name, split_label
from morphstore.errors import InputError
from morphstore.machine import user_path
from morphstore.study.settings import Study, listed
from morphstore.tasks.folders import frame_name
from morphstore.tasks.text import read_text

Settings = TypeVar("Settings", bound=BaseModel)
Location = str | os.PathLike[str]
StudySource = Location | pd.DataFrame | Iterable[Location | pd.DataFrame] | Study


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def load_study(source: StudySource, flags: Mapping[str, Any]) -> Study:
    """Flags override a file's keys. A flag that is None is left out."""
    given = {name: value for name, value in flags.items() if value is not None}
    if isinstance(source, Study):
        own = source.model_dump(exclude={"tasks"}, exclude_defaults=True)
        return validate(Study, {"tasks": source.tasks, **own, **given})
    places = _places(source)
    paths = [place for place in places if isinstance(place, Path)]
    files = [path for path in paths if path.suffix.lower() == ".toml" and not path.is_dir()]
    if not files:
        return validate(Study, {"tasks": places, **given})
    if len(places) > 1:
        raise InputError(f"{files[0]}: a study file stands alone. List the folders in its tasks.")
    keys = _read_file(files[0])
    if given.get("dry_run", keys.get("dry_run")):
        keys.pop("out", None)  # or the plan would replace the results
    origins = {key: f"{files[0]}: {key}" for key in {*keys, "tasks"} - set(given)}
    return validate(Study, {**keys, **given}, origins)


def validate(
    kind: type[Settings], values: Mapping[str, Any], places: Mapping[str, str] | None = None
) -> Settings:
    """Report the first mistake, by its flag unless `places` says where the value came from."""
    try:
        return kind.model_validate(values)
    except ValidationError as invalid:
        error = invalid.errors()[0]
    field = str(error["loc"][0])
    if error["type"] == "extra_forbidden":
        nearest = difflib.get_close_matches(field, kind.model_fields, n=1, cutoff=0)[0]
        cause = f"there is no such setting. Did you mean {nearest}?"
    elif error["type"] == "value_error":
        cause = f"{error['ctx']['error']}."
    elif error["type"] in ("missing", "too_short"):
        cause = "give at least one value."
    else:
        cause = f"{error['msg'].replace('Input', 'the value', 1)}, but it is {error['input']!r}."
    raise InputError(f"{(places or {}).get(field, flag(field))}: {cause}")


def command(verb: str, study: Study) -> str:
    """A shell command that runs another verb on the same study. A DataFrame needs a Python call."""
    defaults = Study(tasks=study.tasks)
    flags = {
        name: True if value is True else ",".join(str(item) for item in _sequence(value))
        for name, value in study
        if name not in ("tasks", "dry_run", "out")
        and (name, value) != ("extract", "never")
        and (name == "store" or value != getattr(defaults, name))
    }
    paths = [place for place in study.tasks if isinstance(place, Path)]
    if frames := len(study.tasks) - len(paths):
        tasks = [*(repr(str(p)) for p in paths), *(frame_name(i, frames) for i in range(frames))]
        source = tasks[0] if len(tasks) == 1 else f"[{', '.join(tasks)}]"
        keywords = ", ".join(f"{name}={value!r}" for name, value in flags.items())
        return f"morphstore.{verb}({source}, {keywords})"
    words = ["morphstore", verb, *map(_argument, paths)]
    for name, value in flags.items():
        words += [flag(name), value] if isinstance(value, str) else [flag(name)]
    return shlex.join(words)


def _places(source: object) -> list[Path | pd.DataFrame]:
    one = isinstance(source, str | bytes | Mapping | pd.DataFrame)
    places: list[Any] = list(source) if isinstance(source, Iterable) and not one else [source]
    for place in places:
        if not isinstance(place, str | os.PathLike | pd.DataFrame):
            raise InputError(
                f"A task cannot be of type {type(place).__name__}. Give the path of a folder or "
                "a table, a pandas DataFrame, or a list of those."
            )
    return [place if isinstance(place, pd.DataFrame) else user_path(place) for place in places]


def _argument(path: Path) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)


def _sequence(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _read_file(path: Path) -> dict[str, Any]:
    """A file's keys, with its paths taken from the file's own folder."""
    try:
        keys = {k.replace("-", "_"): v for k, v in tomllib.loads(read_text(path)).items()}
    except tomllib.TOMLDecodeError as error:
        raise InputError(f'{path}: {error}. Write TOML, such as tasks = ["folder"].') from error

    def beside(value: Any) -> Any:
        is_path = isinstance(value, str) and "://" not in value
        return path.parent / user_path(value) if is_path else value

    def model_beside(text: str) -> str:
        label, model = split_label(text)
        folder = Path(beside(model))
        if model == "majority" or (
            is_hub_name(model) and not folder.is_dir() and not os.path.lexists(model)
        ):
            return text
        return f"{label}={folder if folder.is_dir() else folder.absolute()}"

    if "tasks" in keys:
        keys["tasks"] = [beside(task) for task in _sequence(keys["tasks"])]
    if "model" in keys:
        whole = isinstance(keys["model"], str) and Path(beside(keys["model"])).is_dir()
        models = [keys["model"]] if whole else listed(keys["model"])
        keys["model"] = [model_beside(str(model)) for model in models]
    return keys | {key: beside(keys[key]) for key in ("store", "out") if key in keys}
