"""A study from a TOML file or from folders, with flags; and back to a command line."""

import difflib
import os
import shlex
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from morphstore.encoders.identity import is_hub_name, split_label
from morphstore.errors import InputError
from morphstore.machine import user_path
from morphstore.study.settings import Study, listed
from morphstore.tasks.text import read_text

Settings = TypeVar("Settings", bound=BaseModel)
Location = str | os.PathLike[str]
StudySource = Location | Iterable[Location] | Study


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def load_study(source: StudySource, flags: Mapping[str, Any]) -> Study:
    """Flags override a file's keys. A flag that is None is left out."""
    given = {name: value for name, value in flags.items() if value is not None}
    if isinstance(source, Study):
        return validate(Study, {**source.model_dump(exclude_defaults=True), **given})
    paths = [user_path(p) for p in ([source] if isinstance(source, str | os.PathLike) else source)]
    files = [path for path in paths if path.suffix.lower() == ".toml" and not path.is_dir()]
    if not files:
        return validate(Study, {"tasks": paths, **given})
    if len(paths) > 1:
        raise InputError(f"{files[0]}: a study file stands alone. List the folders in its tasks.")
    keys = _read_file(files[0])
    if given.get("dry_run", keys.get("dry_run")):
        keys.pop("out", None)  # or the plan would replace the results
    places = {key: f"{files[0]}: {key}" for key in {*keys, "tasks"} - set(given)}
    return validate(Study, {**keys, **given}, places)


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
    """A shell command that runs another verb on the same study."""
    words = ["morphstore", verb, *(_argument(path) for path in study.tasks)]
    defaults = Study(tasks=study.tasks)
    for name, value in study:
        if name in ("tasks", "dry_run", "out") or (name, value) == ("extract", "never"):
            continue
        if value is True:
            words.append(flag(name))
        elif name == "store" or value != getattr(defaults, name):
            words += [flag(name), ",".join(str(item) for item in _sequence(value))]
    return shlex.join(words)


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
