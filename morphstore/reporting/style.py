"""How figures look. A colour has one meaning: a model, a magnitude, or a sign."""

import io
import logging
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any, ParamSpec, TypeVar

import matplotlib.style
from matplotlib import figure
from matplotlib.backend_bases import RendererBase
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Text

from morphstore.reporting import fonts
from morphstore.tasks.read.text import visible

P = ParamSpec("P")
T = TypeVar("T")
Draw = Callable[[], "Figure"]
Key = tuple[str, Any]  # a legend's name and mark

# In inches. A figure is as wide as a column or the text of an ACL paper, so it needs no scaling.
COLUMN, PAGE = 3.03, 6.3
TALLEST = 7.8  # which leaves a page room for the legend and the caption
LINE = 0.125  # of text
# In points.
TITLE, SMALL, SMALLEST = 8, 7, 6

MAGNITUDES = "viridis"
SIGNS = "BrBG"  # brown below zero, teal above
GREY = "#666666"

# Okabe and Ito's, without the yellow that white paper swallows. Markers tell further models apart.
_COLOURS = ("#0072B2", "#D55E00", "#CC79A7", "#009E73", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "osD^vP<X>"
_HATCHES = ("", "////", "....", "xxxx")
# Where a line may end, the best first. The last keeps no letter from its marks.
_BREAKS = (r"(?<=[ /:])", r"(?<=[_.,+-])", r"(?<=.)(?=\w)")

_SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,  # a label such as $x_1$ is text
    "font.size": TITLE,
    "figure.labelsize": TITLE,
    "axes.titlesize": SMALL,
    "axes.titleweight": "bold",
    "axes.titlepad": 4,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "xtick.labelsize": SMALL,
    "ytick.labelsize": SMALL,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.6,
    "legend.frameon": False,
    "legend.fontsize": SMALL,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "legend.borderpad": 0.25,
    "hatch.linewidth": 0.4,
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.hashsalt": "morphstore",  # so that the same results give the same bytes
}


@contextmanager
def _quiet() -> Iterator[None]:
    """`fonts` has a notice of its own for missing glyphs, and a script may have no bold face."""
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    finder = logging.getLogger("matplotlib.font_manager")
    level = finder.level
    finder.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            yield
    finally:
        finder.setLevel(level)


@contextmanager
def _styled() -> Iterator[None]:
    """Whatever the user's own settings are, and without changing them."""
    with matplotlib.style.context(["default", _SETTINGS]), _quiet():
        yield


class Figure(figure.Figure):
    """Keeps its style when it is saved later, and shows in a notebook without pyplot."""

    def __init__(self, least_width: float, height: float) -> None:
        super().__init__((fitting(least_width), height), layout="constrained")

    def draw(self, renderer: RendererBase) -> None:
        with _quiet():
            fonts.dress(self.findobj(Text))
            super().draw(renderer)

    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        with _styled():
            super().savefig(*arguments, **keywords)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=130)
        return buffer.getvalue()


def fitting(width: float) -> float:
    return COLUMN if width <= COLUMN else PAGE


def chart(draw: Callable[P, Figure]) -> Callable[P, Draw]:
    """Calling the result draws nothing yet, so that tables alone cost no figures."""
    styled = _styled()(draw)
    return lambda *arguments, **keywords: partial(styled, *arguments, **keywords)


def parts(items: Sequence[T], most: int) -> list[Sequence[T]]:
    """As few and as even as they can be."""
    size = -(-len(items) // -(-len(items) // max(most, 1)))
    return [items[start : start + size] for start in range(0, len(items), size)]


def width_of(texts: Iterable[str], size: float = SMALL, bold: bool = False) -> float:
    """Of the widest, in inches."""
    with _quiet():
        return max(fonts.width(text, size, bold) for text in texts)


def height_of(texts: Iterable[str]) -> float:
    """Of the tallest, in inches."""
    return LINE * max(len(text.splitlines()) for text in texts)


def label(value: object, room: float = PAGE, size: float = SMALL, bold: bool = False) -> str:
    """The whole of a name, in lines of at most `room` inches, without control characters."""

    def fits(text: str) -> bool:
        return width_of([text.rstrip()], size, bold) <= room

    def pieces(text: str, breaks: Sequence[str]) -> list[str]:
        if not breaks or fits(text):
            return [text]
        return [piece for own in re.split(breaks[0], text) for piece in pieces(own, breaks[1:])]

    first, *rest = pieces(visible(str(value)), _BREAKS)
    lines = [first]
    for piece in rest:
        lines[-1:] = [lines[-1] + piece] if fits(lines[-1] + piece) else [lines[-1].rstrip(), piece]
    return "\n".join(filter(None, lines))


class Palette:
    """Each model's colour and marker, by its place in the study."""

    def __init__(self, models: Sequence[str]) -> None:
        self._place = {model: place for place, model in enumerate(models)}

    def ordered(self, models: Any) -> list[str]:
        return sorted(set(models), key=self._place.__getitem__)

    def colour(self, model: str) -> str:
        return _COLOURS[self._place[model] % len(_COLOURS)]

    def marks(self, model: str) -> dict[str, Any]:
        return {"color": self.colour(model), "marker": _MARKERS[self._place[model] % len(_MARKERS)]}

    def fill(self, model: str) -> dict[str, Any]:
        hatch = _HATCHES[self._place[model] // len(_COLOURS) % len(_HATCHES)]
        return {"facecolor": self.colour(model), "hatch": hatch, "edgecolor": "white", "lw": 0}

    def keys(self, models: Any, **style: Any) -> list[Key]:
        return [(m, Line2D([], [], **self.marks(m), **style)) for m in self.ordered(models)]

    def patches(self, models: Any) -> list[Key]:
        return [(m, Patch(**self.fill(m))) for m in self.ordered(models)]


def add_legend(drawn: Figure, keys: Sequence[Key]) -> None:
    """Above the axes, in as many rows as it needs. The figure grows to hold it."""
    (width, height), mark = drawn.get_size_inches(), 0.36
    names = [label(name, width - mark - 0.1) for name, _ in keys]
    for rows in range(1, len(keys) + 1):
        columns = _columns(names, rows)
        if sum(mark + width_of(column) for column in columns) <= width:
            break
    lines = max(sum(height_of([name]) + 0.03 for name in column) for column in columns)
    drawn.set_size_inches(width, height + 0.1 + lines)
    legend = drawn.legend(
        [key for _, key in keys], ["."] * len(keys), loc="outside upper center", ncols=len(columns)
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)  # given as a label, one that starts with _ would be dropped


def _columns(names: list[str], rows: int) -> list[list[str]]:
    """As matplotlib deals them out: the first columns take what is left over."""
    count = -(-len(names) // rows)
    size, more = divmod(len(names), count)
    starts = [n * size + min(n, more) for n in range(count + 1)]
    return [names[start:end] for start, end in pairwise(starts)]
