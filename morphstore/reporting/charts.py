"""Estimates with their intervals, coloured by model: dots, bars and scatter plots.

Each takes a table with `model`, a value, `low` and `high`, and perhaps a `panel`. It gives as many
figures as that needs.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from morphstore.reporting.panels import Limits, Sheet, draw_intervals, limits, sheets, shifts
from morphstore.reporting.style import (
    GREY,
    PAGE,
    TALLEST,
    TITLE,
    Draw,
    Figure,
    Palette,
    add_legend,
    chart,
    height_of,
    label,
    parts,
    width_of,
)

_BLOCKS = {
    "language": "Language",
    "family": "Family",
    "pos": "Part of speech",
    "feature": "Feature",
}
_NAMES = 2.3  # inches, at most, for the names along an axis
_LEAST = 0.95  # inches, across a panel of dots
_TRIVIAL: dict[str, Any] = {"ls": "", "marker": "|", "color": GREY, "ms": 8, "mew": 1.2}


class _Line(NamedTuple):
    by: str
    group: str | None  # a heading has none
    name: str


def dots(
    table: pd.DataFrame,
    value: str,
    title: str,
    palette: Palette,
    zero: bool = False,
    one_scale: bool = True,
    trivial: str | None = None,
) -> list[Draw]:
    """A line for each `group`, under a heading for each `by`. Among means, one task is hollow.

    `trivial` names the table's `majority`, which is then marked too.
    """
    table = table.assign(panel=table.get("panel", ""))
    has_means = table["tasks"].max() > 1
    table["hollow"] = has_means & (table["tasks"] == 1)
    lines = []
    for by, own in table.groupby("by", sort=False):
        if by in _BLOCKS and table["by"].nunique() > 1:
            lines.append(_Line(str(by), None, _BLOCKS[str(by)]))
        for group, tasks in own.groupby("group", sort=False)["tasks"].max().items():
            name = f"{group} ({tasks})" if has_means else group
            lines.append(_Line(str(by), str(group), label(name, _NAMES)))
    names = [line.name for line in lines]
    step = max(0.045 + height_of(names), 0.075 * table["model"].nunique())
    shown = [0] * zero + (list(table["majority"]) if trivial else [])
    ends = {
        name: limits(table if one_scale or rows[value].isna().all() else rows, value, shown)
        for name, rows in table.groupby("panel", sort=False)
    }
    across = int((PAGE - 0.2 - width_of(names)) / _LEAST)
    return [
        _dots(table, value, title, palette, down, step, {n: ends[n] for n in beside}, zero, trivial)
        for beside in parts(list(ends), across)
        for down in parts(lines, int((TALLEST - 1) / step))
    ]


@chart
def _dots(
    table: pd.DataFrame,
    value: str,
    title: str,
    palette: Palette,
    lines: Sequence[_Line],
    step: float,
    panels: dict[Any, Limits],
    zero: bool,
    trivial: str | None,
) -> Figure:
    place = {(line.by, line.group): number for number, line in enumerate(lines)}
    groups = zip(table["by"], table["group"], strict=True)
    table = table.assign(y=np.array([place.get(own, np.nan) for own in groups], float))
    models, margin = palette.ordered(table["model"]), 0.2 + width_of(line.name for line in lines)
    drawn = Figure(margin + 1.4 * len(panels), 1)
    room = (drawn.get_figwidth() - margin) / len(panels)
    titles = [label(name, room - 0.1, bold=True) for name in panels]
    below = label(title, room if len(panels) == 1 else PAGE - 0.2, TITLE)
    drawn.set_figheight(0.4 + height_of([below]) + height_of(titles) + step * max(len(lines), 2))
    row = drawn.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (panel, ends), name in zip(row, panels.items(), titles, strict=True):
        rows = table[table["panel"] == panel].dropna(subset="y")
        for model, shift in zip(models, shifts(len(models), 0.7), strict=True):
            own, marks = rows[rows["model"] == model], palette.marks(model)
            y, hollow = own["y"] + shift, own["hollow"]
            draw_intervals(axes, y, own, ends, marks["color"], upright=False)
            axes.plot(own[value][~hollow], y[~hollow], ls="", **marks)
            axes.plot(own[value][hollow], y[hollow], ls="", mfc="white", mew=0.8, **marks)
        if trivial:
            axes.plot(rows["majority"], rows["y"], **_TRIVIAL)
        for number in range(0, len(lines), 2):
            axes.axhspan(number - 0.5, number + 0.5, color="#f5f5f5", lw=0, zorder=0)
        if zero:
            axes.axvline(0, color=GREY, lw=0.7, zorder=1)
        axes.grid(axis="x")
        axes.tick_params(axis="y", length=0)
        axes.xaxis.set_major_locator(MaxNLocator(min(8, int(room / 0.33)), steps=[1, 2, 5, 10]))
        axes.set(title=name, xlim=ends)
    row[0].set_yticks(range(len(lines)), [line.name for line in lines])
    for text, line in zip(row[0].get_yticklabels(), lines, strict=True):
        text.set_fontweight("bold" if line.group is None else "normal")
    row[0].set_ylim(len(lines) - 0.5, -0.5)
    (drawn.supxlabel if len(panels) > 1 else row[0].set_xlabel)(below)
    guess = [(trivial, Line2D([], [], **_TRIVIAL))] if trivial else []
    add_legend(drawn, palette.keys(models) + guess)
    return drawn


def bars(
    table: pd.DataFrame, x: str, value: str, titles: tuple[str, str], palette: Palette
) -> list[Draw]:
    """All panels have one scale."""
    table = table.assign(panel=table.get("panel", ""))
    names = [label(name, _NAMES) for name in table[x].unique()]
    slot = max(0.09 * table["model"].nunique(), 0.1 + height_of(names))
    room = max(len(names) * slot, 1.4)
    tilted = width_of(names) > sheets(table["panel"], room, 1)[0].room / len(names) - 0.04
    each = sheets(table["panel"], room, 1.35 + 0.7 * width_of(names) * tilted)
    return [_bars(table, (x, value), titles, palette, sheet) for sheet in each]


@chart
def _bars(
    table: pd.DataFrame,
    columns: tuple[str, str],
    titles: tuple[str, str],
    palette: Palette,
    sheet: Sheet,
) -> Figure:
    drawn, grid = sheet.open(titles, sharey=True)
    categories, ends = list(table[columns[0]].unique()), limits(table, columns[1], [0])
    models = palette.ordered(table["model"])
    for axes, name in zip(grid, sheet.names, strict=True):
        draw_bars(axes, table[table["panel"] == name], columns, categories, models, palette, ends)
        name_bars(axes, categories, sheet.room)
    add_legend(drawn, palette.patches(models))
    return drawn


def draw_bars(
    axes: Axes,
    rows: pd.DataFrame,
    columns: tuple[str, str],
    categories: list[str],
    models: Sequence[str],
    palette: Palette,
    ends: Limits,
) -> None:
    """`columns` have the category and the value."""
    x, value = columns
    for model, shift in zip(models, shifts(len(models), 0.8), strict=True):
        own = rows[rows["model"] == model]
        places = own[x].map(categories.index).to_numpy(float) + shift
        axes.bar(places, own[value], min(0.8 / len(models), 0.6), **palette.fill(model))
        draw_intervals(axes, places, own, ends, "#222222", upright=True)
    axes.axhline(0, color=GREY, lw=0.7)
    axes.set(xlim=(-0.6, len(categories) - 0.4), ylim=ends)
    axes.grid(axis="y")


def name_bars(axes: Axes, categories: Sequence[str], room: float) -> None:
    """Level if the names fit side by side in `room` inches, and otherwise tilted."""
    names, slot = [label(name, _NAMES) for name in categories], room / len(categories)
    tilt = {"rotation": 45 if slot > 0.16 else 90, "ha": "right", "rotation_mode": "anchor"}
    style: dict[str, Any] = tilt | {"va": "center"} if width_of(names) > slot - 0.04 else {}
    axes.set_xticks(np.arange(len(names)), names, **style)


def scatter(
    table: pd.DataFrame, x: str, y: str, titles: tuple[str, str], palette: Palette
) -> list[Draw]:
    return [_scatter(table, x, y, titles, palette, own) for own in sheets(table["panel"], 2.2, 2)]


@chart
def _scatter(
    table: pd.DataFrame, x: str, y: str, titles: tuple[str, str], palette: Palette, sheet: Sheet
) -> Figure:
    drawn, grid = sheet.open(titles, sharey=True)
    for axes, name in zip(grid, sheet.names, strict=True):
        for model, own in table[table["panel"] == name].groupby("model", sort=False):
            axes.plot(own[x], own[y], ls="", alpha=0.75, mew=0, **palette.marks(str(model)))
        axes.grid()
    add_legend(drawn, palette.keys(table["model"], ls=""))
    return drawn
