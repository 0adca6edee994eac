"""A tree task: a tagging task whose every word is tagged with its head.

`head:3` names the sentence's third word, and `head:0` is the root's tag. Punctuation has
`head:3:punct`. It is trained on, and left out of the trees that are scored.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from morphstore.metrics import NO_LABEL, Accuracy, Metric, Outcomes, Parts
from morphstore.tasks import graphs
from morphstore.tasks.examples import Example, labels_of
from morphstore.tasks.graphs import ROOT

HEAD_TAG = re.compile(r"head:([0-9]{1,9})(:punct)?", re.IGNORECASE)
NO_HEAD = ROOT + NO_LABEL  # of punctuation in a predicted tree

# Hewitt and Manning's. In a shorter sentence the correlation has few values, and few are longer.
_CORRELATED_LENGTHS = range(5, 51)

Floats = NDArray[np.floating[Any]]


def head_tag(head: int, punctuation: bool) -> str:
    return f"head:{head + 1}{':punct' * punctuation}"


def are_head_tags(tags: Iterable[str]) -> bool:
    return all(map(HEAD_TAG.fullmatch, tags))


@dataclass(frozen=True, eq=False)
class Forest:
    """Whole sentences end to end. Each array has an item for each word."""

    positions: NDArray[np.int64]  # in the sentence
    heads: NDArray[np.int64]  # a position, or ROOT
    punctuation: NDArray[np.bool_]

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Forest":
        tags = [tag.split(":") for tag in labels_of(examples)]
        return cls(
            np.array([example.anchor for example in examples], np.int64),
            np.array([int(tag[1]) - 1 for tag in tags], np.int64),
            np.array([len(tag) > 2 for tag in tags], bool),
        )

    @cached_property
    def sentences(self) -> list[slice]:
        bounds = [*np.flatnonzero(self.positions == 0).tolist(), len(self.positions)]
        return [slice(*ends) for ends in pairwise(bounds)]

    @cached_property
    def distances(self) -> list[NDArray[np.float32]]:
        return [graphs.distances(self.heads[words]) for words in self.sentences]

    @cached_property
    def depths(self) -> list[NDArray[np.float32]]:
        return [graphs.depths(self.heads[words]).astype(np.float32) for words in self.sentences]

    @cached_property
    def head_places(self) -> NDArray[np.int64]:
        """Where each word's head is in the arrays. The root has its own place."""
        places = np.arange(len(self.heads))
        return np.where(self.heads == ROOT, places, places - self.positions + self.heads)

    @cached_property
    def edges(self) -> NDArray[np.bool_]:
        """Whether a word has an edge to its head that is scored."""
        marks = self.punctuation | self.punctuation[self.head_places]
        return np.asarray((self.heads != ROOT) & ~marks)

    @cached_property
    def roots(self) -> NDArray[np.bool_]:
        """Those that are scored."""
        return np.asarray((self.heads == ROOT) & ~self.punctuation)

    def found(self, heads: NDArray[Any]) -> NDArray[np.bool_]:
        """Which `edges` predicted trees have, in either direction. Words are the last axis."""
        turned = heads[..., self.head_places] == self.positions
        return np.asarray(self.edges & ((heads == self.heads) | turned))

    def parsed(self, distances: Iterable[Floats], depths: Floats) -> NDArray[np.int32]:
        """The heads in each sentence's minimum spanning tree, from its least deep word down."""
        heads = np.full(len(self.heads), NO_HEAD, np.int32)
        for words, lengths in zip(self.sentences, distances, strict=True):
            if len(kept := np.flatnonzero(~self.punctuation[words])):
                root = int(depths[words][kept].argmin())
                tree = graphs.spanning_tree(lengths[np.ix_(kept, kept)], root)
                heads[words.start + kept] = np.where(tree == ROOT, ROOT, kept[tree])
        return heads

    def chain(self, backward: bool) -> NDArray[np.int32]:
        """The heads if each word hangs on the one before it, or else on the one after it."""
        kept = np.flatnonzero(~self.punctuation)[:: -1 if backward else 1]
        starts = kept - self.positions[kept]
        heads = np.full(len(self.heads), NO_HEAD, np.int32)
        heads[kept] = np.where(np.diff(starts, prepend=-1), ROOT, self.positions[np.roll(kept, 1)])
        return heads

    def correlation(self, distances: Iterable[Floats]) -> float:
        """Spearman's, of a word's predicted and true distances to its sentence's words.

        The mean is over the words in sentences of one length, and then over lengths.
        """
        by_length = defaultdict(list)
        for predicted, true in zip(distances, self.distances, strict=True):
            if len(true) in _CORRELATED_LENGTHS:
                by_length[len(true)].append(_spearman(predicted, true).mean())
        return float(np.mean(list(map(np.mean, by_length.values())))) if by_length else np.nan


def _spearman(predicted: Floats, true: Floats) -> Floats:
    """Of each row. A constant prediction gets 0."""
    a, b = (np.sign(own[:, :, None] - own[:, None, :]).sum(axis=2) for own in (predicted, true))
    spread = np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1))
    return np.asarray((a * b).sum(axis=1) / np.where(spread > 0, spread, 1), np.float64)


@dataclass(frozen=True, eq=False)
class Attachment(Metric):
    """Of predicted heads. The score is the share of the edges that they have, in any direction."""

    name = "UUAS"
    slug = "uuas"
    column = "test_uuas"
    dev_column = "dev_uuas"
    further = ("dev_uuas", "test_spearman", "test_root")
    trivial = "the chain"
    predicts = "trees"
    defaults: ClassVar[Mapping[str, Any]] = {"head": "tree", "pooling": "mean", "batch_size": 20}

    forest: Forest

    def parts(self, outcomes: Outcomes) -> Parts:
        """An edge counts at its dependent."""
        return self.forest.found(outcomes), self.forest.edges.astype(np.int64)

    def scores(self, outcomes: Outcomes) -> dict[str, float]:
        edges, roots = self.forest.edges, self.forest.roots
        return {
            "test_uuas": float(self.forest.found(outcomes).sum() / edges.sum()),
            "test_root": float(np.mean(outcomes[roots] == ROOT)) if roots.any() else np.nan,
        }

    def shown(self, outcomes: Outcomes) -> dict[str, NDArray[Any]]:
        """`correct` is null for a word with no edge to find: the root, and punctuation."""
        forest = self.forest
        tags = [head_tag(head, False) for head in range(ROOT, forest.positions.max() + 1)]
        voted = Accuracy((forest.heads - ROOT).astype(np.int32), tags).shown(outcomes - ROOT)
        return voted | {"correct": np.where(forest.edges, forest.found(outcomes).mean(0), np.nan)}
