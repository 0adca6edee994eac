"""The baseline that always answers the most frequent train label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from morphstore.learners.learner import Condition, Finished, Rowless, Supply
from morphstore.store.ledger import Result
from morphstore.tasks.task import Task


def tied_answers(task: Task, train_size: int) -> NDArray[np.int32]:
    """(labels, test examples): the predictions under each of the most frequent train labels."""
    counts = np.bincount(task.labels[task.splits(train_size)[0]])
    tied = np.flatnonzero(counts == counts.max()).astype(np.int32)
    return np.repeat(tied[:, None], len(task.test), axis=1)


def majority_result(task: Task, train_size: int) -> Result:
    """On a tie, scores are the mean over the tied labels, and predictions are the first's."""
    _, dev, test = (task.labels[split] for split in task.splits())
    answers = tied_answers(task, train_size)
    tied = answers[:, 0]
    return Result(
        dev_accuracy=float(np.isin(dev, tied).mean() / len(tied)),
        test_accuracy=float(np.isin(test, tied).mean() / len(tied)),
        test_f1=float(np.mean([task.f1(answer) for answer in answers])),
        predictions=answers[0],
    )


@dataclass(frozen=True)
class MajorityLearner(Rowless):
    def resolve(self, condition: Condition) -> list[Condition]:
        return [Condition(condition.train_size)]

    def identity(self, condition: Condition) -> dict[str, Any]:
        return {"baseline": "majority", "train_size": condition.train_size, "protocol": 1}

    def run(
        self, task: Task, conditions: Sequence[Condition], supply: Supply | None, finished: Finished
    ) -> None:
        for condition in conditions:
            finished(condition, majority_result(task, condition.train_size))
