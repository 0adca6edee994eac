"""Estimates with their intervals, coloured by model: dots, bars, curves and scatter plots.

Each takes a table with `model`, a value, `low` and `high`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from morphstore.reporting.style import GREY, WIDTH, Figure, Palette, add_legend, chart, label

_DASHES = ("-", "--", ":", "-.")
_UPRIGHT = 6  # the most characters of a label that is not tilted
_BLOCKS = {
    "language": "Language",
    "family": "Family",
    "pos": "Part of speech",
    "feature": "Feature",
}


@chart
def dots(
    table: pd.DataFrame,
    value: str,
    title: str,
    palette: Palette,
    panel: str | None = None,
    zero: bool = False,
    one_scale: bool = True,
) -> Figure:
    """A line for each `group`, under a heading for each `by`. A single task's mark is hollow."""
    lines: list[tuple[str, str | None]] = []
    for by, own in table.groupby("by", sort=False):
        lines += [(str(by), None)] if by in _BLOCKS and table["by"].nunique() > 1 else []
        lines += [(str(by), group) for group in own["group"].unique()]
    place = {line: number for number, line in enumerate(lines)}
    models, panels = palette.ordered(table["model"]), _panels(table, panel)
    height = 0.65 + 0.2 * bool(panel) + len(lines) * max(0.17, 0.075 * len(models))
    drawn = Figure(WIDTH if panel else 4.6, max(height, 1.2))
    row = drawn.subplots(1, len(panels), sharex=one_scale, sharey=True, squeeze=False)[0]
    for axes, (name, rows) in zip(row, panels, strict=True):
        for model, shift in zip(models, _shifts(len(models), 0.7), strict=True):
            own = rows[rows["model"] == model]
            y = (
                np.array([place[line] for line in zip(own["by"], own["group"], strict=True)])
                + shift
            )
            marks, single = palette.marks(model), (own["tasks"] == 1).to_numpy()
            axes.hlines(y, own["low"], own["high"], marks["color"], lw=0.9)
            axes.plot(own[value][~single], y[~single], ls="", **marks)
            axes.plot(own[value][single], y[single], ls="", mfc="white", mew=0.8, **marks)
        for number in range(0, len(lines), 2):
            axes.axhspan(number - 0.5, number + 0.5, color="#f5f5f5", lw=0, zorder=0)
        if zero:
            axes.axvline(0, color=GREY, lw=0.7, zorder=1)
        axes.grid(axis="x")
        axes.tick_params(axis="y", length=0)
        axes.xaxis.set_major_locator(MaxNLocator(7 if len(panels) < 3 else 3, steps=[1, 2, 5, 10]))
        axes.set_title(label(name, 60 // len(panels)))
        scaled = table if one_scale or rows[value].isna().all() else rows
        axes.set_xlim(limits(scaled, value, zero))
    counts = table.groupby(["by", "group"])["tasks"].max()
    names = [_BLOCKS[by] if g is None else _group(by, g, counts[by, g]) for by, g in lines]
    row[0].set_yticks(range(len(lines)), names)
    for text, (_, group) in zip(row[0].get_yticklabels(), lines, strict=True):
        text.set_fontweight("bold" if group is None else "normal")
    row[0].set_ylim(len(lines) - 0.5, -0.5)
    if len(panels) > 1:
        drawn.supxlabel(title, fontsize=8)
    else:
        row[0].set_xlabel(title)
    add_legend(drawn, palette.keys(models))
    return drawn


def _group(by: str, group: str, tasks: int) -> str:
    name = "All tasks" if by == "all" else group
    return f"{label(name)} ({tasks})"


@chart
def bars(
    table: pd.DataFrame,
    x: str,
    value: str,
    titles: tuple[str, str],
    palette: Palette,
    panel: str | None = None,
) -> Figure:
    categories = list(table[x].unique())
    models, panels = palette.ordered(table["model"]), _panels(table, panel)
    longest = max(len(label(category)) for category in categories)
    wide = max(len(categories) * max(0.3, 0.1 * len(models)), 1.9)
    drawn, grid = _grid(
        len(panels),
        wide if panel else max(wide + 0.8, 3.2),
        (1.7 if panel else 2.2) + 0.035 * longest * (longest > _UPRIGHT),
    )
    for axes, (name, rows) in zip(grid, panels, strict=True):
        draw_bars(axes, rows, (x, value), categories, models, palette)
        axes.set(title=label(name, 28), ylim=limits(table, value, True))
    _name_axes(drawn, grid, titles)
    add_legend(drawn, [(palette.name(m), Patch(**palette.fill(m))) for m in models])
    return drawn


def draw_bars(
    axes: Axes,
    rows: pd.DataFrame,
    columns: tuple[str, str],
    categories: list[str],
    models: Sequence[str],
    palette: Palette,
) -> None:
    """`columns` have the category and the value."""
    x, value = columns
    for model, shift in zip(models, _shifts(len(models), 0.8), strict=True):
        own = rows[rows["model"] == model]
        places = own[x].map(categories.index).to_numpy(float) + shift
        axes.bar(places, own[value], min(0.8 / len(models), 0.6), **palette.fill(model))
        axes.vlines(places, own["low"], own["high"], "#222222", lw=0.8)
    axes.axhline(0, color=GREY, lw=0.7)
    names = [label(category).replace("-", "\N{MINUS SIGN}") for category in categories]
    tilted: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(names)), names, **(tilted if max(map(len, names)) > _UPRIGHT else {}))
    axes.set_xlim(-0.6, len(categories) - 0.4)
    axes.grid(axis="y")


