"""What would keep a figure out of a paper."""

import io
from itertools import combinations
from unittest import mock

from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Affine2D


def drawn_texts(figure):
    """The outline in pixels of each text that is really drawn. Ticks off the axis are not."""
    found, draw = {}, Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            found[text] = _outline(text, renderer)

    with mock.patch.object(Text, "draw", record):
        figure.savefig(io.BytesIO(), format="raw", dpi=figure.dpi)
    return found


def _outline(text, renderer):
    angle, box = text.get_rotation(), text.get_window_extent(renderer)
    text.set_rotation(0)
    level = text.get_window_extent(renderer).padded(-0.6)  # the box is a little more than the ink
    text.set_rotation(angle)
    turn = Affine2D().translate(*-level.corners().mean(axis=0)).rotate_deg(angle)
    turn.translate(*box.corners().mean(axis=0))
    return Path(turn.transform(level.corners()[[0, 1, 3, 2, 0]]), closed=True)


def faults(figure):
    texts = drawn_texts(figure)
    width, height = figure.get_size_inches()
    found = [] if width in (3.03, 6.3) and height <= 9 else [f"size {width} by {height}"]
    boxes = {text: outline.get_extents() for text, outline in texts.items()}
    for text, box in boxes.items():
        if text.get_fontsize() < 6:
            found.append(f"too small: {text.get_text()}")
        if not all(figure.bbox.contains(*corner) for corner in box.corners()):
            found.append(f"cut off: {text.get_text()}")
    ends = {text: box.extents.tolist() for text, box in boxes.items()}
    for (a, (left, foot, right, top)), (b, other) in combinations(ends.items(), 2):
        near = left < other[2] and other[0] < right and foot < other[3] and other[1] < top
        if near and texts[a].intersects_path(texts[b]):
            found.append(f"overlap: {a.get_text()} and {b.get_text()}")
    return found
