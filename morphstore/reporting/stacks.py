"""Figures with what a probe finds above what the model does, and a column for each `panel`."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from morphstore.reporting.charts import draw_bars, limits
from morphstore.reporting.style import GREY, WIDTH, Figure, Palette, add_legend, chart, label

COLUMNS = 3  # at most, in one figure
PANELS = 12  # at most, in all of its parts
FEW = 3  # panels of one model, that each get a finding

# A curve of one layer has no line, so its marker's filling tells it apart too.
_WAYS: list[dict[str, Any]] = [
    {"ls": dash, "fillstyle": fill, "mfcalt": "white", "mew": 0.7, "ms": 4.5}
    for dash, fill in (("-", "full"), ("--", "left"), ("-.", "bottom"), ((0, (6, 2)), "right"))
]


@chart
def by_layer(probes: pd.DataFrame, effects: pd.DataFrame, axis: str, palette: Palette) -> Figure:
    """`probes` have a `score` and a `majority`, and `effects` a `change` and their `way`."""
    drawn, columns = _stack(probes, effects)
    ways = dict(zip(effects["way"].unique(), cycle(_WAYS)))
    for (above, scores), (below, changes) in columns:
        for model, own in scores.groupby("model", sort=False):
            _curve(above, own, "score", **palette.marks(str(model)))
        if len(scores):
            above.axhline(scores["majority"].iloc[0], color=GREY, lw=0.7)
        for (judge, way), own in changes.groupby(["model", "way"], sort=False):
            marks, own = palette.marks(str(judge)), own.sort_values("layer")
            _curve(below, own, "change", **ways[way], **marks)
            below.plot(own["layer"], own["control"], ls=":", mfc="white", mew=0.7, lw=0.8, **marks)
        below.axhline(0, color=GREY, lw=0.7, zorder=1)
        below.xaxis.set_major_locator(MaxNLocator(7, integer=True, min_n_ticks=1))
        above.grid()
        below.grid()
    (above, _), (below, _) = columns[0]
    above.set_ylabel(axis)
    below.set_ylabel("Change (points)")
    drawn.supxlabel("Layer (0 is the embeddings)", fontsize=8)
    lines = [(way, Line2D([], [], color=GREY, marker="o", **own)) for way, own in ways.items()]
    control = Line2D([], [], color=GREY, ls=":", lw=0.8, marker="o", mfc="white", mew=0.7)
    add_legend(drawn, [*palette.keys(effects["model"]), *lines, ("control", control)])
    return drawn


@chart
def by_player(probes: pd.DataFrame, preferences: pd.DataFrame, palette: Palette) -> Figure:
    """Both have a `player` and its `points`. The panels must have the same players."""
    drawn, columns = _stack(probes, preferences)
    players = list(dict.fromkeys([*probes["player"], *preferences["player"]]))
    models = palette.ordered(preferences["model"])
    for column in columns:
        for (axes, rows), table in zip(column, (probes, preferences), strict=True):
            draw_bars(axes, rows, ("player", "points"), players, models, palette)
            if len(table):
                axes.set_ylim(limits(table, "points", True))
        below, played = column[1][0], set(column[1][1]["player"])
        for place in (n for n, player in enumerate(players) if player not in played):
            _remark(below, "no player", place, transform=below.get_xaxis_transform(), rotation=90)
    (above, _), (below, _) = columns[0]
    above.set_ylabel("Probe (points)")
    below.set_ylabel("Preference (points)")
    add_legend(drawn, [(palette.name(m), Patch(**palette.fill(m))) for m in models])
    return drawn


def parts(table: pd.DataFrame) -> Iterator[list[str]]:
    """The panels of each figure."""
    panels = list(table["panel"].unique())
    return (panels[start : start + COLUMNS] for start in range(0, len(panels), COLUMNS))


def _stack(
    upper: pd.DataFrame, lower: pd.DataFrame
) -> tuple[Figure, list[list[tuple[Axes, pd.DataFrame]]]]:
    panels = list(lower["panel"].unique())
    drawn = Figure(min(WIDTH, 1.3 + 2.5 * len(panels)), 3.7)
    grid = drawn.subplots(2, len(panels), sharex=True, sharey="row", squeeze=False)
    columns = []
    for (above, below), panel in zip(grid.T, panels, strict=True):
        width = int(12 * drawn.get_figwidth() / len(panels))
        lines = (label(line.replace("_", "_ "), width) for line in panel.split("\n"))
        above.set_title("\n".join(lines).replace("_ ", "_"))  # a name may break after its _
        columns.append([(above, upper[upper["panel"] == panel])])
        columns[-1].append((below, lower[lower["panel"] == panel]))
        if columns[-1][0][1].empty:
            _remark(above, "no such probes", 0.5, transform=above.transAxes)
    if upper.empty:
        grid[0, 0].set_yticks([])
    drawn.align_ylabels()
    return drawn, columns


def _curve(axes: Axes, rows: pd.DataFrame, value: str, **style: Any) -> None:
    """With bars for intervals, since a study may have only one layer."""
    own = rows.sort_values("layer")
    axes.plot(own["layer"], own[value], **style)
    axes.vlines(own["layer"], own["low"], own["high"], style["color"], lw=0.8, alpha=0.5)


def _remark(axes: Axes, text: str, x: float, **style: Any) -> None:
    axes.text(x, 0.5, text, color=GREY, ha="center", va="center", **style)