@chart
def curves(
    table: pd.DataFrame,
    x: str,
    value: str,
    titles: tuple[str, str],
    palette: Palette,
    zero: bool = False,
) -> Figure:
    """A line for each model, dashed by `pooling` if the table has several."""
    drawn = Figure(4.6, 2.6)
    axes = drawn.subplots()
    poolings = table.get("pooling", pd.Series("", table.index))
    dashes = dict(zip(poolings.unique(), _DASHES, strict=False))
    for (model, pooling), rows in table.groupby(["model", poolings], sort=False):
        own, marks = rows.sort_values(x), palette.marks(str(model))
        axes.plot(own[x], own[value], ls=dashes[pooling], **marks)
        axes.fill_between(own[x], own["low"], own["high"], color=marks["color"], alpha=0.12, lw=0)
    if zero:
        axes.axhline(0, color=GREY, lw=0.7, zorder=1)
    if x == "train_size":
        axes.set_xscale("log")
        sizes = _spaced(sorted(table[x].unique()))
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.minorticks_off()
    elif x == "layer":
        axes.xaxis.set_major_locator(MaxNLocator(13, integer=True))
    axes.set(xlabel=titles[0], ylabel=titles[1], ylim=limits(table, value, zero))
    axes.grid()
    lines = [
        (f"{name} pooling", Line2D([], [], color=GREY, ls=dash)) for name, dash in dashes.items()
    ]
    add_legend(drawn, palette.keys(table["model"]) + (lines if len(lines) > 1 else []))
    return drawn


def _spaced(sizes: Sequence[int]) -> list[int]:
    """Those whose labels do not meet on a logarithmic axis."""
    kept = [sizes[-1]]
    for size in reversed(sizes):
        if kept[-1] / size > (sizes[-1] / sizes[0]) ** 0.09:
            kept.append(size)
    return kept


@chart
def scatter(
    table: pd.DataFrame, x: str, y: str, titles: tuple[str, str], palette: Palette, panel: str
) -> Figure:
    panels = _panels(table, panel)
    drawn, grid = _grid(len(panels), 2.8, 2.4)
    for axes, (name, rows) in zip(grid, panels, strict=True):
        for model, own in rows.groupby("model", sort=False):
            axes.plot(own[x], own[y], ls="", alpha=0.75, mew=0, **palette.marks(str(model)))
        axes.set_title(name)
        axes.grid()
    _name_axes(drawn, grid, titles)
    add_legend(drawn, palette.keys(table["model"]))
    return drawn


def _panels(table: pd.DataFrame, panel: str | None) -> list[tuple[Any, pd.DataFrame]]:
    return list(table.groupby(panel, sort=False)) if panel else [("", table)]


def _grid(count: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    columns = max(1, min(count, int((WIDTH - 0.5) / width)))
    rows = -(-count // columns)
    drawn = Figure(min(WIDTH, 0.6 + columns * width * 1.2), 0.3 + rows * height)
    grid = list(drawn.subplots(rows, columns, sharey=True, squeeze=False).flat)
    for spare in grid[count:]:
        spare.remove()
    return drawn, grid[:count]


def _name_axes(drawn: Figure, grid: Sequence[Axes], titles: tuple[str, str]) -> None:
    if len(grid) == 1:
        grid[0].set(xlabel=titles[0], ylabel=titles[1])
    else:
        drawn.supxlabel(titles[0], fontsize=8)
        drawn.supylabel(titles[1], fontsize=8)


def _shifts(count: int, room: float) -> list[float]:
    return [room * ((number + 0.5) / count - 0.5) for number in range(count)]


def limits(table: pd.DataFrame, value: str, zero: bool) -> tuple[float, float]:
    """An interval over two tasks can be so wide that it would flatten the rest, and may run off."""
    values = np.append(table[value].dropna(), [0] if zero else [])
    widths = (table["high"] - table["low"]).dropna()
    room = max(np.ptp(values) / 2, 1.5 * widths.median() if len(widths) else 0)
    low = max(np.nanmin([*values, *table["low"]]), values.min() - room)
    high = min(np.nanmax([*values, *table["high"]]), values.max() + room)
    margin = 0.04 * (high - low) or 1
    return low - margin, high + margin
