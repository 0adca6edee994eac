"""The distinct rows behind some views of a task, in the order in which they are stored."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from morphstore.encoders.requests import MASK, Ragged, Requests, Vocabulary
from morphstore.store.catalog import EncoderRecord
from morphstore.store.features import Lookup
from morphstore.store.root import Store
from morphstore.store.rows import Indices, Keys, distinct
from morphstore.tasks.examples import sentence_starts
from morphstore.tasks.task import Task
from morphstore.views.keys import RowKeys, View, sentence_hashes
from morphstore.views.perturbations import Perturbation

# Examples with as many words on each side, up to the paper's four, share rows between the same
# coalitions. Keeping them together makes a view a few long runs of a segment.
_REACH = 4


@dataclass(frozen=True)
class RowSet:
    task: Task
    encoder: EncoderRecord
    sentences: NDArray[np.uint64]
    keys: Keys
    rows: dict[View, Indices]  # for each example, its row; -1 if the train size leaves it out
    first_view: Indices  # for each row, the first view and example that need it
    first_example: Indices

    @classmethod
    def of(cls, task: Task, encoder: EncoderRecord, train_sizes: Mapping[View, int]) -> "RowSet":
        return cls(task, encoder, *_rows(task, encoder.causal, tuple(train_sizes.items())))

    def rows_of(self, view: View) -> Indices:
        """Some may repeat."""
        return self.rows[view][self.rows[view] >= 0]

    def lookup(
        self, store: Store, layers: Sequence[int], rows: Indices | slice = slice(None)
    ) -> Lookup:
        return store.features.lookup(self.encoder, self.sentences, self.keys[rows], layers)

    def slabs(self, rows: Indices, limit: int) -> Iterator[tuple[Indices, Requests]]:
        """Cut rows into slabs of at most about `limit`. A sentence's rows stay together."""
        views = list(self.rows)
        number = {p: i for i, p in enumerate(dict.fromkeys(view.perturbation for view in views))}
        per_slab = max(1, limit // len({view.pooling for view in views}))
        rank = np.argsort(_storage_order(self.task))
        if self.task.tagging:  # a sentence's words take the rank of its first
            rank = np.maximum.accumulate(rank * sentence_starts(self.task.examples))
        group = np.array([number[view.perturbation] for view in views])[self.first_view[rows]]
        slab = group * len(rank) + rank[self.first_example[rows]] // per_slab
        order = np.argsort(slab, kind="stable")
        for members in np.split(rows[order], np.flatnonzero(np.diff(slab[order])) + 1):
            poolings = np.array([view.pooling for view in views])[self.first_view[members]]
            perturbation = views[self.first_view[members[0]]].perturbation
            yield members, _requests(self.task, perturbation, self.first_example[members], poolings)


_row_keys = lru_cache(maxsize=1)(RowKeys)  # a task's units share their terms


@lru_cache(maxsize=1)  # a task's models have the same rows
def _rows(
    task: Task, causal: bool, train_sizes: tuple[tuple[View, int], ...]
) -> tuple[NDArray[np.uint64], Keys, dict[View, Indices], Indices, Indices]:
    order, row_keys = _storage_order(task), _row_keys(task, causal)
    subsets = {
        size: order[np.isin(order, np.concatenate(task.splits(size)))]
        for size in {size for _, size in train_sizes}
    }
    examples = {view: subsets[size] for view, size in train_sizes}
    keys = np.concatenate([row_keys.of(view).take(own, axis=0) for view, own in examples.items()])
    first, numbers = distinct(keys)
    ends = np.cumsum([len(own) for own in examples.values()])
    rows = dict(zip(examples, np.full((len(examples), len(order)), -1), strict=True))
    for (view, own), end in zip(examples.items(), ends, strict=True):
        rows[view][own] = numbers[end - len(own) : end]
    first_view = np.repeat(np.arange(len(ends)), np.diff(np.searchsorted(first, ends), prepend=0))
    first_example = np.concatenate(list(examples.values())).take(first)
    return sentence_hashes(task), keys.take(first, axis=0), rows, first_view, first_example


def _requests(
    task: Task, perturbation: Perturbation, examples: Indices, poolings: NDArray[np.str_]
) -> Requests:
    """What `perturbation.apply` makes of each example."""
    vocabulary, every, targets = _coded(task, Perturbation(order=perturbation.order))
    (words, starts, sizes), radius = every.take(examples), perturbation.radius
    places = np.arange(len(words)) - np.repeat(starts, sizes)
    if roles := perturbation.roles:
        kept = perturbation.keeps_roles(
            roles.numbers[places + roles.starts[examples].repeat(sizes)]
        )
    else:
        offsets = (places - targets[examples].repeat(sizes)).clip(-radius, radius)
        kept = (np.array(list(perturbation.keep)) == "1")[offsets + radius]
    words = np.where(kept, words, MASK)
    return Requests(vocabulary, Ragged(words, starts, sizes), targets[examples], poolings)


@lru_cache(maxsize=3)  # a task in each order
def _coded(task: Task, order: Perturbation) -> tuple[Vocabulary, Ragged, Indices]:
    """Each example's sentence, with the task's own masks, and its target."""
    examples = [order.reorder(example) for example in task.examples]
    new = sentence_starts(examples)
    vocabulary, coded = Vocabulary.of(Perturbation().apply(e)[0] for e in compress(examples, new))
    own = np.cumsum(new) - 1
    sentences = Ragged(coded.values, coded.starts[own], coded.sizes[own])
    return vocabulary, sentences, np.array([example.anchor for example in examples])


def _storage_order(task: Task) -> Indices:
    if task.tagging:
        return np.arange(len(task.examples))
    left, right = np.minimum(task.context, _REACH).T
    return np.lexsort((right, left))
