"""The baseline that always answers the most frequent train label, or the mean value."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from morphstore.learners.conditions import Condition
from morphstore.learners.learner import Finished, Learner, Supply
from morphstore.learners.trivial import is_head_final
from morphstore.metrics import Outcomes
from morphstore.store.ledger import Result
from morphstore.tasks.task import Task


def tied_answers(task: Task, train_size: int) -> Outcomes:
    """(labels, test examples): the predictions under each of the most frequent train labels.

    For numbers, the one answer is their mean. For trees, it is the chain. Of a minimal pair, it
    finds both sentences as likely.
    """
    if task.pairs:
        return np.zeros((1, len(task.test), 2))
    if task.is_tree:
        return task.forests[-1].chain(is_head_final(task))[None]
    train = task.targets[task.splits(train_size)[0]]
    if task.numeric:
        return np.full((1, len(task.test)), train.mean())
    counts = np.bincount(train)
    tied = np.flatnonzero(counts == counts.max()).astype(np.int32)
    return np.repeat(tied[:, None], len(task.test), axis=1)


def majority_result(task: Task, train_size: int) -> Result:
    """On a tie, scores are the mean over the tied labels, and predictions are the first's."""
    answers, dev = tied_answers(task, train_size), task.targets[task.splits()[1]]
    each = [task.metric.scores(answer) for answer in answers]
    scores = {name: float(np.mean([own[name] for own in each])) for name in each[0]}
    on_dev = 0.0 if task.numeric or task.pairs else float(np.mean(answers[:, :1] == dev))
    column = task.metric.dev_column
    return Result({column: on_dev, **scores} if column else scores, answers[0])


@dataclass(frozen=True, kw_only=True, eq=False)
class MajorityLearner(Learner):
    about = "the most frequent train label, with the expected score on a tie"
    settings = ("train_size",)
    predicts = ("classes", "numbers", "pairs")
    instant = True

    @property
    def identity(self) -> dict[str, Any]:
        return {"baseline": "majority"}

    def answers(self, task: Task, condition: Condition, predictions: Outcomes) -> Outcomes:
        return tied_answers(task, condition.train_size)

    def run(
        self, task: Task, conditions: Sequence[Condition], supply: Supply | None, finished: Finished
    ) -> None:
        for condition in conditions:
            finished(condition, majority_result(task, condition.train_size))
