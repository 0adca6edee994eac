"""Rows to encode, as arrays: a GPU encodes rows faster than Python can visit them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from morphstore.store.rows import Indices
from morphstore.views.perturbations import WHOLE, Sentence
from morphstore.views.sentences import Ragged, Vocabulary


class Request(NamedTuple):
    """One row to encode."""

    words: Sentence
    target: int  # a word's index, or WHOLE
    pooling: str

    def by_word(self) -> list["Request"]:
        """For an encoder of words alone, those whose mean is its row."""
        if self.target != WHOLE:
            return [self]
        return [self._replace(target=index) for index in range(len(self.words))]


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

    def written(self, mask: str) -> list[str]:
        """Each sentence, as a segment shows it."""
        values, starts, _ = self.sentences
        words = pa.array(self.vocabulary.words, pa.large_string()).fill_null(mask).take(values)
        lists = pa.LargeListArray.from_arrays(np.append(starts, len(values)), words)
        joined = pc.binary_join(lists, pa.scalar(" ", pa.large_string()))
        return list(joined.to_numpy(zero_copy_only=False))
