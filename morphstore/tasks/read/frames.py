"""Tables whose cells have types: a DataFrame, JSON Lines, Parquet and Excel's workbooks."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from morphstore.errors import InputError
from morphstore.tasks.read.edges import with_row_per_target
from morphstore.tasks.read.header import (
    NEEDED,
    SPLIT_NAMES,
    UNNAMED,
    names_pairs,
    names_tags,
    recognised,
)
from morphstore.tasks.read.layout import SAMPLE_LINES, has_index
from morphstore.tasks.read.tables import Table, stacked
from morphstore.tasks.read.text import filled_lines

_FILL = "Fill it in, or drop the row."
_PANDAS = "pandas reads null and NA as missing unless it gets dtype=str and keep_default_na=False."


def frame_table(frame: pd.DataFrame, name: str) -> Table:
    places = [f"{name}, row {key}" for key in frame.index]
    columns = (frame.iloc[:, number].tolist() for number in range(frame.shape[1]))
    rows = list(zip(*columns, strict=True))
    header = list(map(str, frame.columns))
    return with_row_per_target(Table(name, header, places, rows, f"{_FILL} {_PANDAS}"))


def _read_json_lines(path: Path) -> Table:
    places, objects = [], []
    for number, line in filled_lines(path):
        places.append(f"{path}:{number}")
        try:
            objects.append(json.loads(line, parse_float=str, parse_int=str))
            cause = None if isinstance(objects[-1], dict) else "it is another value"
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "it is nested too deeply")
        if cause:
            raise InputError(
                f"{places[-1]}: the line is not one JSON object ({cause}). Save the table as JSON "
                'Lines, as pandas does with to_json(orient="records", lines=True).'
            )
    names = list(dict.fromkeys(name for row in objects for name in row))
    return Table(str(path), names, places, [list(map(row.get, names)) for row in objects], _FILL)


def _read_parquet(path: Path) -> Table:
    from pyarrow import parquet

    with _reading(path, "Parquet"):
        table = parquet.read_table(path)
        about = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}"))
        features = about.get("info", {}).get("features") or {}
        columns = [
            _class_names(column.to_pylist(), features.get(name))
            for name, column in zip(table.column_names, table.columns, strict=True)
        ]
    places = [f"{path}, row {number}" for number in range(len(table))]
    return Table(str(path), table.column_names, places, list(zip(*columns, strict=True)), _FILL)


def _class_names(values: list[Any], feature: Any) -> list[Any]:
    """The hub's data sets number their classes, and keep the names in the file's metadata."""
    while isinstance(feature, list) or (isinstance(feature, dict) and "feature" in feature):
        feature = feature[0] if isinstance(feature, list) else feature["feature"]
    if not isinstance(feature, dict) or "names" not in feature:
        return values
    names = dict(enumerate(feature["names"]))

    def named(value: Any) -> Any:
        return list(map(named, value)) if isinstance(value, list) else names.get(value, value)

    return list(map(named, values))


def _read_workbook(path: Path) -> Table:
    with _reading(path, "an Excel workbook"):
        sheets = pd.read_excel(
            path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    tables = {
        name: table
        for name, cells in sheets.items()
        if (table := _sheet(cells, f"{path}, sheet {name}" if len(sheets) > 1 else str(path)))
    }
    # A sheet of notes may have a heading such as Text.
    tables = {name: table for name, table in tables.items() if _named(table.header) > 1} or tables
    if len(tables) > 1:
        if all(name.casefold() in SPLIT_NAMES for name in tables):
            return stacked([_with_split(table, name) for name, table in tables.items()])
        raise InputError(
            f"{path}: the sheets {' and '.join(map(repr, tables))} each hold a table. Name them "
            "train, dev and test if they are a task's splits, or save each in a file of its own."
        )
    if not tables:
        raise InputError(f"{path}: no sheet has a header. Name the columns {NEEDED}.")
    return tables.popitem()[1]


def _with_split(table: Table, name: str) -> Table:
    if "split" in recognised(table.header):
        return table
    rows = [[name, *row] for row in table.rows]
    return replace(table, header=["split", *table.header], rows=rows)


def _sheet(cells: pd.DataFrame, place: str) -> Table | None:
    """What is above the header is a title. With no header, the columns are the authors'."""
    cells = cells[(cells != "").any(axis=1)]
    rows, places = cells.to_numpy().tolist(), [f"{place}, row {n + 1}" for n in cells.index]
    texts = [[str(value).strip() for value in row] for row in rows[:SAMPLE_LINES]]
    headers = [
        n for n, row in enumerate(texts) if "sentence" in recognised(row) or names_pairs(row)
    ]
    if headers:
        top = max(headers, key=lambda n: _named(texts[n]))
        body = [n for n in range(top + 1, len(rows)) if rows[n] != rows[top]]
        return Table(
            places[top], texts[top], [places[n] for n in body], [rows[n] for n in body], _FILL
        )
    return Table(place, list(UNNAMED), places, rows, _FILL) if any(map(has_index, texts)) else None


def _named(cells: Sequence[str]) -> int:
    """How much of a header a row is."""
    return len(recognised(cells)) + any(map(names_tags, cells)) + 2 * names_pairs(cells)


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a damaged file can fail anywhere in the library
        raise InputError(
            f"{path}: cannot read it as {kind} ({error}). Save it again, or as CSV in UTF-8."
        ) from error


JSON_LINES = (".jsonl", ".ndjson", ".json")
FORMATS = {
    **dict.fromkeys(JSON_LINES, _read_json_lines),
    ".parquet": _read_parquet,
    ".xlsx": _read_workbook,
}
