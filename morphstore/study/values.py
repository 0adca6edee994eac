"""The kinds of value that settings take, each with its parser.

A parser's ValueError has no flag and no full stop: `loading.validate` adds them.
"""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, TypeVar

import pandas as pd
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    PlainValidator,
    TypeAdapter,
    ValidationError,
)

from morphstore.encoders.names import Name, is_one_path, parse_name
from morphstore.encoders.own import as_texts
from morphstore.errors import InputError
from morphstore.games import game
from morphstore.learners.interventions import TaskEraser
from morphstore.machine import user_path
from morphstore.study.output import OUT_FORMATS
from morphstore.tasks.read.text import listed
from morphstore.views import perturbations

T = TypeVar("T")

OWN = "own"  # for --erase: the task that the pairs come from


def listed_models(value: Any) -> Any:
    whole = is_one_path(value) if isinstance(value, str) else hasattr(value, "encode")
    return as_texts([value] if whole else listed(value))


def check_rival_encoders(model: Any, against: Any) -> None:
    """Once they are text, an object under `against` would pass for the study's of its name."""
    both = [m for v in (model, against) for m in (v if isinstance(v, list | tuple) else [v])]
    try:
        as_texts(both if against is not None else [])
    except ValueError as error:
        raise InputError(f"--against: {error}.") from error


def check_labels(models: tuple[str, ...]) -> tuple[str, ...]:
    """Also checks the form of each."""
    seen: dict[str, Name] = {}
    for name in map(parse_name, models):
        if seen.setdefault(name.label, name) != name:
            raise ValueError(f"two models are labelled {name.label!r}. Give each its own label")
    return models


def _once(values: tuple[T, ...]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(values))


def _layer_numbers(value: Any) -> list[int]:
    numbers: set[int] = set()
    for text in map(str, listed(value)):
        match = re.fullmatch(r"([0-9]{1,4})(?: *- *([0-9]{1,4}))?", text)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ValueError(f"{text!r} is no layer's number and no range. Write them as 0,6,10-12")
        numbers.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return sorted(numbers)


def _word(value: Any) -> str:
    if not isinstance(value, str) or len(value.split()) != 1:
        raise ValueError(f"{value!r} is not one word. Give a word or a special token, in quotes")
    return value.strip()


def _perturbations(names: tuple[str, ...]) -> tuple[str, ...]:
    expanded = (n for name in names for n in (perturbations.PAPER if name == "paper" else [name]))
    return _once(tuple(perturbations.parse(name).name for name in expanded))


def _shard(value: Any) -> str:
    match = re.fullmatch(r"\s*([0-9]+)\s*/\s*([0-9]+)\s*", str(value))
    if not match or not int(match[1]) <= int(match[2]) > 0:
        raise ValueError(f"{value!r} is not I/N, with I from 1 to N or from 0 to N - 1. Try 1/8")
    return f"{int(match[1])}/{int(match[2])}"


def _workers(value: Any) -> str:
    text = str(value).strip().lower()
    if not re.fullmatch("gpus|[1-9][0-9]{0,2}", text):
        raise ValueError(f"{value!r} is neither gpus nor a number from 1 to 999. Give one of those")
    return text


def _scheduler(value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        return os.fspath(value).strip() or None
    if value is not None and not hasattr(value, "subscribe_topic"):
        raise ValueError(f"{value!r} is no scheduler. Give an address or a Client")
    return value


def _task(value: Any) -> Path | pd.DataFrame:
    if isinstance(value, pd.DataFrame):
        return value
    if not isinstance(value, str | os.PathLike):
        raise ValueError(f"{value!r} is no path. Give a folder's or a table's name, in quotes")
    return Path(value)


def listed_tasks(value: Any, folder: Path = Path()) -> Any:
    whole = (
        is_one_path(value, folder) if isinstance(value, str) else isinstance(value, pd.DataFrame)
    )
    return [value] if whole else listed(value)


def _erased(value: Any) -> Any:
    if isinstance(value, TaskEraser):
        return value
    if isinstance(value, str) and value == OWN:
        return OWN
    return user_path(place) if isinstance(place := _task(value), Path) else place


def _out(path: Path) -> Path:
    path = user_path(path)
    if path.suffix.lower() not in OUT_FORMATS:
        raise ValueError(f"{path} does not end in {', '.join(OUT_FORMATS)}. Choose one of those")
    if not path.parent.is_dir():
        raise ValueError(f"the folder {path.parent} does not exist. Create it first")
    return path


def _size(value: Any) -> str:
    text = str(value).strip()
    with suppress(ValidationError):
        if size_bytes(text) == 0 or not text.replace(".", "").isdecimal():
            return text
    raise ValueError(f"{text!r} is no size. Give a number and its unit, such as 20GB or 1.5TiB")


def size_bytes(size: str) -> int:
    return int(TypeAdapter(ByteSize).validate_python(size))


# A list that may be empty, and one that may not. Both drop repeats.
Filter = Annotated[tuple[T, ...], BeforeValidator(listed), AfterValidator(_once)]
Many = Annotated[Filter[T], Field(min_length=1)]
TaskPlace = Annotated[Path | pd.DataFrame, PlainValidator(_task)]
Erased = Annotated[
    tuple[Annotated[Any, PlainValidator(_erased)], ...], BeforeValidator(listed_tasks)
]
Size = Annotated[str, BeforeValidator(_size)]
LayerNumbers = Annotated[tuple[int, ...], BeforeValidator(_layer_numbers)]
GameName = Annotated[str, AfterValidator(lambda name: game.parse(name).name)]
Perturbations = Annotated[Many[str], AfterValidator(_perturbations)]
Models = Annotated[Many[str], BeforeValidator(listed_models), AfterValidator(check_labels)]
ModelFilter = Annotated[Filter[str], BeforeValidator(listed_models)]
Word = Annotated[str, BeforeValidator(_word)]
Shard = Annotated[str, BeforeValidator(_shard)]
Scheduler = Annotated[Any, BeforeValidator(_scheduler)]
Workers = Annotated[str, BeforeValidator(_workers)]
OutFile = Annotated[Path, AfterValidator(_out)]
