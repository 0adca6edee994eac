"""What a word's pieces spell, without the marks that tokenizers put on them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from math import nan
from typing import Any

from morphstore.encoders.pieces import Pieces

# One tokenizer's mark is another's text: Ġ is a Maltese letter, and XLM-R has a piece ##. These
# words hold no mark, and no vocabulary has them all whole, so their pieces show which are in use.
_SAMPLE = ("a", "zqxjvkwq", "2718281828459", "дщъжф")
_MARKS = {"##": r"^##(?=.)", "▁": "▁", "</w>": "</w>$", "@@": "(?<=.)@@$"}
_BYTE_SIGNS = ("Ġ", "Ð")  # a space, and the first byte of д

# Byte-level BPE writes a visible byte as its Latin-1 character, and the others from U+0100 on.
_INVISIBLE = [byte for byte in range(256) if byte == 32 or not chr(byte).isprintable()]
_TO_LATIN1 = dict(enumerate(_INVISIBLE, start=256))
_ONE_BYTE = re.compile("<0x([0-9A-F]{2})>")  # SentencePiece's fallback


class Speller:
    def __init__(self, tokenizer: Any, pieces: Pieces) -> None:
        self._tokenizer = tokenizer
        self._pieces = pieces
        self._added = set(tokenizer.added_tokens_decoder)
        self._spelled: dict[int, bytes | None] = {}
        sample = pieces.encode([pieces.lead + word for word in _SAMPLE], add_special_tokens=False)
        seen = " ".join(tokenizer.convert_ids_to_tokens([i for ids in sample for i in ids]))
        self._marks = [re.compile(pattern) for mark, pattern in _MARKS.items() if mark in seen]
        self._byte_level = any(sign in seen for sign in _BYTE_SIGNS)

    def spell(self, word: str) -> list[bytes | None]:
        """Each piece in UTF-8, as it may hold part of a character. An unknown piece is None."""
        ids = self._pieces[word]
        for piece in ids:
            if piece not in self._spelled:
                self._spelled[piece] = self._spell(piece)
        return [self._spelled[piece] for piece in ids]

    def _spell(self, piece: int) -> bytes | None:
        if piece == self._pieces.unknown:
            return None
        token: str = self._tokenizer.convert_ids_to_tokens(piece)
        if byte := _ONE_BYTE.fullmatch(token):
            return bytes.fromhex(byte[1])
        for mark in self._marks:
            token = mark.sub("", token)
        if self._byte_level and piece not in self._added:  # an added token is plain text
            return token.translate(_TO_LATIN1).encode("latin-1", "replace").strip(b" ")
        return token.encode().strip(b" ")


def characters(spelled: Sequence[bytes | None]) -> list[float]:
    """Each piece's length. Pieces that share a character share its count, by their bytes."""
    with suppress(UnicodeDecodeError):  # most pieces hold whole characters
        return [nan if piece is None else len(piece.decode()) for piece in spelled]
    known = [piece or b"" for piece in spelled]
    text = b"".join(known).decode(errors="surrogateescape")
    widths = [len(character.encode(errors="surrogateescape")) for character in text]
    shares = [1 / width for width in widths for _ in range(width)]
    spans = pairwise(accumulate(map(len, known), initial=0))
    return [
        nan if piece is None else sum(shares[start:end])
        for piece, (start, end) in zip(spelled, spans, strict=True)
    ]
