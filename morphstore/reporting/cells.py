"""A table as a reader sees it, in the page and in LaTeX. The CSV file keeps every digit."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from morphstore.analysis.tokenizers import STATISTICS
from morphstore.query import caveats
from morphstore.reporting.parts import Spread, Table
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
Role = Literal["model", "name", "count", "measure", "interval"]
_ROLES: dict[str, Role] = {"i": "count", "u": "count", "f": "measure"}  # by numpy's kind
_MODELS = ("model", "against", "other_model")
_BLANK = "\N{EN DASH}"
_CLEAR = "\N{DAGGER}"
_FLAWED = "\N{DOUBLE DAGGER}"


class Column(NamedTuple):
    heading: str
    cells: list[str]
    role: Role
    bold: Collection[int] = ()  # rows
    signs: Mapping[int, str] = {}  # by row, what is raised after the cell

    @property
    def numeric(self) -> bool:
        return self.role not in ("model", "name")


def columns_of(table: Table) -> list[Column]:
    return _spread_out(table.frame, table.spread) if table.spread else _plain(table.frame)


def cut(table: Table, most: int) -> Table:
    """To about `most` rows, of which each model has its share. A spread table stays whole."""
    frame = table.frame
    if table.spread or len(frame) <= most:
        return table
    if not (models := [name for name in _MODELS if name in frame]):
        return replace(table, frame=frame.head(most))
    turns = frame.groupby(models, observed=True, dropna=False).cumcount().to_numpy()
    return replace(table, frame=frame[turns < max(1, np.sort(turns)[most])])


def legend(table: Table) -> list[str]:
    """For its caption: what the counts that qualify its scores mean."""
    if not (table.spread and (counts := caveats.columns(table.frame))):
        return caveats.legend(table.frame)
    kinds = " or ".join("s ".join(caveats.MEANINGS[name]) for name in counts)
    return [f"A score with {_FLAWED} includes {kinds}."]


def _spread_out(frame: pd.DataFrame, spread: Spread) -> list[Column]:
    rows, labels = pd.factorize(frame[spread.rows])
    flags = frame.reindex(columns=["best", "clear", *caveats.MEANINGS]).astype(float).to_numpy() > 0
    signs = [_CLEAR * bool(own[1]) + _FLAWED * bool(own[2:].any()) for own in flags]
    form, values = _form(spread.values), frame[spread.values].tolist()
    columns = [Column(_heading(spread.rows), [_cell(label, "") for label in labels], "name")]
    for heading in frame[spread.columns].unique():
        places = {int(rows[n]): n for n in np.flatnonzero(frame[spread.columns] == heading)}
        cells = [
            _cell(values[places[r]], form) if r in places else _BLANK for r in range(len(labels))
        ]
        bold = {row for row, n in places.items() if flags[n, 0]}
        raised = {row: signs[n] for row, n in places.items() if signs[n]}
        columns.append(Column(_cell(heading, ""), cells, "measure", bold, raised))
    return columns


def _plain(frame: pd.DataFrame) -> list[Column]:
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
            columns.append(Column("95% interval", cells, "interval"))
        elif name != "high" and not name.endswith("_high"):
            form, values, heading = _form(name), frame[name], _heading(name)
            if name in _SHARES:
                values, heading = 100 * values, f"{heading} (%)"
            cells = [_cell(value, form) for value in values.astype(object)]
            role = "model" if name in _MODELS else _ROLES.get(values.dtype.kind, "name")
            columns.append(Column(heading, cells, role))
    return columns


def _heading(name: str) -> str:
    return _HEADINGS.get(name, name.replace("_", " "))


def _form(name: str) -> str:
    return "p" if name in _TESTS else ".2f" if name in _HUNDREDTHS else ".1f"


def _cell(value: Any, form: str) -> str:
    if pd.isna(value):
        return _BLANK
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return visible(str(value))
    if form == "p":
        return "<0.001" if value < 0.001 else number(value, ".3f")
    return number(value, form)
