"""Sentences as arrays, with each word as its place in a vocabulary."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from morphstore.store.rows import Indices
from morphstore.tasks.examples import PlainExamples, sentence_starts
from morphstore.tasks.task import Task
from morphstore.views.perturbations import Order, Perturbation, Sentence
from morphstore.views.reads import reads_of

MASK = 0  # a masked word's place in a vocabulary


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


@lru_cache(maxsize=3)  # a task in each order
def sentences_of(task: Task, order: Order | None) -> tuple[Vocabulary, Ragged, Indices]:
    """For each of the task's reads: the sentence, with the task's own masks, and the word's place.

    Those that follow each other in one sentence share one stretch.
    """
    splits = [split for split in (task.train, task.dev, task.test) if split]
    plain = [split for split in splits if isinstance(split, PlainExamples)]
    if len(plain) == len(splits) and not order and not task.tagging:
        return _of_plain(plain)
    reordering = Perturbation(order=order)
    examples = list(map(reordering.reorder, task.examples))
    new = sentence_starts(examples)
    vocabulary, coded = Vocabulary.of(Perturbation().apply(e)[0] for e in compress(examples, new))
    own = np.cumsum(new) - 1
    if task.kind == "word":
        places = [example.anchor for example in examples]
    else:
        own = own[reads_of(task).owners]
        places = [i for e in task.examples for span in reordering.targets(e) for i in span]
    return vocabulary, Ragged(coded.values, coded.starts[own], coded.sizes[own]), np.array(places)


def masked_sentences(task: Task, perturbation: Perturbation, reads: Indices) -> Ragged:
    """What `perturbation.apply` makes of the sentences of these reads, end to end."""
    _, every, targets = sentences_of(task, perturbation.order)
    words, starts, sizes = unmasked = every.take(reads)
    if perturbation.keep == "1":
        return unmasked
    places = np.arange(len(words)) - np.repeat(starts, sizes)
    if task.kind == "word":
        kept = perturbation.shows(places, targets[reads].repeat(sizes), reads.repeat(sizes))
    else:
        examples = reads_of(task).owners[reads].repeat(sizes)
        kept = perturbation.shows_around(places, reads_of(task).bounds[examples], examples)
    return Ragged(np.where(kept, words, MASK), starts, sizes)


def _of_plain(splits: Sequence[PlainExamples]) -> tuple[Vocabulary, Ragged, Indices]:
    """With no Python object for each word, which would take ten times as long."""
    texts = pa.concat_arrays([split.sentences for split in splits])
    words = pc.split_pattern(texts, " ").flatten().dictionary_encode()
    lengths = np.concatenate([split.lengths for split in splits], dtype=np.intp)
    return (
        Vocabulary([None, *words.dictionary.to_numpy(zero_copy_only=False)]),
        Ragged.joined(np.asarray(words.indices, np.intp) + 1, lengths),
        np.concatenate([split.anchors for split in splits], dtype=np.intp),
    )
