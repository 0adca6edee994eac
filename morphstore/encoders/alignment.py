"""From words to token ids, knowing exactly which ids belong to the target."""

from collections import Counter
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from morphstore.encoders.pieces import SAMPLE, Pieces
from morphstore.encoders.requests import Requests
from morphstore.errors import ModelError
from morphstore.progress import counted, log
from morphstore.store.rows import Indices
from morphstore.views.perturbations import WHOLE
from morphstore.views.sentences import MASK, Ragged, Vocabulary

# Enough for a few languages' tasks. A study of many would otherwise keep every word.
_KEPT_WORDS = 100_000


class Alignment(NamedTuple):
    """For each row: the ids of its sentence, and which of them to read."""

    ids: Ragged
    positions: Indices  # of the first piece to read
    lengths: Indices  # how many pieces to average


class _Table(NamedTuple):
    """For each word of a vocabulary."""

    pieces: Ragged
    blank: NDArray[np.bool_]  # the tokenizer gives it no piece
    unknown: NDArray[np.bool_]  # one of its pieces is the unknown token


class Aligner:
    def __init__(
        self,
        tokenizer: Any,
        limit: int,
        substitute: str | None = None,
        causal: bool = False,
        bos: int | None = None,
        spaces: bool = False,
    ) -> None:
        """With `spaces`, the piece of a space is no part of the word after it."""
        self.tokenizer = tokenizer
        self.pieces = Pieces(tokenizer)
        self._causal = causal
        self.mask = [tokenizer.mask_token_id] if substitute is None else self._ids_of(substitute)
        self._counts: Counter[str] = Counter()
        prefix, self.suffix = frame_of(tokenizer, self.pieces)
        self.prefix = prefix if bos is None else [bos, *prefix]
        self._space = self.pieces.lone_space() if spaces else []
        self.limit = limit
        self._room = limit - len(self.prefix) - len(self.suffix)
        self._table = lru_cache(maxsize=1)(self._tabulate)

    def align(self, requests: Requests) -> Alignment:
        table, sentences = self._table(requests.vocabulary), requests.sentences
        words = table.pieces.take(sentences.values)
        whole = requests.targets == WHOLE  # the sentence is then read as one long word
        targets = sentences.starts + np.where(whole, 0, requests.targets)
        # From here on, starts and sizes count pieces.
        starts = words.starts[sentences.starts]
        sizes = np.add.reduceat(words.sizes, sentences.starts)
        before = words.starts[targets] - starts
        target_sizes = np.where(whole, sizes, words.sizes[targets])

        too_long, windows = np.flatnonzero(sizes > self._room), []
        for row in too_long.tolist():
            pieces = [table.pieces.line(word).tolist() for word in sentences.line(row)]
            target, pooling = requests.targets[row], requests.poolings[row]
            if whole[row]:
                pieces, target = [list(chain(*pieces))[: self._room]], 0
            pieces = pieces[: target + 1] if self._causal else pieces
            pieces, target = _window(pieces, target, pooling, self._room)
            before[row], target_sizes[row] = sum(map(len, pieces[:target])), len(pieces[target])
            windows.append([piece for word in pieces for piece in word])
        # `stretches` has the prefix, the suffix, and then each row's sentence or window.
        extra = Ragged.of([self.prefix, self.suffix, *windows])
        starts[too_long], sizes[too_long] = len(words.values) + extra.starts[2:], extra.sizes[2:]
        stretches = Ragged(
            np.append(words.values, extra.values),
            np.append(len(words.values) + extra.starts[:2], starts),
            np.append(extra.sizes[:2], sizes),
        )
        order = np.column_stack(np.broadcast_arrays(0, 2 + np.arange(len(requests)), 1))
        ids = Ragged.joined(stretches.take(order.ravel()).values, sizes + extra.sizes[:2].sum())

        blank = np.logical_or.reduceat(table.blank[sentences.values], sentences.starts)
        unknown = table.unknown[sentences.values[targets]] & ~whole
        cut = np.bincount(whole[too_long], minlength=2)
        self._counts += Counter(
            {
                "a word has no subwords, and is read as one unknown token": blank.sum(),
                "the tokenizer does not know the target": unknown.sum(),
                "the sentence is too long, so only words near the target are read": cut[0],
                "the sentence is too long, so only its beginning is read": cut[1],
            }
        )
        before += len(self.prefix)
        spaced = np.isin(ids.values[ids.starts + before], self._space) & (target_sizes > 1)
        before, target_sizes = before + spaced, target_sizes - spaced
        skipped = np.where(requests.poolings == "last", target_sizes - 1, 0)
        lengths = np.where(requests.poolings == "mean", target_sizes, 1)
        # A token such as [CLS] stands for its sentence, unless it cannot see the words.
        leading = whole & (requests.poolings == "first") & (not self._causal)
        return Alignment(ids, np.where(leading, 0, before + skipped), lengths)

    @property
    def special(self) -> list[int]:
        """The ids that it adds to those of the words."""
        return [*self.prefix, *self.suffix, *self.mask]

    def report(self, task: str) -> None:
        """Say what was unusual about the rows aligned since the last report."""
        for what, count in sorted(self._counts.items()):
            log.warning(f"{task}: in {counted(count, 'row')}, {what}.")
        self.forget()

    def forget(self) -> None:
        self._counts.clear()

    def _tabulate(self, vocabulary: Vocabulary) -> _Table:
        if len(self.pieces) > _KEPT_WORDS:
            self.pieces = Pieces(self.tokenizer)
        self.pieces.learn(vocabulary.words)
        pieces = Ragged.of([self.mask if w is None else self.pieces[w] for w in vocabulary.words])
        unknown = np.logical_or.reduceat(
            pieces.values == self.tokenizer.unk_token_id, pieces.starts
        )
        unknown[MASK] = False
        return _Table(pieces, np.array([w in self.pieces.blank for w in vocabulary.words]), unknown)

    def _ids_of(self, substitute: str) -> list[int]:
        """One of the tokenizer's special tokens, or else a word like any other."""
        if (special := self.tokenizer.get_added_vocab().get(substitute)) is not None:
            return [special]
        self.pieces.learn([substitute])
        if substitute in self.pieces.blank or self.pieces.unknown in self.pieces[substitute]:
            raise ModelError(
                f"--substitute: the tokenizer of {self.tokenizer.name_or_path} does not know "
                f"{substitute!r}. Choose another word, or one of its special tokens."
            )
        return self.pieces[substitute]


