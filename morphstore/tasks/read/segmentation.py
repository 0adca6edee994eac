"""A user's morpheme segmentation: a word and its morphemes on each line."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import NamedTuple

from morphstore import hashing
from morphstore.errors import InputError
from morphstore.tasks.forms import composed
from morphstore.tasks.read.layout import SAMPLE_LINES, loose_cells, split_cells
from morphstore.tasks.read.text import Line, filled_lines

Morphemes = tuple[str, ...]

_SEPARATORS = ("\t", ",", ";")
# A word may hold any of these itself, so a line's boundary is the one that makes it spell its word.
_BOUNDARIES = [re.compile(rf"\s*{mark}\s*") for mark in (r"\s", "@@", r"\+", r"\|", "-", "·", "/")]
_WORD = re.compile(r"(word|token|surface|target|form)([ _-]?form)?s?", re.IGNORECASE)
_MORPHEMES = re.compile(r"(segment|morph|analys)[\w -]*", re.IGNORECASE)
_LAYOUT = "Put a word, a tab and its morphemes with spaces between them on each line."


@dataclass(frozen=True, eq=False)
class Segmentation:
    words: dict[str, list[Morphemes]]  # in NFC. An ambiguous word has several analyses.

    @cached_property
    def digest(self) -> str:
        return hashing.digest({word: sorted(found) for word, found in self.words.items()})

    def analyses(self, word: str) -> list[Morphemes]:
        """A word that is not listed may only have a capital because it starts a sentence."""
        word = composed(word)
        return self.words.get(word) or self.words.get(word.lower(), [])


class _Layout(NamedTuple):
    separator: str
    header: int = 0  # its line's number. What is above it is a title.
    word: int = 0
    morphemes: int = 1


def read_segmentation(path: Path) -> Segmentation:
    lines = [(number, composed(line)) for number, line in filled_lines(path)]
    layout = _layout(lines[:SAMPLE_LINES])
    header = dict(lines[:SAMPLE_LINES]).get(layout.header)
    body = [line for line in lines if line[0] > layout.header and line[1] != header]
    words: dict[str, list[Morphemes]] = {}
    for number, cells in split_cells(path, body, layout.separator):
        morphemes = _morphemes(cells, layout)
        if not morphemes:
            raise InputError(f"{path}:{number}: {_fault(cells, layout)}")
        found = words.setdefault(_as_in_tasks(cells[layout.word]), [])
        if morphemes not in found:
            found.append(morphemes)
    if not words:
        raise InputError(f"{path}: there are no words. {_LAYOUT}")
    return Segmentation(words)


def _layout(sample: Sequence[Line]) -> _Layout:
    for (number, line), separator in product(sample, _SEPARATORS):
        cells = loose_cells(line, separator)
        if _morphemes(cells, _Layout(separator)):
            return _Layout(separator)
        word, morphemes = (
            [i for i, cell in enumerate(cells) if name.fullmatch(cell)]
            for name in (_WORD, _MORPHEMES)
        )
        if word and morphemes:
            return _Layout(separator, number, word[0], morphemes[0])
    return _Layout(max(_SEPARATORS, key=lambda s: sum(s in line for _, line in sample)))


def _morphemes(cells: Sequence[str], layout: _Layout) -> Morphemes | None:
    """Those that spell the line's word: from one cell, or else from a cell each. Case is lost."""
    if len(cells) <= max(layout.word, layout.morphemes):
        return None
    cell = cells[layout.morphemes]
    cuts = (boundary.split(cell) for boundary in _BOUNDARIES)
    for cut in (*cuts, cells[layout.morphemes :]):
        morphemes = tuple(_as_in_tasks(part).casefold() for part in cut if part)
        if "".join(morphemes) == _as_in_tasks(cells[layout.word]).casefold():
            return morphemes
    return None


def _as_in_tasks(text: str) -> str:
    return text.replace(" ", "_")


def _fault(cells: Sequence[str], layout: _Layout) -> str:
    if len(cells) <= max(layout.word, layout.morphemes) or not cells[layout.word]:
        return f"the line lacks a word or its morphemes. {_LAYOUT} Remove any title or comment."
    return (
        f"{cells[layout.morphemes][:80]!r} does not spell {cells[layout.word][:80]!r}. Cut the "
        "word as it is written, with spaces or + between its morphemes. A header's columns must "
        "be named word and morphemes."
    )
