"""Sentences with a predicted tree above the words, and the true one below."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from numpy.typing import NDArray

from morphstore.reporting.phrases import is_right_to_left
from morphstore.reporting.style import GREY, PAGE, Figure, add_legend, chart, width_of
from morphstore.tasks.read.text import visible

Edge = tuple[int, int]  # the earlier word first

# In points.
_FONT, _GAP, _CLEAR, _LEVEL = 8, 9, 7, 6.5
_WRONG: dict[str, Any] = {"color": GREY, "ls": (0, (2, 1.5))}


class Parse(NamedTuple):
    """Heads are indices: -1 is the root's, and a word with a lower one is in neither tree."""

    words: Sequence[str]
    true: Sequence[int]
    predicted: Sequence[int]


@chart
def trees(parses: Sequence[Parse], colour: str) -> Figure:
    levels = [(_levels(parse.predicted), _levels(parse.true)) for parse in parses]
    reaches = [
        [_CLEAR + _LEVEL * (max(own.values(), default=0) + 1) for own in two] for two in levels
    ]
    heights = list(map(sum, reaches))
    drawn = Figure(PAGE, sum(heights) / 72 + 0.15 * len(parses))
    grid = drawn.subplots(len(parses), squeeze=False, height_ratios=heights)[:, 0]
    for axes, parse, (above, below), (top, bottom) in zip(
        grid, parses, levels, reaches, strict=True
    ):
        places = _write(axes, parse)
        for edge, level in above.items():
            style = {"color": colour} if edge in below else _WRONG
            _arc(axes, places[list(edge)], _CLEAR, _CLEAR + _LEVEL * level, **style)
        for edge, level in below.items():
            _arc(axes, places[list(edge)], -_CLEAR, -_CLEAR - _LEVEL * level, color="black")
        true, guess = (list(heads).index(-1) for heads in (parse.true, parse.predicted))
        axes.plot(places[guess], _CLEAR, "v", color=colour if guess == true else GREY, ms=5)
        axes.plot(places[true], -_CLEAR, "^", color="black", ms=5)
        axes.set(xlim=(0, 1), ylim=(-bottom, top))
        axes.set_axis_off()
    keys = [
        ("Predicted, right", Line2D([], [], color=colour)),
        ("Predicted, wrong", Line2D([], [], **_WRONG)),
        ("True", Line2D([], [], color="black")),
        ("Root", Line2D([], [], color="black", marker="^", ls="", ms=5)),
    ]
    add_legend(drawn, keys)
    return drawn


def _levels(heads: Sequence[int]) -> dict[Edge, int]:
    """Each edge lies above the shorter ones that it overlaps."""
    edges = sorted(((min(e), max(e)) for e in enumerate(heads) if e[1] >= 0), key=np.ptp)
    levels: dict[Edge, int] = {}
    for start, end in edges:
        under = (level for (a, b), level in levels.items() if a < end and start < b)
        levels[start, end] = max(under, default=0) + 1
    return levels


def _write(axes: Axes, parse: Parse) -> NDArray[np.float64]:
    """Return the middle of each word, as a share of the width. Long words get a smaller font."""
    words = list(map(visible, parse.words))
    widths = np.array([72 * width_of([word], _FONT) + _GAP for word in words])
    places = (widths.cumsum() - widths / 2) / widths.sum()
    if is_right_to_left(" ".join(words)):
        places = 1 - places
    size = _FONT * min(1, 70 * PAGE / widths.sum())
    for word, place, head in zip(words, places, parse.predicted, strict=True):
        colour = "black" if head >= -1 else GREY
        axes.text(place, 0, word, size=size, color=colour, ha="center", va="center_baseline")
    return np.asarray(places)


def _arc(axes: Axes, ends: NDArray[np.float64], foot: float, top: float, **style: Any) -> None:
    """A cubic curve reaches three quarters of the way to its control points."""
    (left, right), pull = ends, foot + (top - foot) * 4 / 3
    points = [(left, foot), (left, pull), (right, pull), (right, foot)]
    path = Path(points, [Path.MOVETO, *[Path.CURVE4] * 3])
    axes.add_patch(PathPatch(path, fill=False, lw=0.9, **style))
