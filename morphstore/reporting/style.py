"""How figures look. A colour has one meaning: a model, a magnitude, or a sign."""

import io
import logging
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, ParamSpec

import matplotlib.style
from matplotlib import figure
from matplotlib.lines import Line2D

from morphstore.reporting.phrases import tails
from morphstore.tasks.read.text import visible

P = ParamSpec("P")

WIDTH = 6.3  # inches: the text width of an ACL paper
MAGNITUDES = "viridis"
SIGNS = "BrBG"  # brown below zero, teal above
GREY = "#666666"

# Okabe and Ito's, without the yellow that white paper swallows. Markers tell further models apart.
_COLOURS = ("#0072B2", "#D55E00", "#CC79A7", "#009E73", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "osD^vP<X>"
_HATCHES = ("", "////", "....", "xxxx")
_LONGEST = 40  # characters of a label

_SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,  # a label such as $x_1$ is text
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.linewidth": 0.6,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.6,
    "legend.frameon": False,
    "hatch.linewidth": 0.4,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.hashsalt": "morphstore",  # so that the same results give the same bytes
}


@contextmanager
def _styled() -> Iterator[None]:
    """Whatever the user's own settings are, and without changing them."""
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


class Figure(figure.Figure):
    """Keeps its style when it is saved later, and shows in a notebook without pyplot."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__((width, height), layout="constrained")

    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        with _styled():
            super().savefig(*arguments, **keywords)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=130)
        return buffer.getvalue()


def chart(draw: Callable[P, Figure]) -> Callable[P, Callable[[], Figure]]:
    """Calling the result draws nothing yet, so that tables alone cost no figures."""
    styled = _styled()(draw)
    return lambda *arguments, **keywords: partial(styled, *arguments, **keywords)


def label(value: object, width: int | None = None) -> str:
    """Without control characters, and wrapped to a width or else cut in the middle if very long."""
    text = visible(str(value))
    if width:
        return textwrap.fill(text, width)
    cut = f"{text[: _LONGEST // 2]}…{text[-_LONGEST // 2 :]}"
    return cut if len(text) > _LONGEST + 1 else text


class Palette:
    """Each model's colour, marker and short name, by its place in the study."""

    def __init__(self, models: Sequence[str]) -> None:
        self._place = {model: place for place, model in enumerate(models)}
        self._names = {model: label(name) for model, name in tails(models).items()}

    def ordered(self, models: Any) -> list[str]:
        return sorted(set(models), key=self._place.__getitem__)

    def name(self, model: str) -> str:
        return self._names[model]

    def colour(self, model: str) -> str:
        return _COLOURS[self._place[model] % len(_COLOURS)]

    def marks(self, model: str) -> dict[str, Any]:
        return {"color": self.colour(model), "marker": _MARKERS[self._place[model] % len(_MARKERS)]}

    def fill(self, model: str) -> dict[str, Any]:
        hatch = _HATCHES[self._place[model] // len(_COLOURS) % len(_HATCHES)]
        return {"facecolor": self.colour(model), "hatch": hatch, "edgecolor": "white", "lw": 0}

    def keys(self, models: Any) -> list[tuple[str, Any]]:
        """For a legend."""
        return [(self.name(m), Line2D([], [], **self.marks(m))) for m in self.ordered(models)]


def add_legend(drawn: Figure, keys: Sequence[tuple[str, Any]]) -> None:
    """Above the axes, in as many rows as it needs. The figure grows to hold it."""
    names = [label(name) for name, _ in keys]
    width, height = drawn.get_size_inches()
    columns = max(1, min(len(keys), int(width / (0.6 + 0.065 * max(map(len, names))))))
    drawn.set_size_inches(width, height + 0.1 + 0.17 * -(-len(keys) // columns))
    legend = drawn.legend(
        [key for _, key in keys], ["."] * len(keys), loc="outside upper center", ncols=columns
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)  # given as a label, one that starts with _ would be dropped
