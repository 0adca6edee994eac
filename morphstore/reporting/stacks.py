"""Figures with what a probe finds above what the model does, and a column for each `panel`."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from morphstore.reporting import style
from morphstore.reporting.charts import draw_bars, name_bars
from morphstore.reporting.curves import LAYER, TRIVIAL, WAYS, grey_key
from morphstore.reporting.panels import limits
from morphstore.reporting.style import GREY, Figure, Palette, add_legend, chart, height_of, label

COLUMNS = 3  # at most, in one figure
PANELS = 12  # at most, in all of its parts
FEW = 3  # panels of one model, that each get a finding

_CONTROL: dict[str, Any] = {"ls": ":", "lw": 0.8, "marker": "x", "ms": 3, "mew": 0.7}


@chart
def by_layer(probes: pd.DataFrame, effects: pd.DataFrame, axis: str, palette: Palette) -> Figure:
    """`probes` have a `score` and `majority`, and `effects` a `change` and a categorical `way`."""
    drawn, columns = _stack(probes, effects)
    ways = dict(zip(effects["way"].cat.categories, cycle(WAYS)))
    for (above, scores), (below, changes) in columns:
        for model, own in scores.groupby("model", sort=False):
            _curve(above, own, "score", **palette.marks(str(model)))
        if len(scores):
            above.axhline(scores["majority"].iloc[0], **TRIVIAL)
        for (judge, way), own in changes.groupby(["model", "way"], sort=False, observed=True):
            marks, own = palette.marks(str(judge)), own.sort_values("layer")
            _curve(below, own, "change", **ways[way], **marks)
            below.plot(own["layer"], own["control"], color=marks["color"], **_CONTROL)
        below.axhline(0, color=GREY, lw=0.7, zorder=1)
        below.xaxis.set_major_locator(MaxNLocator(7, integer=True, min_n_ticks=1))
        above.grid()
        below.grid()
    (above, _), (below, _) = columns[0]
    above.set_ylabel(label(axis, 1.4, style.TITLE))
    below.set_ylabel("Change (points)")
    drawn.supxlabel(LAYER)
    lines = [grey_key(way, marker="o", **own) for way, own in ways.items()]
    lines.append(grey_key("control", **_CONTROL))
    lines += [(name, Line2D([], [], **TRIVIAL)) for name in probes["trivial"].unique()[:1]]
    add_legend(drawn, [*palette.keys(effects["model"]), *lines])
    return drawn


@chart
def by_player(probes: pd.DataFrame, preferences: pd.DataFrame, palette: Palette) -> Figure:
    """Both have a `player` and its `points`. The panels must have the same players."""
    drawn, columns = _stack(probes, preferences)
    players = list(dict.fromkeys([*probes["player"], *preferences["player"]]))
    models = palette.ordered(preferences["model"])
    for column in columns:
        for (axes, rows), table in zip(column, (probes, preferences), strict=True):
            ends = limits(table, "points", [0])
            draw_bars(axes, rows, ("player", "points"), players, models, palette, ends)
        below, played = column[1][0], set(column[1][1]["player"])
        name_bars(below, players, _room(drawn, len(columns)))
        for place in (n for n, player in enumerate(players) if player not in played):
            _remark(below, "no player", place, transform=below.get_xaxis_transform(), rotation=90)
    (above, _), (below, _) = columns[0]
    above.set_ylabel("Probe (points)")
    below.set_ylabel("Preference (points)")
    add_legend(drawn, palette.patches(models))
    return drawn


def parts(table: pd.DataFrame) -> list[Sequence[str]]:
    """The panels of each figure."""
    return style.parts(list(table["panel"].unique()), COLUMNS)


def _room(drawn: Figure, columns: int) -> float:
    return (drawn.get_figwidth() - 0.6) / columns - 0.1


def _stack(
    upper: pd.DataFrame, lower: pd.DataFrame
) -> tuple[Figure, list[list[tuple[Axes, pd.DataFrame]]]]:
    panels = list(lower["panel"].unique())
    drawn = Figure(style.COLUMN * len(panels), 1)
    room = _room(drawn, len(panels))
    titles = ["\n".join(label(own, room, bold=True) for own in p.split("\n")) for p in panels]
    drawn.set_figheight(3.4 + height_of(titles))
    grid = drawn.subplots(2, len(panels), sharex=True, sharey="row", squeeze=False)
    columns = []
    for (above, below), panel, title in zip(grid.T, panels, titles, strict=True):
        above.set_title(title)
        columns.append([(above, upper[upper["panel"] == panel])])
        columns[-1].append((below, lower[lower["panel"] == panel]))
        if columns[-1][0][1].empty:
            _remark(above, "no such probes", 0.5, transform=above.transAxes)
    if upper.empty:
        grid[0, 0].set_yticks([])
    drawn.align_ylabels()
    return drawn, columns


def _curve(axes: Axes, rows: pd.DataFrame, value: str, **marks: Any) -> None:
    """With bars for intervals, since a study may have only one layer."""
    own = rows.sort_values("layer")
    axes.plot(own["layer"], own[value], **marks)
    axes.vlines(own["layer"], own["low"], own["high"], marks["color"], lw=0.8, alpha=0.5)


def _remark(axes: Axes, text: str, x: float, **place: Any) -> None:
    axes.text(x, 0.5, text, color=GREY, size=style.SMALL, ha="center", va="center", **place)
