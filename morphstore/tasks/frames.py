"""A DataFrame with named columns, as the same table would read from a file."""

from typing import Any

import pandas as pd

from morphstore.errors import InputError
from morphstore.tasks import limits
from morphstore.tasks.columns import named_columns
from morphstore.tasks.records import Record


def frame_records(frame: pd.DataFrame, name: str, labelled: bool = True) -> list[Record]:
    columns = named_columns([str(column) for column in frame.columns], name, labelled)
    needed = ("sentence", "label") if labelled else ("sentence",)
    values = [frame.iloc[:, i].tolist() for i in columns.values()]
    records = []
    for key, *row in zip(frame.index, *values, strict=True):
        place = f"{name}, row {key}"
        cells = {column: _text(value, place) for column, value in zip(columns, row, strict=True)}
        if not any(cells.values()):
            continue
        if "target" in cells and pd.api.types.is_list_like(row[list(columns).index("sentence")]):
            cells["target"] = cells["target"].replace(" ", "_")  # as in the list of words
        record = Record(place, **cells)
        for column in needed if record.index else (*needed, "target"):
            if column in cells and not cells[column]:
                raise InputError(
                    f"{place}: the {column} is missing. Fill it in, or drop the row. pandas reads "
                    "null and NA as missing unless it gets dtype=str and keep_default_na=False."
                )
        records.append(record)
    if not records:
        raise InputError(f"{name}: there are no examples. Give a DataFrame with a row for each.")
    return records


def _text(value: Any, place: str) -> str:
    if pd.api.types.is_list_like(value):  # of words, or of offsets
        text = " ".join(_text(item, place).replace(" ", "_") or "_" for item in value)
    else:
        text = "" if pd.isna(value) else str(value).strip(" \t\r\n")
    if len(text) > limits.LINE_CHARACTERS:
        raise InputError(
            f"{place}: a cell has more than {limits.LINE_CHARACTERS:,} characters. "
            "Keep only the target's own sentence."
        )
    if isinstance(value, bytes) or text.encode(errors="replace").decode() != text:
        raise InputError(f"{place}: a cell holds bytes that are not decoded. Read them as UTF-8.")
    return text
