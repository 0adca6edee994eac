"""The baseline that always answers the most frequent train label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from morphstore.learners.learner import Condition, Finished, Rowless, Supply
from morphstore.store.ledger import Result
from morphstore.tasks.task import Task


def majority_result(task: Task, train_size: int) -> Result:
    """On a tie, scores are the mean over the tied labels, and predictions are the first's."""
    train, dev, test = (task.labels[split] for split in task.splits(train_size))
    counts = np.bincount(train)
    tied = np.flatnonzero(counts == counts.max())
    answers = [np.full_like(test, label) for label in tied]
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
