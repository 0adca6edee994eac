"""Heat maps, and square maps of how much things agree."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from morphstore.reporting.panels import Limits
from morphstore.reporting.phrases import number
from morphstore.reporting.style import (
    MAGNITUDES,
    PAGE,
    SIGNS,
    SMALL,
    SMALLEST,
    TALLEST,
    TITLE,
    Draw,
    Figure,
    chart,
    fitting,
    height_of,
    label,
    parts,
    width_of,
)

# In inches.
_NAMES = 2.0  # at most, for the names along an axis
_BARE = 0.095  # the least for a cell that is named in the smallest type
_PANEL = 1.1  # the least for a panel, for the sake of its title
_SCALE = 0.75  # the colour bar with its title
_MOST_PANELS = 4
# A scale that spans less than this would paint noise in the strongest colours.
_LEAST_SPAN = 10


class _Scale(NamedTuple):
    title: str
    limits: Limits
    signed: bool


def heat_maps(
    cells: pd.DataFrame,
    title: str,
    signed: bool,
    extreme: float = _LEAST_SPAN,
    sides: tuple[str, str] | None = None,
) -> list[Draw]:
    """From `panel`, `row`, `column` and `value`: as many figures as it takes, on one scale.

    Each keeps its order, or that of its categories. Values that share a cell are averaged.
    A signed scale reaches at least `extreme`. `sides` says what the rows and the columns are.
    """
    means = cells.groupby(["panel", "row", "column"], observed=True)["value"].mean()
    extreme, top = max(means.abs().max(), extreme), means.max()
    limits = (-extreme, extreme) if signed else (min(means.min(), top - _LEAST_SPAN), top)
    names, rows, columns = (_ordered(cells[name]) for name in ("panel", "row", "column"))
    panels = {
        name: means.loc[name].unstack().reindex(index=rows, columns=columns) for name in names
    }
    labels, heads = ([label(name, _NAMES) for name in own] for own in (rows, columns))
    room = PAGE - _margin(labels, sides)
    cell = max(_needed(means.to_numpy(), ".0f"), height_of(heads))
    across = min(_MOST_PANELS, int(room / max(_PANEL, 0.1 + cell * len(columns))))
    tall = TALLEST - _SCALE - 0.3 - width_of(heads)
    return [
        _heat({n: panels[n].loc[down, along] for n in beside}, _Scale(title, limits, signed), sides)
        for beside in parts(names, across)
        for down in parts(rows, int(tall / _step(labels, len(rows))))
        for along in parts(columns, int(room / (height_of(heads) - 0.02)))
    ]


def _ordered(values: "pd.Series[str]") -> list[str]:
    return list(values.cat.categories if values.dtype == "category" else values.unique())


def _margin(rows: Sequence[str], sides: tuple[str, str] | None) -> float:
    return 0.15 + width_of(rows) + 0.2 * bool(sides)


def _step(rows: Sequence[str], count: int) -> float:
    """The height of a row. The first paper's 42 languages fit one page."""
    return height_of(rows) + (0.045 if count < 30 else 0.01)


def _needed(values: ArrayLike, form: str) -> float:
    """The width of a cell that holds any of these numbers."""
    ends = (np.nanmin(values, initial=0), np.nanmax(values, initial=0))
    return 0.025 + width_of((number(end, form) for end in ends), SMALLEST)


@chart
def _heat(panels: dict[str, pd.DataFrame], scale: _Scale, sides: tuple[str, str] | None) -> Figure:
    first = next(iter(panels.values()))
    rows, count = [label(name, _NAMES) for name in first.index], len(first.columns)
    margin, step = _margin(rows, sides), _step(rows, len(rows))
    width = fitting(margin + len(panels) * max(_PANEL, 0.1 + 0.3 * count))
    room = (width - margin) / len(panels) - 0.08
    cell, titles = room / count, [label(name, room, bold=True) for name in panels]
    columns = [label(name, cell - 0.05 if cell > 0.7 else _NAMES) for name in first.columns]
    upright = width_of(columns) > cell - 0.03
    below = (width_of(columns) if upright else height_of(columns)) + 0.2 * bool(sides)
    drawn = Figure(width, _SCALE + 0.1 + height_of(titles) + below + step * len(rows))
    grid = drawn.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    every = [values.to_numpy(float) for values in panels.values()]
    form = ".1f" if _needed(every, ".1f") + 0.04 <= cell else ".0f"
    form = form if _needed(every, form) <= cell else ""
    for axes, name, values in zip(grid, titles, every, strict=True):
        mesh = _cells(axes, values, scale, form, SMALL if cell > 0.4 else SMALLEST)
        axes.set_xticks(np.arange(count) + 0.5, columns, rotation=90 * upright)
        axes.set(title=name, xlabel=sides and sides[1])
    grid[0].set_ylabel(sides[0] if sides else "")
    grid[0].set_yticks(np.arange(len(rows)) + 0.5, rows)
    title = label(scale.title, width - margin, TITLE)
    _add_scale(drawn, mesh, grid, title, step * len(rows))
    return drawn


