"""Rows to encode, as arrays: a GPU encodes rows faster than Python can visit them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from morphstore.store.rows import Indices
from morphstore.views.perturbations import Sentence

MASK = 0  # a masked word's place in a vocabulary


class Request(NamedTuple):
    """One row to encode."""

    words: Sentence
    target: int
    pooling: str


class Ragged(NamedTuple):
    """Sequences of numbers. Each is a stretch of `values`."""

    values: Indices
    starts: Indices
    sizes: Indices

    @classmethod
    def of(cls, sequences: Sequence[Sequence[int]]) -> "Ragged":
        values = np.array([value for sequence in sequences for value in sequence], np.intp)
        return cls.joined(values, np.array([len(sequence) for sequence in sequences], np.intp))

    @classmethod
    def joined(cls, values: Indices, sizes: Indices) -> "Ragged":
        """From sequences that lie end to end."""
        return cls(values, np.cumsum(sizes) - sizes, sizes)

    def line(self, index: int) -> Indices:
        return self.values[self.starts[index] :][: self.sizes[index]]

    def take(self, indices: Indices) -> "Ragged":
        """The sequences at these indices, copied end to end."""
        sizes = self.sizes[indices]
        shifts = self.starts[indices] - (np.cumsum(sizes) - sizes)
        return Ragged.joined(self.values[np.arange(sizes.sum()) + np.repeat(shifts, sizes)], sizes)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    words: list[str | None]  # None, and then the distinct words

    @classmethod
    def of(cls, sentences: Iterable[Sentence]) -> "tuple[Vocabulary, Ragged]":
        """With the sentences as places in it."""
        place: dict[str | None, int] = {None: MASK}
        coded = Ragged.of([[place.setdefault(word, len(place)) for word in s] for s in sentences])
        return cls(list(place)), coded


@dataclass(frozen=True)
class Requests(Sequence[Request]):
    """Many requests, with each word as its place in one vocabulary."""

    vocabulary: Vocabulary
    sentences: Ragged  # end to end
    targets: Indices
    poolings: NDArray[np.str_]

    @classmethod
    def of(cls, requests: Sequence[Request]) -> "Requests":
        if isinstance(requests, Requests):
            return requests
        sentences, targets, poolings = zip(*requests, strict=True)
        return cls(*Vocabulary.of(sentences), np.array(targets), np.array(poolings))

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, index: Any) -> Any:
        words = tuple(self.vocabulary.words[place] for place in self.sentences.line(index))
        return Request(words, int(self.targets[index]), str(self.poolings[index]))

    def texts(self, mask: str) -> list[str]:
        values, starts, _ = self.sentences
        words = pa.array(self.vocabulary.words, pa.large_string()).fill_null(mask).take(values)
        lists = pa.LargeListArray.from_arrays(np.append(starts, len(values)), words)
        joined = pc.binary_join(lists, pa.scalar(" ", pa.large_string()))
        return list(joined.to_numpy(zero_copy_only=False))
