"""The distinct rows behind some views of a task, in the order in which they are stored."""

from collections.abc import Callable, Collection, Generator, Hashable, Iterator, Mapping, Sequence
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
from morphstore.views.reads import reads_of
from morphstore.views.sentences import Ragged, masked_sentences, sentences_of
from morphstore.views.sharing import sharing_of

# Examples with as many words on each side, up to the paper's four, share rows between the same
# coalitions. Keeping them together makes a view a few long runs of a segment.
_REACH = 4

Runs = list[tuple[list[View], int]]  # each with its number of distinct rows


@dataclass(frozen=True)
class RowSet:
    task: Task
    encoder: EncoderRecord
    key_of: Callable[[View], Keys]
    layout: "_Layout"

    @classmethod
    def of(cls, task: Task, encoder: EncoderRecord, train_sizes: Mapping[View, int]) -> "RowSet":
        layout = _layout(task, encoder.causal, tuple(train_sizes.items()))
        return cls(task, encoder, _row_keys(task, encoder.causal).of, layout)

    def __len__(self) -> int:
        return self.layout.count

    @property
    def views(self) -> Collection[View]:
        return self.layout.reads.keys()

    @property
    def sentences(self) -> NDArray[np.uint64]:
        return self.layout.sentences

    @property
    def rows(self) -> dict[View, Indices]:
        """For each read, its row; -1 if the train size leaves it out."""
        return self.layout.numbered[0]

    @property
    def firsts(self) -> dict[View, Indices]:
        """The reads that are the first to need their rows."""
        return self.layout.numbered[1]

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

    def packed(self, views: tuple[View, ...], limit: int, extra: int = 0) -> Runs:
        """Runs of views with at most `limit` distinct rows. A view is never cut.

        Each view also takes the room of `extra` rows.
        """
        (lots, sizes, _), known = self.layout.sharing, self.layout.packings
        if (key := (views, limit, extra)) not in known:
            runs: Runs = []
            run: list[View] = []
            free, most = sizes.copy(), 0  # a row that a view repeats counts each time
            for view in views:
                own = lots[view]
                most += extra + int(free.take(own).sum())
                if run and most > limit:
                    runs.append((run, len(self) - int(free.sum())))
                    run, free, most = [], sizes.copy(), extra + int(sizes.take(own).sum())
                run.append(view)
                free[own] = 0
            known[key] = [*runs, (run, len(self) - int(free.sum()))]
        return known[key]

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
        """Cut rows into slabs of at most about `limit`. A sentence's rows stay together.

        For a causal model so do all the ways of masking it, which begin alike.
        """
        views, own = list(self.rows), self.first_view[rows]
        perturbations = [view.perturbation for view in views]
        groups = _numbered([p.order if self.encoder.causal else p for p in perturbations])
        plain = np.array([p.keep == "1" and p.order != "permute" for p in perturbations])[own]
        reads, (by_sentence, by_example) = self.first_read[rows], _ranks(self.task)
        rank = np.where(plain, by_sentence[reads], by_example[reads])
        widths = np.bincount(groups[np.unique(own)])[groups[own]]  # the most rows of one read
        slab = groups[own] * len(by_example) + rank // np.maximum(1, limit // widths)
        order = np.argsort(slab, kind="stable")
        for members in np.split(rows[order], np.flatnonzero(np.diff(slab[order])) + 1):
            yield members, self._requests(members)

    def _requests(self, rows: Indices) -> Requests:
        """Their views have the words in one order."""
        views, own, reads = list(self.rows), self.first_view[rows], self.first_read[rows]
        vocabulary, _, targets = sentences_of(self.task, views[own[0]].perturbation.order)
        starts = np.flatnonzero(np.diff(own, prepend=-1))
        parts = [
            masked_sentences(self.task, views[number].perturbation, some)
            for number, some in zip(own[starts], np.split(reads, starts[1:]), strict=True)
        ]
        values, _, sizes = map(np.concatenate, zip(*parts, strict=True))
        poolings = np.array([view.pooling for view in views])[own]
        return Requests(vocabulary, Ragged.joined(values, sizes), targets[reads], poolings)


class _Layout:
    """What a task's models have in common. Rows are numbered only if they are wanted."""

    def __init__(self, task: Task, causal: bool, train_sizes: tuple[tuple[View, int], ...]) -> None:
        order = _storage_order(task)
        owners = order if task.kind == "word" else reads_of(task).owners[order]
        subsets = {
            size: order[np.isin(owners, np.concatenate(task.splits(size)))]
            for size in {size for _, size in train_sizes}
        }
        self.reads = {view: subsets[size] for view, size in train_sizes}
        self.sharing = sharing_of(_row_keys(task, causal), self.reads)
        self.count = int(self.sharing.sizes.sum())
        self.sentences = sentence_hashes(task)
        self.packings: dict[tuple[tuple[View, ...], int, int], Runs] = {}
        self._every = len(order)

    @cached_property
    def numbered(self) -> tuple[dict[View, Indices], dict[View, Indices]]:
        first, numbers = self.sharing.numbered()
        rows, firsts, start = {}, {}, 0
        for view, own in self.reads.items():
            end = start + len(own)
            rows[view] = np.full(self._every, -1)
            rows[view][own] = numbers[start:end]
            firsts[view] = own.take(first[slice(*first.searchsorted([start, end]))] - start)
            start = end
        return rows, firsts


_row_keys = lru_cache(maxsize=1)(RowKeys)  # a task's units share their terms
_layout = lru_cache(maxsize=1)(_Layout)


def _numbered(items: Sequence[Hashable]) -> Indices:
    """Equal ones get the same number."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(item, len(numbers)) for item in items])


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
