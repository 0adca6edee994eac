"""SentEval's probing files: on each line a split, a label and, last of all, the sentence."""

import re
from collections.abc import Sequence
from pathlib import Path

from morphstore.errors import InputError
from morphstore.tasks.read.layout import Layout, find_layout
from morphstore.tasks.read.tables import Table
from morphstore.tasks.read.text import Line, most

_SPLITS = {"tr": "train", "va": "dev", "te": "test"}
_LINE = re.compile(r'\ufeff?"?(tr|va|te)"?\t[^\t]*\t.*\S', re.IGNORECASE)


def is_senteval(sample: Sequence[Line]) -> bool:
    """Below a header, such lines are a table's."""
    fits = [_LINE.match(line) for _, line in sample]
    return most(fits) and bool(fits[0] or not (find_layout(sample) or Layout()).header)


def senteval_table(path: Path, lines: Sequence[tuple[int, list[str]]]) -> Table:
    """From each line's cells. Those between the label and the sentence are columns."""
    rows = []
    for number, cells in lines:
        split = _SPLITS.get(cells[0].lstrip("\ufeff").lower())
        if not split or len(cells) < 3:
            raise InputError(
                f"{path}:{number}: as in SentEval, a line of this file needs tr, va or te, then "
                "the label, and last the sentence, with tabs between them. Correct it, or drop it."
            )
        rows.append([split, cells[1], cells[-1], *cells[2:-1]])
    others = [f"field{number}" for number in range(3, max(map(len, rows)))]
    for field, name in enumerate(others, 3):
        if sum(row[field].count(" ") - row[2].count(" ") for row in rows if len(row) > field) > 0:
            raise InputError(
                f"{path}: {name} has more words than the last field, which in SentEval's files is "
                "the sentence. Move the sentence to the end of each line."
            )
    places = [f"{path}:{number}" for number, _ in lines]
    return Table(str(path), ["split", "label", "sentence", *others], places, rows)
