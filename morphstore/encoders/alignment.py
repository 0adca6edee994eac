"""From words to token ids, knowing exactly which ids belong to the target."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from morphstore.encoders.pieces import Pieces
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
        self._pieces = Pieces(tokenizer)
        self._mask = [tokenizer.mask_token_id]
        self._counts: Counter[str] = Counter()
        self._prefix, self._suffix = self._frame()
        self._room = limit - len(self._prefix) - len(self._suffix)

    def align(self, requests: Sequence[Request]) -> list[Aligned]:
        self._pieces.learn(word for request in requests for word in request.words)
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
        pieces = [self._mask if word is None else self._pieces[word] for word in request.words]
        target = request.target
        if not self._pieces.blank.isdisjoint(request.words):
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

    def _frame(self) -> tuple[list[int], list[int]]:
        """The special ids around a sentence. Finding them checks the method on running text."""
        words = _SAMPLE.split()
        self._pieces.learn(words)
        assembled = [i for word in words for i in self._pieces[word]]
        (running,) = self._pieces.encode([f" {_SAMPLE}"], add_special_tokens=True)
        for start in range(len(running) - len(assembled) + 1):
            prefix, suffix = running[:start], running[start + len(assembled) :]
            special = set(prefix + suffix) <= set(self._pieces.special)
            if special and prefix + assembled + suffix == running:
                return prefix, suffix
        raise ModelError(
            f"--model: the tokenizer of {self._tokenizer.name_or_path} cuts words differently "
            "alone and in running text, so a target's subwords cannot be found. "
            "Choose a model whose subwords do not span spaces."
        )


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
