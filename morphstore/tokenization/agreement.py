"""Whether a word's pieces are its morphemes."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from morphstore.tasks.read.segmentation import Morphemes

_UNKNOWN = "\0"  # no morpheme holds it
_DROPPED = ("Mn", "Cf")  # accents and invisible characters


class Agreement(NamedTuple):
    whole: bool
    first: bool
    last: bool


def agreement(spelled: Sequence[bytes | None], analyses: Sequence[Morphemes]) -> Agreement:
    """Whether the pieces match any analysis. A bare ▁ or Ġ cuts nothing, and is left out."""
    texts = [_UNKNOWN if p is None else p.decode(errors="surrogateescape") for p in spelled]
    # Pieces that cut a character spell it only together.
    together = b"".join(filter(None, spelled)).decode(errors="surrogateescape")
    # Hindi's vowel signs are marks too, so marks count unless the tokenizer has dropped some.
    drop_marks = None not in spelled and _folded([together]) != _folded(["".join(analyses[0])])
    pieces = _folded(texts, drop_marks)
    each = [_folded(morphemes, drop_marks) for morphemes in analyses]
    return Agreement(
        whole=pieces in each,
        first=any(pieces[:1] == morphemes[:1] for morphemes in each),
        last=any(pieces[-1:] == morphemes[-1:] for morphemes in each),
    )


def _folded(texts: Sequence[str], drop_marks: bool = False) -> list[str]:
    """Without what a tokenizer may change before it cuts: case, Unicode form and perhaps marks."""
    folded = [unicodedata.normalize("NFKD", text).casefold() for text in texts]
    if drop_marks:
        folded = ["".join(c for c in t if unicodedata.category(c) not in _DROPPED) for t in folded]
    return [text for text in folded if text]
