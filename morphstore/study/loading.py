"""A study from a TOML file or from tasks, with flags; and back to a command."""

import difflib
import os
import shlex
from collections.abc import Container, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from pydantic import BaseModel, ValidationError

from morphstore.errors import InputError
from morphstore.machine import user_path
from morphstore.study.files import read_study_file
from morphstore.study.settings import SHARED, FileStudy, Study
from morphstore.study.values import check_labels
from morphstore.tasks.read.folders import frame_name
from morphstore.tasks.stored import PREFIX

Settings = TypeVar("Settings", bound=BaseModel)
Location = str | os.PathLike[str]
StudySource = Location | pd.DataFrame | Iterable[Location | pd.DataFrame] | Study

_RUNNING = ("extract", "sweep", "judge")  # the verbs that shards and workers are for


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def given_flags(flags: Mapping[str, Any]) -> dict[str, Any]:
    """None is no flag."""
    return {name: value for name, value in flags.items() if value is not None}


def pop_options(kind: type[Settings], flags: dict[str, Any]) -> Settings:
    """Take a verb's own flags out of `flags`, which leaves those of its study."""
    return validate(kind, given_flags({name: flags.pop(name, None) for name in kind.model_fields}))


def load_study(source: StudySource, flags: Mapping[str, Any]) -> Study:
    """Flags, and tasks that are given with a file, override its keys."""
    given = given_flags(flags)
    if "tasks" in given:
        given["tasks"] = _places(given["tasks"])
    if isinstance(source, FileStudy):
        return _from_file(source.path, source.arguments | given) if given else source
    if isinstance(source, Study):
        # A default that nobody named stays unnamed, so that it filters no results.
        named = {name: value for name, value in source if name in source.model_fields_set}
        return validate(Study, {**named, "store": source.store, "base": source.base or "", **given})
    places = _places(source)
    files = [place for place in places if isinstance(place, Path) and _is_study_file(place)]
    tasks = [place for place in places if not any(place is file for file in files)]
    if not files:
        return validate(Study, {"tasks": tasks, **given})
    if len(files) > 1:
        raise InputError(
            f"{files[1]}: a command takes one study file. Run each in turn, or make each a "
            "[[grid]] of one file."
        )
    return _from_file(files[0], given | ({"tasks": tasks} if tasks else {}))


def load_for_reading(source: StudySource | None, flags: Mapping[str, Any]) -> Study:
    """As a dry run, so that a study file's `out` keeps the results of its sweep.

    With no source, its tasks are all the store's.
    """
    return load_study(PREFIX if source is None else source, {**flags, "dry_run": True})


def _is_study_file(path: Path) -> bool:
    return path.suffix.lower() == ".toml" and not path.is_dir()


def _from_file(path: Path, given: dict[str, Any]) -> Study:
    top, grids = read_study_file(path)
    if given.get("dry_run", top.get("dry_run")) or "shard" in given | top:
        top.pop("out", None)  # or the plan, or a share of the results, would replace them all
    members = []
    for title, own in (grids or {"": {}}).items():
        where = f"{path}: {title}" if title else str(path)
        if shared := [key for key in own if key in SHARED]:
            raise InputError(
                f"{where}: {shared[0]}: all grids share this key. Move it above the first grid."
            )
        places = {key: f"{path if key in top.keys() - own else where}: {key}" for key in top | own}
        places = {"tasks": f"{where}: tasks"} | {k: v for k, v in places.items() if k not in given}
        members.append(validate(Study, top | own | given, places, other_keys=["grid"]))
    if len(members) == 1:
        return members[0]
    try:
        check_labels(tuple(model for member in members for model in member.model))
    except ValueError as error:
        raise InputError(f"{path}: model: {error}.") from error
    named = {"tasks", "store", "base", *members[0].model_fields_set.intersection(SHARED)}
    first = {name: getattr(members[0], name) for name in named}
    first["base"] = first["base"] or ""  # so that the variable does not fill it in again
    return FileStudy(**first, path=path, arguments=given, members=tuple(members))


def validate(
    kind: type[Settings],
    values: Mapping[str, Any],
    places: Mapping[str, str] | None = None,
    other_keys: Sequence[str] = (),
) -> Settings:
    """Report the first mistake, by its flag unless `places` says where the value came from."""
    try:
        return kind.model_validate(values)
    except ValidationError as invalid:
        # A misspelt key comes first: it may be why another is missing.
        error = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
    field = str(error["loc"][0])
    if error["type"] == "extra_forbidden":
        nearest = difflib.get_close_matches(
            field, [*kind.model_fields, *other_keys], n=1, cutoff=0
        )[0]
        cause = f"there is no such setting. Did you mean {nearest}?"
    elif error["type"] == "value_error":
        cause = f"{error['ctx']['error']}."
    elif error["type"] in ("missing", "too_short"):
        cause = "give at least one value."
    else:
        cause = f"{error['msg'].replace('Input', 'the value', 1)}, but it is {error['input']!r}."
    raise InputError(f"{(places or {}).get(field, flag(field))}: {cause}")


def command(verb: str, study: Study, only: Container[str] | None = None) -> str:
    """A shell command that runs another verb on the same study. A DataFrame needs a Python call.

    `only` lists the verb's flags, if it lacks some of a study's.
    """
    first = study.grids[0]
    if isinstance(study, FileStudy):
        names = [*study.arguments, "store"]
        places = [study.path, *study.arguments.get("tasks", ())]
    else:
        names = ["store", *study.given]
        places = list(study.tasks)
    flags = {
        name: value if isinstance(value, bool) else ",".join(map(str, _sequence(value)))
        for name, value in first
        if name in names
        and (only is None or name in only)
        and name not in ("tasks", "dry_run", "out")
        and (name not in ("erase", "strength") or verb == "judge" or first.names("scoring"))
        and (
            name not in ("shard", "scheduler", "workers")
            or (verb in _RUNNING and isinstance(value, str))
        )
        and value is not None
        and (name, value) != ("extract", "never")
    }
    paths = [place for place in places if isinstance(place, Path)]
    if frames := len(places) - len(paths):
        tasks = [*(repr(str(p)) for p in paths), *(frame_name(i, frames) for i in range(frames))]
        source = tasks[0] if len(tasks) == 1 else f"[{', '.join(tasks)}]"
        keywords = ", ".join(f"{name}={value!r}" for name, value in flags.items())
        return f"morphstore.{verb}({source}, {keywords})"
    return shlex.join(["morphstore", verb, *map(_argument, paths), *flag_words(flags)])


def flag_words(flags: Mapping[str, str | bool]) -> list[str]:
    words = []
    for name, value in flags.items():
        switch = flag(name if value else f"no_{name}")
        words += [switch] if isinstance(value, bool) else [flag(name), value]
    return words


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
