"""Stored segments by model and task, and choosing those to remove."""

import time
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import BaseModel, BeforeValidator, Field

from morphstore.errors import InputError
from morphstore.machine import user_path
from morphstore.store import space
from morphstore.store.features import shelf_name
from morphstore.store.root import Store
from morphstore.store.space import Shelved
from morphstore.study.values import Filter, ModelFilter, Size, size_bytes
from morphstore.tasks.read.records import some
from morphstore.tasks.stored import PREFIX, StoredTask, find_stored
from morphstore.views.keys import sentence_hashes

_COLUMNS = ["model", "id", "task", "rows", "segments", "bytes", "written"]


def _age(value: Any) -> float:
    """In seconds. Months and minutes would both be `m`, so neither has it."""
    units = {"min": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
    text = str(value).strip().lower()
    for unit, seconds in units.items():
        number = text.removesuffix(unit).strip()
        if text.endswith(unit) and number.replace(".", "", 1).isdecimal():
            return float(number) * seconds
    raise ValueError(f"{text!r} is no age. Give a number and min, h, d or w, such as 30d")


class Criteria(BaseModel, frozen=True, extra="forbid"):
    """A segment must match all that is given."""

    model: ModelFilter = Field((), description="Names or ids, as `store ls` shows them.")
    task: Filter[Annotated[str, BeforeValidator(str)]] = Field(
        (), description="Names, their folders, or ids."
    )
    older_than: Annotated[float, BeforeValidator(_age)] | None = Field(
        None, description="Written this long ago, such as 30d.", title="AGE"
    )
    max_size: Size | None = Field(
        None, description="Remove the oldest until all rows fit, such as 100GB.", title="SIZE"
    )


class Shelves:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.segments = space.segments(store)
        self._models = {each.fingerprint: each.name for each in store.catalog.encoders()}

    def chosen(self, criteria: Criteria) -> list[Shelved]:
        found = self.segments
        if criteria.model:
            encoders = {each for text in criteria.model for each in self._encoders(text)}
            found = [segment for segment in found if segment.encoder in encoders]
        if criteria.task:
            shelves = set(map(_shelf, self._stored(criteria.task)))
            found = [segment for segment in found if segment.shelf in shelves]
        if criteria.older_than is not None:
            found = [each for each in found if time.time() - each.written >= criteria.older_than]
        if criteria.max_size is not None:
            held = sum(segment.bytes for segment in self.segments)
            found = list(space.oldest(found, held - size_bytes(criteria.max_size)))
        return found

    def table(self, segments: Sequence[Shelved]) -> pd.DataFrame:
        """A row for each model and task, the largest first."""
        groups: dict[tuple[str, str], list[Shelved]] = defaultdict(list)
        for segment in segments:
            groups[segment.encoder, segment.shelf].append(segment)
        rows = [
            (
                self._models.get(encoder),
                encoder,
                ", ".join(self._tasks.get(shelf, [])) or None,
                sum(segment.rows for segment in own),
                len(own),
                sum(segment.bytes for segment in own),
                pd.Timestamp(int(max(segment.written for segment in own)), unit="s", tz="UTC"),
            )
            for (encoder, shelf), own in groups.items()
        ]
        table = pd.DataFrame(rows, columns=_COLUMNS)
        return table.sort_values("bytes", ascending=False, kind="stable", ignore_index=True)

    @cached_property
    def _tasks(self) -> dict[str, list[str]]:
        """Tasks with the same sentences share a shelf."""
        names: dict[str, list[str]] = defaultdict(list)
        for task in self._stored(list(self._store.catalog.tasks())):
            names[_shelf(task)].append(task.name)
        return names

    def _stored(self, names: Sequence[str]) -> list[StoredTask]:
        places = [Path(PREFIX + name.removeprefix(PREFIX)) for name in names]
        try:
            return find_stored([places], self._store, ())[0]
        except InputError as error:
            raise InputError(f"--task: {str(error).removeprefix(PREFIX)}") from error

    def _encoders(self, text: str) -> list[str]:
        """A name without a revision stands for every revision and precision."""
        spellings = {text, str(user_path(text).resolve())}
        found = [
            fingerprint
            for fingerprint, name in self._models.items()
            if {name, name.partition("@")[0]} & spellings
            or (len(text) >= 8 and fingerprint.startswith(text))
        ]
        if not found:
            held = some(set(self._models.values())) if self._models else "none"
            raise InputError(
                f"--model: the store has no model {text}. It has {held}. Give a name or an id "
                "that `morphstore store ls` shows."
            )
        return found


def _shelf(task: StoredTask) -> str:
    return shelf_name(sentence_hashes(task.read()))
