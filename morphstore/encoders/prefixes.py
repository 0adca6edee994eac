"""Sentences as a tree, with one node for each distinct prefix.

A sentence shares nodes only with the one before it, so sorted sentences make the smallest tree.
"""

from typing import NamedTuple

import numpy as np

from morphstore.store.rows import Indices
from morphstore.views.sentences import Ragged

_FEWEST_QUERIES = 16  # of a group, whose products would otherwise be too small to be fast


class Groups(NamedTuple):
    """Runs of nodes, each with all the nodes that any of them descends from. Lines are padded."""

    queries: Indices  # (groups, nodes)
    keys: Indices  # (groups, more nodes)
    reach: Indices  # a key is an ancestor of the nodes from itself to this one; -1 for padding


class Tree:
    """Its nodes are in depth-first order."""

    def __init__(self, sentences: Ragged) -> None:
        """They lie end to end."""
        sizes, positions = sentences.sizes, _positions(sentences)
        new = positions >= shared_lengths(sentences).repeat(sizes)
        self._tokens = np.flatnonzero(new)  # of each node, the first
        self.ids, self.positions = sentences.values[new], positions[new]
        # A token that is not new has the node of the last new one at its position.
        order = np.argsort(positions, kind="stable")
        latest = order[np.maximum.accumulate(np.arange(len(order)) * new[order])]
        self.nodes = np.empty_like(order)  # of each token
        self.nodes[order] = (np.cumsum(new) - 1)[latest]
        self._reach = np.zeros_like(self._tokens)
        leaves = self.nodes[sentences.starts + sizes - 1]
        np.maximum.at(self._reach, self.nodes, leaves.repeat(sizes))

    def groups(self) -> Groups:
        """A run's ancestors are those of its first node, and its own nodes.

        Its length grows with the tree's depth, so that there are at most three keys for a query.
        """
        count = len(self.ids)
        size = min(count, max(_FEWEST_QUERIES, int(self.positions.max() + 1) // 2))
        firsts = np.arange(0, count, size)
        own = firsts[:, None] + np.arange(size)
        queries, depths = np.minimum(own, count - 1), self.positions[firsts, None]
        above = np.arange(depths.max())
        ancestors = self.nodes[self._tokens[firsts, None] - np.maximum(depths - above, 0)]
        keys, real = np.hstack([ancestors, queries]), np.hstack([above < depths, own < count])
        return Groups(queries, keys, np.where(real, self._reach[keys], -1))


def shared_lengths(sentences: Ragged) -> Indices:
    """How many of each sentence's first tokens are those of the sentence before it."""
    values, starts, sizes = sentences
    positions, before = _positions(sentences), np.append(0, sizes[:-1]).repeat(sizes)
    same = (positions < before) & (values == values[np.arange(len(values)) - before])
    return np.minimum.reduceat(np.where(same, sizes.repeat(sizes), positions), starts)


def _positions(sentences: Ragged) -> Indices:
    return np.arange(len(sentences.values)) - sentences.starts.repeat(sentences.sizes)
