"""One sentence's tree, as its words' heads: each is an index from 0, or `ROOT`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

ROOT = -1

Heads = Sequence[int] | NDArray[np.integer[Any]]


class Fault(NamedTuple):
    word: int
    cause: str  # which numbers the words from 1, as a file does


def fault_in(heads: Sequence[int]) -> Fault | None:
    """Why some word has no path to a root. A head below `ROOT` is unknown, and ends a path too."""
    for word, head in enumerate(heads):
        if head >= len(heads):
            return Fault(word, f"the head is {head + 1}, but the sentence has {len(heads)} words")
    reached_from = [-1] * len(heads)
    for start in range(len(heads)):
        word, path = start, []
        while word >= 0 and reached_from[word] < 0:
            reached_from[word] = start
            path.append(word)
            word = heads[word]
        if word >= 0 and reached_from[word] == start:
            return _cycle(path[path.index(word) :], rooted=min(heads) < 0)
    return None


def _cycle(words: Sequence[int], rooted: bool) -> Fault:
    steps = [str(word + 1) for word in words[:10]] + ["..."] * (len(words) > 10)
    cause = f"the heads go round in a cycle, {' -> '.join([*steps, steps[0]])}"
    if len(words) == 1:
        cause = f"word {words[0] + 1} is its own head, which is a cycle"
    return Fault(words[0], cause if rooted else f"the sentence has no root, and {cause}")


def depths(heads: Heads) -> NDArray[np.int64]:
    """The root's is 0."""
    return np.asarray(_lineages(heads).sum(axis=1) - 1, np.int64)


def distances(heads: Heads) -> NDArray[np.float32]:
    """The edges between each two words: as many as the ancestors that only one of them has."""
    lineages = _lineages(heads).astype(np.float32)
    sizes = lineages.sum(axis=1)
    return np.asarray(sizes[:, None] + sizes - 2 * lineages @ lineages.T, np.float32)


def _lineages(heads: Heads) -> NDArray[np.bool_]:
    """For each word, whether each other is itself or one of its ancestors."""
    lineages = np.zeros((len(heads), len(heads)), bool)
    up = np.asarray(heads)
    words = reached = np.arange(len(heads))
    while len(words):
        lineages[words, reached] = True
        onward = up[reached] != ROOT
        words, reached = words[onward], up[reached[onward]]
    return lineages


def spanning_tree(lengths: NDArray[np.floating[Any]], root: int) -> NDArray[np.int64]:
    """The heads in the minimum spanning tree of (words, words) lengths, by Prim's algorithm."""
    heads = np.full(len(lengths), root)
    outside = np.arange(len(lengths)) != root
    nearest = np.array(lengths[root])
    for _ in range(len(lengths) - 1):
        waiting = np.flatnonzero(outside)
        word = waiting[nearest[waiting].argmin()]
        outside[word] = False
        closer = outside & (lengths[word] < nearest)
        heads[closer], nearest[closer] = word, lengths[word, closer]
    heads[root] = ROOT
    return heads