@chart
def square_map(values: pd.DataFrame, title: str, limits: Limits, form: str) -> Figure:
    """Rows and columns have the same index of block and name. Lines part the blocks.

    Names that would meet are left to the table, and the blocks then stand for them.
    """
    count, scale = len(values), _Scale(title, limits, limits[0] < 0)
    names = [label(name) for _, name in values.index]
    blocks = [(block, len(list(own))) for block, own in groupby(b for b, _ in values.index)]
    size = SMALL if count < 30 else SMALLEST
    blocks = [(label(block, 1.2, size, bold=True), members) for block, members in blocks]
    left = 0.12 + min(width_of(names, size), _NAMES)
    margins = left + 0.12 + width_of((block for block, _ in blocks), size, bold=True)
    width = fitting(margins + 0.25 * count)
    cell = (width - margins) / count
    step = min(cell, 0.3)
    drawn = Figure(width, left + _SCALE + step * count)
    axes = drawn.subplots()
    fits = _needed(limits, form) <= cell
    mesh = _cells(axes, values.to_numpy(float), scale, form * fits, SMALLEST)
    named = range(count if cell >= _BARE and width_of(names, size) <= _NAMES else 0)
    places, shown = [n + 0.5 for n in named], [names[n] for n in named]
    axes.set_xticks(places, shown, rotation=90, size=size)
    axes.set_yticks(places, shown, size=size)
    _part(axes, blocks, size, step)
    if len(set(names)) < count:  # a column's name does not say which block it is in
        above = axes.secondary_xaxis("top")
        middles = np.cumsum([n for _, n in blocks]) - [n / 2 for _, n in blocks]
        own = dict.fromkeys(block for block, _ in values.index)
        titles = [
            label(name, n * cell - 0.06, size, bold=True)
            for name, (_, n) in zip(own, blocks, strict=False)
        ]
        above.set_xticks(middles, titles, size=size, weight="bold")
        above.tick_params(length=0)
        above.spines[:].set_visible(False)
        drawn.set_figheight(drawn.get_figheight() + height_of(titles))
    _add_scale(drawn, mesh, axes, label(title, width - margins, TITLE), step * count)
    return drawn


def _add_scale(drawn: Figure, mesh: QuadMesh, axes: Any, title: str, height: float) -> None:
    """Below cells of this height in inches, and as thick whatever that is."""
    drawn.set_figheight(drawn.get_figheight() + height_of([title]) - height_of(["."]))
    share, pad = 0.1 / (height + 0.2), 0.06 / (height + 0.2)
    bar = drawn.colorbar(
        mesh, ax=axes, label=title, location="bottom", aspect=25, fraction=share, pad=pad
    )
    bar.set_ticks(MaxNLocator(5, steps=[1, 2, 5, 10]))


def _part(axes: Axes, blocks: Sequence[tuple[str, int]], size: float, step: float) -> None:
    ends = np.cumsum([count for _, count in blocks])
    for end in ends[:-1]:
        axes.axhline(end, color="black", lw=0.7)
        axes.axvline(end, color="black", lw=0.7)
    for (name, count), end in zip(blocks, ends, strict=True):
        if count * step >= _BARE * len(name.splitlines()):
            style: dict[str, Any] = {"va": "center", "size": size, "weight": "bold"}
            axes.annotate(
                name, (ends[-1], end - count / 2), (4, 0), textcoords="offset points", **style
            )


def _cells(axes: Axes, values: np.ndarray, scale: _Scale, form: str, size: float) -> QuadMesh:
    colours = colormaps[SIGNS if scale.signed else MAGNITUDES].with_extremes(bad="#ececec")
    low, high = scale.limits
    mesh = axes.pcolormesh(values, cmap=colours, vmin=low, vmax=high, ec="white", lw=0.3)
    dark = mesh.to_rgba(values)[..., :3] @ [0.299, 0.587, 0.114] < 0.5
    for row, column in np.argwhere(~np.isnan(values)) if form else []:
        axes.text(
            column + 0.5, row + 0.53, number(values[row, column], form),
            color="white" if dark[row, column] else "black",
            ha="center", va="center", size=size, in_layout=False,
        )  # fmt: skip
    axes.set_ylim(len(values), 0)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return mesh
