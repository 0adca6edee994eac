"""The ids of each word's pieces. Probes and tokenizer statistics both take them from here.

Each distinct word is tokenised alone, as if after a space. Tokenizers' own word indices and offsets
are wrong or absent too often to rely on.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from morphstore.errors import ModelError

SAMPLE = "The 2 unhappiest dogs , schließlich , don't kutyáinkkal разговаривают ."


class Cut(NamedTuple):
    """Of one word."""

    pieces: int
    known: bool  # it has pieces of its own, and none of them is the unknown token


class Pieces:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._ids: dict[str, list[int]] = {}
        self.special: dict[int, str] = dict(
            zip(tokenizer.all_special_ids, tokenizer.all_special_tokens, strict=True)
        )
        # A tokenizer with no unknown token drops what it does not know, so another must stand in.
        self.unknown: int | None = (
            min(self.special, default=None)
            if tokenizer.unk_token_id is None
            else tokenizer.unk_token_id
        )
        self.blank: set[str] = set()  # words with no piece, which get one unknown token
        # Llama 2's kind puts a space before every text, so one of ours would be a piece too many.
        self.lead = next((lead for lead in (" ", "") if self._adds_up(lead)), " ")

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, word: str) -> list[int]:
        """Never empty. The word must have been learned."""
        return self._ids[word]

    def learn(self, words: Iterable[str | None]) -> None:
        """Tokenise the new words in one call. None is a masked word, and is passed over."""
        new = [w for w in dict.fromkeys(words) if w is not None and w not in self._ids]
        if not new:
            return
        encoded = self.encode([self.lead + word for word in new], add_special_tokens=False)
        for word, ids in zip(new, encoded, strict=True):
            plain = [piece for i in ids for piece in self._spell_out(i, word)]
            if not plain:
                self.blank.add(word)
            self._ids[word] = plain or [self._stand_in(word)]

    def cuts(self, words: Sequence[str]) -> list[Cut]:
        self.learn(words)
        unknown = self._tokenizer.unk_token_id
        return [Cut(len(self[w]), w not in self.blank and unknown not in self[w]) for w in words]

    def encode(self, texts: list[str], add_special_tokens: bool) -> list[list[int]]:
        encoded = self._tokenizer(
            texts, add_special_tokens=add_special_tokens, split_special_tokens=True, verbose=False
        )
        return list(encoded["input_ids"])

    def lone_space(self) -> list[int]:
        """The piece of a space, if no word's piece includes one. Tokenizers of bytes have it."""
        words = SAMPLE.split()
        space, *bare = self.encode([" ", *words], add_special_tokens=False)
        spaced = self.encode([f" {word}" for word in words], add_special_tokens=False)
        if len(space) != 1 or not self.lead or spaced != [space + ids for ids in bare]:
            return []
        (token,) = self._tokenizer.convert_ids_to_tokens(space)
        joined = hasattr(self._tokenizer, "backend_tokenizer") and any(
            piece.startswith(token) and piece != token for piece in self._tokenizer.get_vocab()
        )
        return [] if joined else space

    def _adds_up(self, lead: str) -> bool:
        """Whether the pieces of words, each after `lead`, are those of running text."""
        texts = [lead + text for text in (SAMPLE, *SAMPLE.split())]
        running, *words = self.encode(texts, add_special_tokens=False)
        return running == [piece for word in words for piece in word]

    def _spell_out(self, piece: int, word: str) -> list[int]:
        """Text that looks like a special token is spelled out, where the tokenizer did not."""
        token = self.special.get(piece)
        if token is None or (piece == self.unknown and token not in word):
            return [piece]
        spelled = self._tokenizer.convert_tokens_to_ids(list(token))
        return [self._stand_in(word) if i is None else i for i in spelled]

    def _stand_in(self, word: str) -> int:
        if self.unknown is None:
            raise ModelError(
                f"--model: the tokenizer of {self._tokenizer.name_or_path} has no subword for "
                f"{word!r}, and no unknown token. Save it with an unk_token."
            )
        return self.unknown
