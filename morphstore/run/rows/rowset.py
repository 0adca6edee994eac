"""The distinct rows behind some views of a task, in the order in which they are stored."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from morphstore.encoders.requests import Requests
from morphstore.store.catalog import EncoderRecord
from morphstore.store.files import VanishedError
from morphstore.store.root import Store
from morphstore.store.rows import Indices, Keys, Rows
from morphstore.tasks.examples import sentence_numbers, sentence_starts
from morphstore.tasks.task import Task
from morphstore.views.keys import RowKeys, View, sentence_hashes
from morphstore.views.perturbations import Perturbation
from morphstore.views.reads import reads_of
from morphstore.views.sentences import masked_sentences, sentences_of
from morphstore.views.sharing import distinct_rows

# Examples with as many words on each side, up to the paper's four, share rows between the same
# coalitions. Keeping them together makes a view a few long runs of a segment.
_REACH = 4

Packings = dict[tuple[tuple[View, ...], int, int], list[tuple[list[View], int]]]


@dataclass(frozen=True)
class RowSet:
    task: Task
    encoder: EncoderRecord
    key_of: Callable[[View], Keys]
    sentences: NDArray[np.uint64]
    rows: dict[View, Indices]  # for each read, its row; -1 if the train size leaves it out
    firsts: dict[View, Indices]  # the reads that are the first to need their rows
    packings: Packings  # those that have been worked out, which the task's other models share

    @classmethod
    def of(cls, task: Task, encoder: EncoderRecord, train_sizes: Mapping[View, int]) -> "RowSet":
        rows = _rows(task, encoder.causal, tuple(train_sizes.items()))
        return cls(task, encoder, _row_keys(task, encoder.causal).of, *rows)

    def __len__(self) -> int:
        return sum(map(len, self.firsts.values()))

    @cached_property
    def keys(self) -> Keys:
        return np.concatenate([self.key_of(v).take(own, axis=0) for v, own in self.firsts.items()])

    @cached_property
    def first_view(self) -> Indices:
        """For each row, the number of the first view that needs it."""
        return np.repeat(np.arange(len(self.firsts)), list(map(len, self.firsts.values())))

    @cached_property
    def first_read(self) -> Indices:
        return np.concatenate(list(self.firsts.values()))

    def rows_of(self, view: View) -> Indices:
        """Some may repeat."""
        rows = self.rows[view]
        return rows if rows.min() >= 0 else rows[rows >= 0]

    def packed(
        self, views: tuple[View, ...], limit: int, extra: int = 0
    ) -> list[tuple[list[View], int]]:
        """Runs of views with at most `limit` distinct rows, and how many. A view is never cut.

        Each view also takes the room of `extra` rows.
        """
        if (key := (views, limit, extra)) not in self.packings:
            runs: list[tuple[list[View], int]] = []
            run: list[View] = []
            held, most = np.zeros(len(self), bool), 0  # a row that a view repeats counts each time
            for view in views:
                rows = self.rows_of(view)
                most += extra + len(rows) - int(np.count_nonzero(held.take(rows)))
                if run and most > limit:
                    runs.append((run, int(np.count_nonzero(held))))
                    run, held, most = [], np.zeros_like(held), extra + len(rows)
                run.append(view)
                held[rows] = True
            self.packings[key] = [*runs, (run, int(np.count_nonzero(held)))]
        return self.packings[key]

    def missing(self, store: Store, layers: Sequence[int]) -> Indices:
        """The rows that the store lacks. A task that is new to it needs no keys for that."""
        if store.features.may_hold(self.encoder, self.sentences):
            return store.features.lookup(self.encoder, self.sentences, self.keys, layers).missing
        return np.arange(len(self))

    def read(
        self, store: Store, layers: Sequence[int], rows: Indices
    ) -> Generator[tuple[Indices, Rows], None, None]:
        """Blocks of (members of `rows`, their values), for those that the store has."""
        unread = np.ones(len(rows), bool)
        while len(places := np.flatnonzero(unread)):
            keys = self.keys.take(rows[places], axis=0)
            lookup = store.features.lookup(self.encoder, self.sentences, keys, layers)
            with suppress(VanishedError):  # another segment may have the rest
                for found, values in lookup.read():
                    unread[places[found]] = False
                    yield rows[places[found]], values
                return

    def slabs(self, rows: Indices, limit: int) -> Iterator[tuple[Indices, Requests]]:
        """Cut rows into slabs of at most about `limit`. A sentence's rows stay together."""
        views = list(self.rows)
        number = {p: i for i, p in enumerate(dict.fromkeys(view.perturbation for view in views))}
        per_slab = max(1, limit // len({view.pooling for view in views}))
        group = np.array([number[view.perturbation] for view in views])[self.first_view[rows]]
        plain = np.array([p.keep == "1" and p.order != "permute" for p in number])[group]
        reads, (by_sentence, by_example) = self.first_read[rows], _ranks(self.task)
        rank = np.where(plain, by_sentence[reads], by_example[reads])
        slab = group * len(by_example) + rank // per_slab
        order = np.argsort(slab, kind="stable")
        for members in np.split(rows[order], np.flatnonzero(np.diff(slab[order])) + 1):
            poolings = np.array([view.pooling for view in views])[self.first_view[members]]
            perturbation = views[self.first_view[members[0]]].perturbation
            yield members, _requests(self.task, perturbation, self.first_read[members], poolings)


_row_keys = lru_cache(maxsize=1)(RowKeys)  # a task's units share their terms


@lru_cache(maxsize=1)  # a task's models have the same rows
def _rows(
    task: Task, causal: bool, train_sizes: tuple[tuple[View, int], ...]
) -> tuple[NDArray[np.uint64], dict[View, Indices], dict[View, Indices], Packings]:
    order = _storage_order(task)
    owners = order if task.kind == "word" else reads_of(task).owners[order]
    subsets = {
        size: order[np.isin(owners, np.concatenate(task.splits(size)))]
        for size in {size for _, size in train_sizes}
    }
    examples = {view: subsets[size] for view, size in train_sizes}
    first, numbers = distinct_rows(_row_keys(task, causal), examples)
    places = {size: np.full(len(order), -1) for size in subsets}  # of each read in its subset
    for size, own in subsets.items():
        places[size][own] = np.arange(len(own))
    rows, firsts, start = {}, {}, 0
    for view, size in train_sizes:
        own = subsets[size]
        end = start + len(own)
        rows[view] = numbers[start:end].take(places[size])
        if len(own) < len(order):
            rows[view][places[size] < 0] = -1
        firsts[view] = own.take(first[slice(*first.searchsorted([start, end]))] - start)
        start = end
    return sentence_hashes(task), rows, firsts, {}


def _requests(
    task: Task, perturbation: Perturbation, reads: Indices, poolings: NDArray[np.str_]
) -> Requests:
    vocabulary, _, targets = sentences_of(task, perturbation.order)
    sentences = masked_sentences(task, perturbation, reads)
    return Requests(vocabulary, sentences, targets[reads], poolings)


def _ranks(task: Task) -> tuple[Indices, Indices]:
    """For each read, where its sentence begins in the order of storage, and its example."""
    rank = np.argsort(_storage_order(task))
    if task.tagging:
        return np.maximum.accumulate(rank * sentence_starts(task.examples)), rank
    if task.kind == "word":
        return rank, rank
    owners = reads_of(task).owners
    sentences = sentence_numbers(task.examples)[owners]
    return np.sort(sentences).searchsorted(sentences), rank[owners.searchsorted(owners)]


def _storage_order(task: Task) -> Indices:
    if task.tagging:
        return np.arange(len(task.examples))
    if task.kind != "word":
        return np.argsort(sentence_numbers(task.examples)[reads_of(task).owners], kind="stable")
    left, right = np.minimum(task.context, _REACH).T
    return np.lexsort((right, left))
