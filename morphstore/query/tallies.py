"""What a condition's probes got right in each test sentence."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from morphstore.intervals.conditions import Tally, by_sentence
from morphstore.metrics import Parts
from morphstore.tasks.task import Task

Among = NDArray[np.bool_] | slice  # some of the test examples
EVERY = slice(None)


def tally(
    task: Task, predictions: NDArray[np.int32], seeds: Sequence[int], among: Among = EVERY
) -> Tally:
    """Of the task's own metric. `seeds` is empty if the predictions have no chance in them."""
    return summed(task, task.metric.parts(predictions), seeds, among)


def share(task: Task, right: NDArray[np.bool_], seeds: Sequence[int]) -> Tally:
    """Of the share of the test examples that are right."""
    return summed(task, (right, np.ones(right.shape[1], np.int64)), seeds)


def summed(task: Task, parts: Parts, seeds: Sequence[int], among: Among = EVERY) -> Tally:
    sentences = task.test_sentences[among]
    hits, totals = (by_sentence(np.atleast_2d(part)[:, among], sentences) for part in parts)
    return Tally.of(hits, totals, seeds)
