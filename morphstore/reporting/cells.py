"""A table as a reader sees it, in the page and in LaTeX. The CSV file keeps every digit."""

from typing import Any, NamedTuple

import pandas as pd

from morphstore.analysis.tokenizers import STATISTICS
from morphstore.reporting.phrases import number
from morphstore.tasks.metadata import GROUPS
from morphstore.tasks.read.text import visible
from morphstore.tokenization.measures import AGREEMENTS

# A CSV file has these as fractions.
_SHARES = {
    "split",
    "unknown",
    *AGREEMENTS,
    "distance",
    "corrected",
    "between_means",
    "mean_by_task",
}
_HUNDREDTHS = {
    "r",
    "relative_depth",
    "seconds_against",
    "value",
    "compression",
    "shuffled_compression",
    *STATISTICS,
}
_TESTS = ("p", "p_corrected", "p_majority")
_HEADINGS = {
    "pos": "POS",
    "seed_sd": "seed SD",
    "score_against": "its score",
    "p_corrected": "corrected p",
    "p_majority": "p against majority",
    "seconds_against": "its seconds",
}
_BLANK = "\N{EN DASH}"


class Column(NamedTuple):
    heading: str
    cells: list[str]
    numeric: bool


def columns_of(frame: pd.DataFrame) -> list[Column]:
    """An interval's ends share a column, and what a task's or a section's name says is left out."""
    implied = [*GROUPS] if "task" in frame else []
    implied += [
        name
        for name in ("metric", "game", "languages")
        if name in frame and frame[name].nunique() == 1
    ]
    columns, form = [], ".1f"
    for name in frame.columns.drop(implied, errors="ignore"):
        if name == "low" or name.endswith("_low"):
            ends = zip(frame[name], frame[f"{name.removesuffix('low')}high"], strict=True)
            cells = [
                _BLANK if pd.isna(a) else f"[{number(a, form)}, {number(b, form)}]" for a, b in ends
            ]
            columns.append(Column("95% interval", cells, True))
        elif name != "high" and not name.endswith("_high"):
            form = "p" if name in _TESTS else ".2f" if name in _HUNDREDTHS else ".1f"
            values, heading = frame[name], _HEADINGS.get(name, name.replace("_", " "))
            if name in _SHARES:
                values, heading = 100 * values, f"{heading} (%)"
            cells = [_cell(value, form) for value in values.astype(object)]
            columns.append(Column(heading, cells, values.dtype.kind in "iuf"))
    return columns


def _cell(value: Any, form: str) -> str:
    if pd.isna(value):
        return _BLANK
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return visible(str(value))
    if form == "p":
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    return number(value, form)
