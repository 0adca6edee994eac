"""What a condition's probes got right in each test sentence, for a bootstrap to resample."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from morphstore.tasks.task import Task


class Tallies(NamedTuple):
    """Each is (runs, sentences), and a run's score is sum(hits) / sum(totals).

    Accuracy is linear, so all seeds are averaged into one run. Entity F1 has a run for each.
    """

    hits: NDArray[np.float64]
    totals: NDArray[np.float64]
    scores: NDArray[np.float64]  # of each line of the predictions, in percent


def tally(task: Task, predictions: NDArray[np.int32]) -> Tallies:
    """The predictions are (seeds, test examples)."""
    if task.has_entities:
        counts = np.array([task.entity_counts(line) for line in predictions])
        hits, totals = (_by_sentence(task, counts[:, part]) for part in range(2))
        return Tallies(hits, totals, 100 * hits.sum(axis=1) / totals.sum(axis=1).clip(1))
    correct = predictions == task.test_labels
    hits, totals = _by_sentence(task, np.array([correct.mean(axis=0), np.ones(len(task.test))]))
    return Tallies(hits[None], totals[None], 100 * correct.mean(axis=1))


def _by_sentence(task: Task, lines: NDArray[Any]) -> NDArray[np.float64]:
    return np.array([np.bincount(task.test_sentences, line) for line in lines])