def frame_of(tokenizer: Any, pieces: Pieces) -> tuple[list[int], list[int]]:
    """The special ids around a sentence. Finding them checks the method on running text."""
    words = SAMPLE.split()
    pieces.learn(words)
    assembled = [i for word in words for i in pieces[word]]
    (running,) = pieces.encode([pieces.lead + SAMPLE], add_special_tokens=True)
    added = {*pieces.special, *tokenizer.added_tokens_decoder}
    added.update(getattr(tokenizer, "lang_code_to_id", {}).values())
    for start in range(len(running) - len(assembled) + 1):
        prefix, suffix = running[:start], running[start + len(assembled) :]
        if set(prefix + suffix) <= added and prefix + assembled + suffix == running:
            return prefix, suffix
    raise ModelError(
        f"--model: the tokenizer of {tokenizer.name_or_path} cuts words differently "
        "alone and in running text, so a target's subwords cannot be found. "
        "Choose a model whose subwords do not span spaces."
    )


def _window(
    pieces: list[list[int]], target: int, pooling: str, room: int
) -> tuple[list[list[int]], int]:
    """The whole words that fit, taken from each side in turn, and the target's place among them."""
    kept = pieces[target][:room] if pooling == "first" else pieces[target][-room:]
    room -= len(kept)
    start, end = target, target + 1
    grown = True
    while grown:
        grown = False
        if start > 0 and len(pieces[start - 1]) <= room:
            start, room, grown = start - 1, room - len(pieces[start - 1]), True
        if end < len(pieces) and len(pieces[end]) <= room:
            end, room, grown = end + 1, room - len(pieces[end]), True
    return [*pieces[start:target], kept, *pieces[target + 1 : end]], target - start
