"""When two spellings are one word: in Unicode's sense, and whatever their letter case."""

import unicodedata
from functools import partial

composed = partial(unicodedata.normalize, "NFC")
is_composed = partial(unicodedata.is_normalized, "NFC")

_DOTLESS, _DOTTED = "\N{LATIN SMALL LETTER DOTLESS I}", "i\N{COMBINING DOT ABOVE}"


def form_key(text: str) -> str:
    """One spelling for those that differ only in letter case or in Unicode normalisation.

    `I` is the capital of `i` in English, and of a dotless one in Turkish. The language may be
    unknown, so both count as `i`: that can keep two words together, and never parts one.
    """
    folded = unicodedata.normalize("NFKC", text).casefold()
    return unicodedata.normalize("NFKC", folded.replace(_DOTLESS, "i").replace(_DOTTED, "i"))
