"""From stored rows to a probe's inputs: a row, the mean of a span's rows, or two end to end."""

from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from morphstore.run.rows.rowset import RowSet
from morphstore.store.catalog import EncoderRecord
from morphstore.store.rows import STORAGES, Indices, Rows
from morphstore.tasks.task import Task
from morphstore.views.keys import View
from morphstore.views.reads import reads_of
from morphstore.views.sentences import Ragged

# Inputs are made this many values at a time, so that their sums in float32 stay in cache.
_BLOCK_VALUES = 1 << 18
_LARGEST = float(np.finfo(np.float16).max)


@dataclass(frozen=True)
class Shape:
    """Of a task's inputs."""

    spans: int  # that are joined. With none, the inputs are the stored rows themselves.
    dim: int
    storage: str

    @classmethod
    def of(cls, task: Task, encoder: EncoderRecord) -> "Shape":
        if spans := {"span": 1, "pair": 2}.get(task.kind):
            return cls(spans, spans * encoder.dim, "float16")
        return cls(0, encoder.dim, encoder.storage)


@dataclass(frozen=True)
class Readout:
    """The inputs of a rowset's views."""

    rowset: RowSet

    @cached_property
    def shape(self) -> Shape:
        return Shape.of(self.rowset.task, self.rowset.encoder)

    @cached_property
    def inputs(self) -> dict[View, Indices]:
        """For each example, its input's number; -1 if the train size leaves it out."""
        if not self.shape.spans:
            return self.rowset.rows
        read = np.stack([rows[self._firsts[:, 0]] >= 0 for rows in self.rowset.rows.values()])
        numbers = np.where(read, read.cumsum().reshape(read.shape) - 1, -1)
        return dict(zip(self.rowset.rows, numbers, strict=True))

    def __len__(self) -> int:
        return len(self._spans[0].sizes) if self.shape.spans else len(self.rowset)

    @property
    def room(self) -> int:
        """What one view's inputs take beside their rows, in rows."""
        factor = (
            STORAGES[self.shape.storage].itemsize // STORAGES[self.rowset.encoder.storage].itemsize
        )
        return len(self.rowset.task.labels) * self.shape.spans * factor

    def pool(
        self, views: Iterable[View], rows: int, layers: Sized
    ) -> tuple[tuple[int, int, int], str, int]:
        """For views with so many distinct rows: a `Unit`'s shape, storage and bytes beside."""
        form, count, beside = self.shape, rows, 0
        if form.spans:
            firsts = (self.rowset.rows[view][self._firsts[:, 0]] for view in views)
            count = sum(int(np.count_nonzero(own >= 0)) for own in firsts)
            beside = rows * self.rowset.encoder.row_bytes(len(layers))
        return (count, len(layers), form.dim), form.storage, beside

    def rows_of(self, inputs: Indices) -> Indices:
        """The distinct rows that they are made of."""
        return np.unique(np.concatenate([span.take(inputs).values for span in self._spans]))

    def counts(self, inputs: Indices) -> Indices:
        """How many rows each is made of."""
        return np.asarray(np.sum([span.sizes[inputs] for span in self._spans], axis=0))

    def blocks(
        self, words: Rows, places: Indices, inputs: Indices
    ) -> Iterator[tuple[Indices, Rows]]:
        """Blocks of (members of `inputs`, their values), in order. `places` finds each row of the
        rowset in `words`."""
        step = max(1, _BLOCK_VALUES // (words.values.shape[1] * self.shape.dim))
        for start in range(0, len(inputs), step):
            spans = (span.take(members := inputs[start : start + step]) for span in self._spans)
            own = [span._replace(values=places[span.values]) for span in spans]
            yield members, _joined(words, own)

    @cached_property
    def _firsts(self) -> Indices:
        """By example and span, the first read."""
        counts = reads_of(self.rowset.task).counts
        return np.asarray(counts.cumsum().reshape(counts.shape) - counts)

    @cached_property
    def _spans(self) -> list[Ragged]:
        """For each span, each input's rows."""
        rows, counts = np.stack(list(self.rowset.rows.values())), reads_of(self.rowset.task).counts
        views, examples = np.nonzero(rows[:, self._firsts[:, 0]] >= 0)
        starts = views[:, None] * rows.shape[1] + self._firsts[examples]
        return [
            Ragged(rows.ravel(), *own) for own in zip(starts.T, counts[examples].T, strict=True)
        ]


def _joined(words: Rows, spans: list[Ragged]) -> Rows:
    """An input depends only on its own rows, and on their order."""
    if words.values.dtype == np.float16 and all(span.sizes.max() == 1 for span in spans):
        rows = np.column_stack([span.values for span in spans])
        if (words.scales[rows] == 1).all():  # then there is nothing to compute
            values = np.concatenate([words.values[own] for own in rows.T], axis=2)
            return Rows(values, words.scales[rows[:, 0]])
    means = np.concatenate([_means(words, span) for span in spans], axis=2)
    excess = np.maximum(means.max(axis=2), -means.min(axis=2)) / _LARGEST
    scales = 2 ** np.ceil(np.log2(excess.clip(min=1)))
    return Rows((means / scales[:, :, None]).astype(np.float16), scales)


def _means(words: Rows, span: Ragged) -> NDArray[np.float32]:
    sums = np.zeros((len(span.sizes), *words.values.shape[1:]), np.float32)
    for offset in range(span.sizes.max()):
        having = np.flatnonzero(span.sizes > offset)
        rows = words[span.values[span.starts[having] + offset]]
        sums[having] += rows.values * rows.scales[:, :, None]
    sums /= span.sizes[:, None, None].astype(np.float32)
    return sums
