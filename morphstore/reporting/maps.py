"""Heat maps, and square maps of how much things agree."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh

from morphstore.reporting.style import MAGNITUDES, SIGNS, WIDTH, Figure, chart, label

Limits = tuple[float, float]

_ROW = 0.165  # inches
_CHARACTER = 0.06  # inches, on average, at the size of a label
# What fits across a page and down it, with a number in each cell.
_MOST_COLUMNS, _MOST_PANELS, _MOST_ROWS = 28, 4, 48


def heat_maps(
    cells: pd.DataFrame,
    title: str,
    signed: bool,
    extreme: float = 1,
    sides: tuple[str, str] | None = None,
) -> list[Callable[[], Figure]]:
    """From `panel`, `row`, `column` and `value`: as many figures as it takes, on one scale.

    Each keeps its order, or that of its categories. Values that share a cell are averaged.
    A signed scale reaches at least `extreme`. `sides` says what the rows and the columns are.
    """
    means = cells.groupby(["panel", "row", "column"], observed=True)["value"].mean()
    extreme = max(means.abs().max(), extreme)
    limits = (-extreme, extreme) if signed else (min(means.min(), means.max() - 1), means.max())
    names, rows, columns = (_ordered(cells[name]) for name in ("panel", "row", "column"))
    panels = {
        name: means.loc[name].unstack().reindex(index=rows, columns=columns) for name in names
    }
    across = max(1, min(_MOST_PANELS, _MOST_COLUMNS // len(columns)))
    return [
        _heat({name: panels[name].loc[down] for name in beside}, title, limits, signed, sides)
        for beside in _parts(names, across)
        for down in _parts(rows, _MOST_ROWS)
    ]


def _ordered(values: "pd.Series[str]") -> list[str]:
    return list(values.cat.categories if values.dtype == "category" else values.unique())


def _parts(items: list[str], most: int) -> list[list[str]]:
    size = -(-len(items) // -(-len(items) // most))
    return [items[start : start + size] for start in range(0, len(items), size)]


@chart
def _heat(
    panels: dict[str, pd.DataFrame],
    title: str,
    limits: Limits,
    signed: bool,
    sides: tuple[str, str] | None,
) -> Figure:
    first = next(iter(panels.values()))
    rows, columns = ([label(name) for name in names] for names in (first.index, first.columns))
    margin = 0.25 + _CHARACTER * max(map(len, rows))
    cell = np.clip(
        (WIDTH - margin) / (len(panels) * len(columns)), 0.185, max(0.55, 1.1 / len(columns))
    )
    longest = _CHARACTER * max(map(len, columns))
    upright = longest > cell
    across = int(cell * len(columns) / 0.07)
    titles = [label(name, across) for name in panels]
    above = 0.15 * max(len(own.splitlines()) for own in titles)
    height = 0.95 + above + (longest if upright else 0.1) + _ROW * len(rows) + 0.2 * bool(sides)
    drawn = Figure(max(margin + cell * len(columns) * len(panels), 2.8), height)
    grid = drawn.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, name, values in zip(grid, titles, panels.values(), strict=True):
        mesh = _cells(
            axes, values.to_numpy(float), limits, signed, "z.1f" if cell > 0.3 else "z.0f", cell
        )
        axes.set_xticks(
            np.arange(len(columns)) + 0.5, columns, rotation=90 if upright else 0, size=7
        )
        axes.set(title=name, xlabel=sides and sides[1])
    grid[0].set_ylabel(sides[0] if sides else "")
    grid[0].set_yticks(np.arange(len(rows)) + 0.5, rows, size=7)
    _add_scale(drawn, mesh, grid, title, _ROW * len(rows), 0.08 / height)
    return drawn


@chart
def square_map(values: pd.DataFrame, title: str, limits: Limits, form: str) -> Figure:
    """Rows and columns have the same index of block and name. Lines part the blocks."""
    count = len(values)
    names = [label(name) for _, name in values.index]
    blocks = [(label(block), len(list(own))) for block, own in groupby(b for b, _ in values.index)]
    left, right = (0.2 + _CHARACTER * max(map(len, own)) for own in (names, [b for b, _ in blocks]))
    cell = np.clip((WIDTH - left - right) / count, 0.1, 0.34)
    size = min(7, cell * 58)
    drawn = Figure(max(left + right + cell * count, 2.8), left + 0.65 + cell * count)
    axes = drawn.subplots()
    mesh = _cells(
        axes, values.to_numpy(float), limits, limits[0] < 0, form if cell > 0.22 else None, cell
    )
    axes.set_xticks(np.arange(count) + 0.5, names, rotation=90, size=size)
    axes.set_yticks(np.arange(count) + 0.5, names, size=size)
    _part(axes, blocks, size)
    if len(set(names)) < count:  # a column's name does not say which block it is in
        above = axes.secondary_xaxis("top")
        middles = np.cumsum([n for _, n in blocks]) - [n / 2 for _, n in blocks]
        titles = [label(name, max(4, int(n * cell / 0.07))) for name, n in blocks]
        above.set_xticks(middles, titles, size=size, weight="bold")
        above.tick_params(length=0)
        above.spines[:].set_visible(False)
    _add_scale(drawn, mesh, axes, title, cell * count, 0.02)
    return drawn


def _add_scale(
    drawn: Figure, mesh: QuadMesh, axes: Any, title: str, height: float, pad: float
) -> None:
    """Below cells of this height in inches, and as thick whatever that is."""
    share = 0.1 / (height + 0.2)
    drawn.colorbar(
        mesh, ax=axes, label=title, location="bottom", aspect=25, fraction=share, pad=pad
    )


def _part(axes: Axes, blocks: Sequence[tuple[str, int]], size: float) -> None:
    ends = np.cumsum([count for _, count in blocks])
    for end in ends[:-1]:
        axes.axhline(end, color="white", lw=1.6)
        axes.axvline(end, color="white", lw=1.6)
    for (name, count), end in zip(blocks, ends, strict=True):
        place = (ends[-1], end - count / 2)
        axes.annotate(
            name, place, (4, 0), textcoords="offset points", va="center", size=size, weight="bold"
        )


def _cells(
    axes: Axes, values: np.ndarray, limits: Limits, signed: bool, form: str | None, width: float
) -> QuadMesh:
    colours = colormaps[SIGNS if signed else MAGNITUDES].with_extremes(bad="#ececec")
    mesh = axes.pcolormesh(values, cmap=colours, vmin=limits[0], vmax=limits[1], ec="white", lw=0.3)
    dark = mesh.to_rgba(values)[..., :3] @ [0.299, 0.587, 0.114] < 0.5
    for row, column in np.argwhere(~np.isnan(values)) if form else []:
        number = format(values[row, column], form or "").replace("-", "\N{MINUS SIGN}")
        axes.text(
            column + 0.5, row + 0.53, number, color="white" if dark[row, column] else "black",
            ha="center", va="center", size=6.5 if width > 0.3 else 5.5, in_layout=False,
        )  # fmt: skip
    axes.set_ylim(len(values), 0)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return mesh
