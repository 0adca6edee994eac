"""What a condition's probes got right in each test sentence."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from morphstore.intervals.conditions import Tally, by_sentence
from morphstore.tasks.task import Task

# The predictions are (probes, test examples), and `seeds` is empty if they have no chance in them.


def tally(task: Task, predictions: NDArray[np.int32], seeds: Sequence[int]) -> Tally:
    """Of the task's score: entity F1 if it has entities, and else accuracy."""
    if not task.has_entities:
        return share(task, predictions == task.test_labels, seeds)
    counts = np.array([task.entity_counts(line) for line in predictions])
    hits, totals = (by_sentence(counts[:, part], task.test_sentences) for part in range(2))
    return Tally.of(hits, totals, seeds)


def share(task: Task, right: NDArray[np.bool_], seeds: Sequence[int]) -> Tally:
    """Of the share of the test examples that are right."""
    sentences = task.test_sentences
    return Tally.of(by_sentence(right, sentences), np.bincount(sentences), seeds)
