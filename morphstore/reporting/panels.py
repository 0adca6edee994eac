"""What charts have in common: panels on sheets of a paper's size, and the axis of a value."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import markers
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from morphstore.reporting.style import (
    PAGE,
    TALLEST,
    TITLE,
    Figure,
    fitting,
    height_of,
    label,
    parts,
)

Limits = tuple[float, float]

_MARGIN = 0.3  # inches, for the name of an axis
_ROOM = 20  # points beyond the values, which an interval may always take
_TICKS = 0.35  # inches, for the numbers beside a panel


@dataclass(frozen=True)
class Sheet:
    """One figure's share of the panels. A panel's name is its title."""

    names: Sequence[Any]
    columns: int
    width: float
    panel_height: float

    @property
    def room(self) -> float:
        """The width of one panel's axes."""
        return (self.width - _MARGIN) / self.columns - _TICKS

    def open(self, titles: tuple[str, str], sharey: bool = False) -> tuple[Figure, list[Axes]]:
        """`titles` are those of the two axes."""
        names = [label(name, self.room + 0.1, bold=True) for name in self.names]
        rows = -(-len(names) // self.columns)
        drawn = Figure(self.width, _MARGIN + rows * (self.panel_height + height_of(names)))
        grid = list(drawn.subplots(rows, self.columns, sharey=sharey, squeeze=False).flat)
        for spare in grid[len(names) :]:
            spare.remove()
        for axes, name in zip(grid, names, strict=False):
            axes.set_title(name)
        across = label(titles[0], self.width - 2 * _TICKS, TITLE)
        upward = label(titles[1], rows * self.panel_height - 0.1, TITLE)
        if len(grid) == 1:
            grid[0].set(xlabel=across, ylabel=upward)
        else:
            drawn.supxlabel(across)
            drawn.supylabel(upward)
        return drawn, grid[: len(names)]


def sheets(names: ArrayLike, least_room: float, height: float) -> list[Sheet]:
    """A lone panel is taller than `height`. The others have one size on all sheets."""
    own = list(dict.fromkeys(np.asarray(names, object)))
    most = max(1, int((PAGE - _MARGIN) / (least_room + _TICKS)))
    columns = len(parts(own, most)[0])
    width = fitting(_MARGIN + columns * (least_room + _TICKS))
    if len(own) == 1:
        return [Sheet(own, 1, width, height + 0.5)]
    room = Sheet(own, columns, width, height).room + 0.1
    tall = height + height_of(label(name, room, bold=True) for name in own)
    rows = [own[start : start + columns] for start in range(0, len(own), columns)]
    return [
        Sheet([name for row in part for name in row], columns, width, height)
        for part in parts(rows, int((TALLEST - _MARGIN) / tall))
    ]


def limits(table: pd.DataFrame, value: str, shown: ArrayLike = ()) -> Limits:
    """They take in `shown` too. An interval over two tasks can be so wide that it would flatten
    the rest, and may run off."""
    values = np.append(table[value].dropna(), shown)
    widths = (table["high"] - table["low"]).dropna()
    usual = min(1.5 * widths.median(), max(np.ptp(values), _ROOM)) if len(widths) else 0
    room = max(np.ptp(values) / 2, usual)
    low = max(np.nanmin([*values, *table["low"]]), values.min() - room)
    high = min(np.nanmax([*values, *table["high"]]), values.max() + room)
    margin = 0.04 * (high - low) or 1
    return low - margin, high + margin


def draw_intervals(
    axes: Axes, places: ArrayLike, rows: pd.DataFrame, ends: Limits, colour: str, upright: bool
) -> None:
    """One that runs off the axis ends in an arrowhead."""
    (axes.vlines if upright else axes.hlines)(places, rows["low"], rows["high"], colour, lw=0.8)
    heads = (markers.CARETDOWN, markers.CARETUP)
    heads = heads if upright else (markers.CARETLEFT, markers.CARETRIGHT)
    beyond = rows["low"] < ends[0], rows["high"] > ends[1]
    for end, head, off in zip(ends, heads, beyond, strict=True):
        if off.any():
            at = np.asarray(places)[off.to_numpy()], np.full(off.sum(), end)
            axes.plot(*(at if upright else at[::-1]), ls="", marker=head, color=colour, mew=0, ms=4)


def shifts(count: int, room: float) -> list[float]:
    """Of the marks that share one place on an axis."""
    return [room * ((number + 0.5) / count - 0.5) for number in range(count)]
