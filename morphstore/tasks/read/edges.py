"""jiant's edge-probing format: a `text` on each line, with any number of `targets` in it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from morphstore.errors import InputError
from morphstore.progress import counted
from morphstore.tasks.examples import index_text
from morphstore.tasks.read.cells import cell_of
from morphstore.tasks.read.records import MULTI_LABEL, whole_number
from morphstore.tasks.read.tables import Table, items_of

_SPANS = {"span1": "index", "span2": "index2"}
_LIKE = 'Write each target like {"span1": [0, 2], "label": "NP"}, where the end is excluded.'


def with_row_per_target(table: Table) -> Table:
    """A table in any other format is returned as it is."""
    lines = (dict(zip(table.header, row, strict=False)) for row in table.rows)
    if not {"text", "targets"} <= {*table.header} or not any(map(_has_targets, lines)):
        return table
    places, rows = [], []
    for place, row in zip(table.places, table.rows, strict=True):
        own = _rows(dict(zip(table.header, row, strict=False)), place)
        places += [f"{place}, target {number + 1}" for number in range(len(own))]
        rows += own
    header = list(dict.fromkeys(name for row in rows for name in row))
    cells = [list(map(row.get, header)) for row in rows]
    return replace(table, header=header, places=places, rows=cells)


def _has_targets(line: Mapping[str, Any]) -> bool:
    targets = line.get("targets", ())
    return _is_list(targets) and any(isinstance(target, Mapping) for target in targets)


def _rows(line: dict[str, Any], place: str) -> list[dict[str, Any]]:
    text, targets = cell_of(line.pop("text", None), place), line.pop("targets", None)
    if not _is_list(targets) or not all(isinstance(target, Mapping) for target in targets):
        raise InputError(f"{place}: targets is not a list of objects. {_LIKE}")
    # jiant cuts a text at any kind of space.
    words = text.split() if isinstance(text, str) else items_of(text)
    if len(targets) and not words:
        raise InputError(f"{place}: the text is missing. Fill it in, or drop the line.")
    shared = {"sentence": " ".join(words) if isinstance(text, str) else text, **_flat(line)}
    rows, labels = [], dict[tuple[str, ...], str]()
    for number, target in enumerate(targets, 1):
        where, own = f"{place}, target {number}", _flat(target)
        spans = {
            column: index_text(_span(name, cell, len(words), where))
            for name, column in _SPANS.items()
            if (cell := own.pop(name, None)) is not None or name == "span1"
        }
        label = " ".join(items_of(cell_of(own.get("label"), where)))
        if (first := labels.setdefault(tuple(spans.values()), label)) != label:
            raise InputError(
                f"{where}: an earlier target labels the same words {first!r}, and this one "
                f"{label!r}. {MULTI_LABEL}"
            )
        rows.append(shared | own | spans)
    return rows


def _span(name: str, cell: Any, length: int, place: str) -> range:
    ends = [whole_number(str(end)) for end in cell] if _is_list(cell) else []
    if len(ends) != 2 or ends[0] is None or ends[1] is None:
        raise InputError(f"{place}: {name} is not a start and an end. {_LIKE}")
    start, stop = ends[0], ends[1]
    if start >= stop:
        cause = "empty" if start == stop else "backwards"
    elif start < 0 or stop > length:
        cause = f"outside a sentence of {counted(length, 'word')}"
    else:
        return range(start, stop)
    raise InputError(f"{place}: {name} is [{start}, {stop}], which is {cause}. {_LIKE}")


def _flat(keys: Mapping[str, Any]) -> dict[str, Any]:
    """With `info_source` for the `source` in its `info`."""
    info = keys.get("info")
    own = {f"info_{name}": v for name, v in info.items()} if isinstance(info, Mapping) else {}
    return {name: value for name, value in keys.items() if name != "info"} | own


def _is_list(value: Any) -> bool:
    return pd.api.types.is_list_like(value) and not isinstance(value, Mapping)
