"""Glyphs for text in any script, from the fonts that are installed. matplotlib shapes the text."""

import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from matplotlib import font_manager, patheffects
from matplotlib.font_manager import FontProperties
from matplotlib.ft2font import FaceFlags, FT2Font
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from morphstore.progress import log
from morphstore.reporting.phrases import is_right_to_left, series

# It comes with matplotlib, and has Latin, Greek, Cyrillic, Armenian, Georgian, Hebrew and Arabic.
BASE = "DejaVu Sans"

_REMEDY = (
    "Install the Noto fonts, and run this again: `apt install fonts-noto-core fonts-noto-cjk` on "
    "Debian or Ubuntu, or copy them from fonts.google.com/noto into ~/.fonts (~/Library/Fonts on "
    "macOS)."
)


class _Family(NamedTuple):
    name: str
    paths: list[str]
    face: FT2Font

    def has(self, characters: Iterable[str]) -> set[str]:
        return {own for own in characters if self.face.get_char_index(ord(own))}

    @property
    def is_truetype(self) -> bool:
        profile = self.face.get_sfnt_table("maxp")
        return bool(profile and profile["maxPoints"])


class _Choice(NamedTuple):
    families: tuple[str, ...]
    as_outlines: bool
    lacking: frozenset[str]


def dress(texts: Iterable[Text]) -> None:
    """Give each the fonts that it needs, and say what to install for characters that none has."""
    scripts: dict[str, str] = {}
    for text in texts:
        choice = _choose(text.get_text())
        if choice.families != (BASE,):
            text.set_fontfamily(choice.families)
        if choice.as_outlines:
            text.set_path_effects([patheffects.Normal()])
        for character in sorted(choice.lacking):
            scripts.setdefault(unicodedata.name(character, "unnamed").split()[0], character)
    if new := {script: own for script, own in scripts.items() if script not in _told()}:
        _told().update(new)
        each = series(f"{own} (U+{ord(own):04X}, {script})" for script, own in new.items())
        log.warning(f"No installed font has {each}, so figures show a placeholder. {_REMEDY}")


@lru_cache(10_000)
def width(text: str, size: float, bold: bool = False) -> float:
    """Of the longest line, in inches."""
    weight = "bold" if bold else "normal"
    font = FontProperties(family=_choose(text).families, size=size, weight=weight)
    measure = text_to_path.get_text_width_height_descent
    return max(measure(line, font, False)[0] for line in text.split("\n")) / 72


@lru_cache(10_000)
def _choose(text: str) -> _Choice:
    # Joiners and marks of direction have no ink.
    inked = {own for own in text if not own.isascii() and unicodedata.category(own) != "Cf"}
    lacking = inked - _base().has(inked)
    before: list[_Family] = []
    after: list[_Family] = []
    while lacking:
        # Letters join only within one font, so such a script comes whole from the first.
        joins = is_right_to_left("".join(lacking))
        able = [own for own in _installed() if own.has(lacking)]
        if not able:
            break
        best = max(able, key=lambda own: len(own.has(inked if joins else lacking)))
        (before if joins else after).append(best)
        lacking -= best.has(lacking)
        _register(*best.paths)
    names = (*(own.name for own in before), BASE, *(own.name for own in after))
    # matplotlib would embed a font of PostScript outlines as TrueType, which PDF does not allow.
    return _Choice(names, not all(own.is_truetype for own in before + after), frozenset(lacking))


@cache
def _base() -> _Family:
    path = font_manager.findfont(FontProperties(family=[BASE], style="normal", weight="normal"))
    return _Family(BASE, [path], FT2Font(path))


@cache
def _installed() -> list[_Family]:
    """Those most like the base come first. matplotlib's own list misses newly added ones."""
    found: dict[str, _Family] = {}
    for path in sorted(font_manager.findSystemFonts()):
        try:
            face = FT2Font(path)
        except (OSError, RuntimeError):
            continue
        flags, name = face.face_flags, face.family_name
        is_stand_in = name.startswith(".") or name.replace(" ", "").startswith("LastResort")
        if FaceFlags.SCALABLE in flags and FaceFlags.COLOR not in flags and not is_stand_in:
            found.setdefault(name, _Family(name, [], face)).paths.append(path)
    return sorted(found.values(), key=lambda own: ("Sans" not in own.name, len(own.name), own.name))


@cache
def _register(*paths: str) -> None:
    for path in paths:
        font_manager.fontManager.addfont(path)


@cache
def _told() -> set[str]:
    """The scripts of which a notice has been given."""
    return set()
