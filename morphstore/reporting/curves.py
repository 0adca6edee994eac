"""Estimates along the layers or the train sizes, with level lines to read them against."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from morphstore.reporting.panels import Sheet, limits, sheets
from morphstore.reporting.style import GREY, Draw, Figure, Key, Palette, add_legend, chart

LAYER = "Layer (0 is the embeddings)"

# A curve of one layer has no line, so its marker's filling tells it apart too.
WAYS: list[dict[str, Any]] = [
    {"ls": dash, "fillstyle": fill, "mfcalt": "white", "mew": 0.7}
    for dash, fill in (("-", "full"), ("--", "none"), ("-.", "bottom"), ((0, (6, 2)), "right"))
]
TRIVIAL: dict[str, Any] = {"color": GREY, "ls": (0, (4, 2)), "lw": 0.9}
_BASELINE: dict[str, Any] = {"ls": (0, (6, 1.5, 1, 1.5)), "lw": 0.9}
_OWN: dict[str, Any] = {"ls": (0, (1, 1.2)), "lw": 1.2}
_CHOSEN: dict[str, Any] = {"ls": "", "marker": "o", "ms": 7.5, "mfc": "none", "mew": 0.8}


def curves(
    table: pd.DataFrame,
    x: str,
    value: str,
    titles: tuple[str, str],
    palette: Palette,
    levels: pd.DataFrame | None = None,
    shown: Sequence[float] = (),
) -> list[Draw]:
    """A line for each `model` and `pooling`, in each `panel`, with a ring where it is `chosen`.

    `levels` have a `panel`, a `name`, a `value` and a `model`, which is empty for a grey line. The
    axis takes in `shown`, and has a line at 0 if that is among them.
    """
    usual: dict[str, Any] = {"panel": "", "pooling": "", "chosen": False}
    table = table.assign(**{name: table.get(name, own) for name, own in usual.items()})
    if levels is None:
        levels = pd.DataFrame(columns=["name", "value", "model"])
    levels = levels.assign(panel=levels.get("panel", ""))
    count = table["panel"].nunique()
    each = sheets(table["panel"], 1.1 if count > 9 else 1.5, 1.05 if count > 9 else 1.45)
    return [_curves(table, x, value, titles, palette, levels, shown, sheet) for sheet in each]


@chart
def _curves(
    table: pd.DataFrame,
    x: str,
    value: str,
    titles: tuple[str, str],
    palette: Palette,
    levels: pd.DataFrame,
    shown: Sequence[float],
    sheet: Sheet,
) -> Figure:
    drawn, grid = sheet.open(titles)
    ways = dict(zip(table["pooling"].unique(), cycle(WAYS)))
    table, levels = (own[own["panel"].isin(sheet.names)] for own in (table, levels))
    size = 3.2 if sheet.room > 1.4 and table[x].nunique() < 20 else 2
    lines: dict[str, Any] = {}
    for axes, name in zip(grid, sheet.names, strict=True):
        rows, level = table[table["panel"] == name], levels[levels["panel"] == name]
        for (model, pooling), own in rows.sort_values(x).groupby(["model", "pooling"]):
            _curve(axes, own, x, value, ms=size, **ways[pooling], **palette.marks(str(model)))
        for line in level.to_dict("records"):
            style, key = _level(line["name"], line["model"], palette)
            axes.axhline(line["value"], zorder=1.8, **style)
            lines[line["name"]] = key
        if 0 in shown:
            axes.axhline(0, color=GREY, lw=0.7, zorder=1)
        _mark_places(axes, x, sorted(table[x].unique()), sheet.room)
        axes.yaxis.set_major_locator(MaxNLocator(6 if sheet.room > 1.4 else 4, steps=[1, 2, 5, 10]))
        axes.set_ylim(limits(rows, value, [*shown, *level["value"]]))
        axes.grid()
    keys = palette.keys(table["model"])
    if len(ways) > 1:
        keys += [grey_key(f"{name} pooling", marker="o", **way) for name, way in ways.items()]
    keys += [grey_key("best on dev", **_CHOSEN)] * bool(table["chosen"].any())
    add_legend(drawn, [*keys, *lines.items()])
    return drawn


def _curve(axes: Axes, rows: pd.DataFrame, x: str, value: str, **style: Any) -> None:
    axes.plot(rows[x], rows[value], **style)
    colour, chosen = style["color"], rows[rows["chosen"]]
    if len(rows) > 1:
        axes.fill_between(rows[x], rows["low"], rows["high"], color=colour, alpha=0.12, lw=0)
    else:
        axes.vlines(rows[x], rows["low"], rows["high"], colour, lw=0.8)
    if len(chosen):
        axes.plot(chosen[x], chosen[value], color=colour, **_CHOSEN)


def _level(name: str, model: str, palette: Palette) -> tuple[dict[str, Any], Line2D]:
    """Its style and its key. Lines of several models under one name share a grey key."""
    if not model:
        return TRIVIAL, Line2D([], [], **TRIVIAL)
    style = {"color": palette.colour(model)} | (_BASELINE if name == model else _OWN)
    key: dict[str, Any] = style if name == model else style | {"color": GREY}
    return style, Line2D([], [], **key)


def grey_key(name: str, **style: Any) -> Key:
    return name, Line2D([], [], color=GREY, **style)


def _mark_places(axes: Axes, x: str, places: Sequence[Any], room: float) -> None:
    if x == "train_size":
        axes.set_xscale("log")
        kept = [places[-1]]  # those whose labels do not meet
        for size in reversed(places):
            kept += [size] * bool(kept[-1] / size > (places[-1] / places[0]) ** (0.4 / room))
        axes.set_xticks(kept, [f"{size:,}" for size in kept])
        axes.minorticks_off()
    elif x == "layer":
        most = int(room / 0.22)
        axes.xaxis.set_major_locator(
            MaxNLocator(most, integer=True, steps=[1, 2, 4, 5, 10], min_n_ticks=1)
        )
