"""Cutting sentences into batches of about so many tokens. A batch is some of their indices."""

from collections.abc import Iterator

import numpy as np

from morphstore.encoders.prefixes import shared_lengths
from morphstore.store.rows import Indices
from morphstore.views.sentences import Ragged


def by_length(sentences: Ragged, tokens: int, mixed: bool = True) -> Iterator[Indices]:
    """The longest first. Unless `mixed`, a batch's sentences have one length."""
    order = np.argsort(-sentences.sizes, kind="stable")
    lengths, start = sentences.sizes[order], 0
    while start < len(order):
        end = start + max(1, tokens // lengths[start])
        if not mixed:
            end = start + int(np.count_nonzero(lengths[start:end] == lengths[start]))
        yield order[start:end]
        start = end


def by_prefix(sentences: Ragged, tokens: int) -> Iterator[Indices]:
    """Sorted, for a pass that runs a prefix once. The first sentence's tokens do not count.

    A batch repeats what it shares with the one before it, so it begins where that is little.
    """
    texts = [sentences.line(number).tobytes() for number in range(len(sentences.sizes))]
    order = np.array(sorted(range(len(texts)), key=texts.__getitem__))
    shared = shared_lengths(sentences.take(order))
    grown, start = np.cumsum(sentences.sizes[order] - shared), 0
    while start < len(order):
        soonest, end = grown.searchsorted(grown[start] + [tokens * 7 // 8, tokens], "right")
        if end < len(order):
            end -= np.argmin(shared[soonest : end + 1][::-1])
        yield order[start:end]
        start = end
