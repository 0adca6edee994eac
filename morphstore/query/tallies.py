"""What a condition's probes got right in each test sentence."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from morphstore.intervals.conditions import Tally, by_sentence
from morphstore.metrics import EVERY, Among, Metric, Outcomes, Parts
from morphstore.tasks.task import Task


def tally(task: Task, metric: Metric, outcomes: Outcomes, seeds: Sequence[int] = ()) -> Tally:
    """`seeds` is empty if the outcomes have no chance in them."""
    return tallies(task, metric, outcomes, seeds, [EVERY])[0]


def tallies(
    task: Task, metric: Metric, outcomes: Outcomes, seeds: Sequence[int], groups: Sequence[Among]
) -> list[Tally]:
    """One for each group of the test examples."""
    return [
        _summed(parts, task.test_sentences[among], seeds, metric.floor)
        for among, parts in zip(groups, metric.grouped(outcomes, groups), strict=True)
    ]


def share(task: Task, right: NDArray[np.bool_]) -> Tally:
    """Of the share of the test examples that are right."""
    return _summed((right, np.ones(len(right), np.int64)), task.test_sentences, (), 0)


def _summed(
    parts: Parts, sentences: NDArray[np.int32], seeds: Sequence[int], floor: float
) -> Tally:
    hits, totals = (by_sentence(np.atleast_2d(part), sentences) for part in parts)
    return Tally.of(hits, totals, seeds, floor)
