"""From words to token ids, knowing exactly which ids belong to the target.

Each distinct word is tokenised alone, after a space, and sentences are assembled from the pieces.
Tokenizers' own word indices and offsets are wrong or absent too often to rely on.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from morphstore.errors import ModelError
from morphstore.progress import counted, log
from morphstore.tasks.perturbations import Sentence

_SAMPLE = "The 2 unhappiest dogs , schließlich , don't kutyáinkkal разговаривают ."


class Request(NamedTuple):
    """A row to encode."""

    words: Sentence
    target: int
    pooling: str


class Aligned(NamedTuple):
    ids: tuple[int, ...]
    position: int  # of the first piece to read
    length: int  # how many pieces to average


class Aligner:
    def __init__(self, tokenizer: Any, limit: int) -> None:
        self._tokenizer = tokenizer
        self._special = dict(
            zip(tokenizer.all_special_ids, tokenizer.all_special_tokens, strict=True)
        )
        self._pieces: dict[str | None, list[int]] = {None: [tokenizer.mask_token_id]}
        self._blank: set[str | None] = set()
        self._counts: Counter[str] = Counter()
        self._prefix, self._suffix = self._frame()
        self._room = limit - len(self._prefix) - len(self._suffix)

    def align(self, requests: Sequence[Request]) -> list[Aligned]:
        self._learn(word for request in requests for word in request.words)
        return [self._align(request) for request in requests]

    def text(self, words: Sentence) -> str:
        """The sentence as text, with the model's mask token."""
        return " ".join(self._tokenizer.mask_token if word is None else word for word in words)

    def report(self, task: str) -> None:
        """Say what was unusual about the rows aligned since the last report."""
        for what, count in sorted(self._counts.items()):
            log.warning(f"{task}: in {counted(count, 'row')}, {what}.")
        self._counts.clear()

    def _align(self, request: Request) -> Aligned:
        pieces = [self._pieces[word] for word in request.words]
        target = request.target
        if not self._blank.isdisjoint(request.words):
            self._counts["a word has no subwords, and is read as one unknown token"] += 1
        if self._tokenizer.unk_token_id in pieces[target]:
            self._counts["the tokenizer does not know the target (--nfc may help)"] += 1
        if sum(map(len, pieces)) > self._room:
            self._counts["the sentence is too long, so only words near the target are read"] += 1
            pieces, target = _window(pieces, target, request.pooling, self._room)
        position = len(self._prefix) + sum(map(len, pieces[:target]))
        if request.pooling == "last":
            position += len(pieces[target]) - 1
        ids = (*self._prefix, *(i for word in pieces for i in word), *self._suffix)
        return Aligned(ids, position, len(pieces[target]) if request.pooling == "mean" else 1)

    def _learn(self, words: Iterable[str | None]) -> None:
        new = [w for w in dict.fromkeys(words) if w is not None and w not in self._pieces]
        if not new:
            return
        encoded = self._encode([f" {word}" for word in new], add_special_tokens=False)
        for word, ids in zip(new, encoded, strict=True):
            self._pieces[word] = [plain for i in ids for plain in self._unspecial(i, word)]
            if not self._pieces[word]:
                self._blank.add(word)
                self._pieces[word] = [self._tokenizer.unk_token_id]

    def _unspecial(self, piece: int, word: str) -> list[int]:
        """Text that looks like a special token is spelled out, where the tokenizer did not."""
        token = self._special.get(piece)
        if token is None or (piece == self._tokenizer.unk_token_id and token not in word):
            return [piece]
        return list(self._tokenizer.convert_tokens_to_ids(list(token)))

    def _frame(self) -> tuple[list[int], list[int]]:
        """The special ids around a sentence. Finding them checks the method on running text."""
        words = _SAMPLE.split()
        self._learn(words)
        assembled = [i for word in words for i in self._pieces[word]]
        (running,) = self._encode([f" {_SAMPLE}"], add_special_tokens=True)
        for start in range(len(running) - len(assembled) + 1):
            prefix, suffix = running[:start], running[start + len(assembled) :]
            if prefix + assembled + suffix == running and set(prefix + suffix) <= set(
                self._special
            ):
                return prefix, suffix
        raise ModelError(
            f"--model: the tokenizer of {self._tokenizer.name_or_path} cuts words differently "
            "alone and in running text, so a target's subwords cannot be found. "
            "Choose a model whose subwords do not span spaces."
        )

    def _encode(self, texts: list[str], add_special_tokens: bool) -> list[list[int]]:
        encoded = self._tokenizer(
            texts, add_special_tokens=add_special_tokens, split_special_tokens=True, verbose=False
        )
        return list(encoded["input_ids"])


def _window(
    pieces: list[list[int]], target: int, pooling: str, room: int
) -> tuple[list[list[int]], int]:
    """The whole words that fit, taken from each side of the target in turn."""
    own = pieces[target][:room] if pooling == "first" else pieces[target][-room:]
    room -= len(own)
    start, end = target, target + 1
    grown = True
    while grown:
        grown = False
        if start > 0 and len(pieces[start - 1]) <= room:
            start, room, grown = start - 1, room - len(pieces[start - 1]), True
        if end < len(pieces) and len(pieces[end]) <= room:
            end, room, grown = end + 1, room - len(pieces[end]), True
    return [*pieces[start:target], own, *pieces[target + 1 : end]], target - start
