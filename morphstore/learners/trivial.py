"""Baselines that see where the words stand, and not what they are."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from morphstore.learners.conditions import Condition
from morphstore.learners.learner import Finished, Learner, Supply, scored
from morphstore.learners.trees import tree_result
from morphstore.metrics import Outcomes
from morphstore.store.ledger import Result
from morphstore.tasks.graphs import ROOT
from morphstore.tasks.task import Task


@dataclass(frozen=True, kw_only=True, eq=False)
class _Lookup(Learner):
    """Answers as the train examples do that have the same cue, or else the nearest one."""

    name: ClassVar[str]
    settings = ("train_size",)
    predicts = ("classes", "numbers")
    instant = True

    @property
    def identity(self) -> dict[str, Any]:
        return {"baseline": self.name}

    @abstractmethod
    def cues(self, task: Task) -> Iterator[NDArray[np.int64]]:
        """Each has a number for every example. Dev chooses one."""

    def run(
        self, task: Task, conditions: Sequence[Condition], supply: Supply | None, finished: Finished
    ) -> None:
        on_dev, cues = replace(task, test=task.dev).metric, list(self.cues(task))
        for condition in conditions:
            train, dev, test = task.splits(condition.train_size)
            each = [_looked_up(task, cue, train) for cue in cues]
            scores = [on_dev.scores(answers[dev])[on_dev.column] for answers in each]
            answers = each[int(np.argmax(scores))]
            plain = on_dev.plain.scores(answers[dev])[on_dev.plain.column]
            finished(condition, scored(task.metric, plain, answers[test]))


def _looked_up(task: Task, cue: NDArray[np.int64], train: NDArray[np.intp]) -> Outcomes:
    """For each example: the mean value, or the commonest label. On a tie, the commoner overall."""
    known, groups = np.unique(cue[train], return_inverse=True)
    nearest = np.searchsorted((known[1:] + known[:-1]) / 2, cue)
    if task.numeric:
        return np.take(np.bincount(groups, task.values[train]) / np.bincount(groups), nearest)
    counts = np.zeros((len(known), len(task.classes)))
    np.add.at(counts, (groups, task.labels[train]), 1)
    commonest = (counts + counts.sum(axis=0) / (len(train) + 1)).argmax(axis=1)
    return np.take(commonest.astype(np.int32), nearest)


class DistanceLearner(_Lookup):
    name = "distance"
    about = "what train has for the same signed distance between the two words"
    kinds = ("pair",)

    def cues(self, task: Task) -> Iterator[NDArray[np.int64]]:
        """Between two spans it counts from the nearest words, and is 0 if they overlap."""
        bounds = np.array([example.bounds for example in task.examples])
        (start, stop), (start2, stop2) = bounds.transpose(1, 2, 0)
        yield np.maximum(start2 - stop + 1, 0) - np.maximum(start - stop2 + 1, 0)


class PositionLearner(_Lookup):
    name = "position"
    about = "what train has for the same position, from the end of the sentence that dev prefers"
    kinds = ("word", "span")

    def cues(self, task: Task) -> Iterator[NDArray[np.int64]]:
        yield from task.context.T


@dataclass(frozen=True, kw_only=True, eq=False)
class ChainLearner(Learner):
    about = "the chain that links each word to the next"
    predicts = ("trees",)
    instant = True

    @property
    def identity(self) -> dict[str, Any]:
        return {"baseline": "chain"}

    def run(
        self, task: Task, conditions: Sequence[Condition], supply: Supply | None, finished: Finished
    ) -> None:
        for condition in conditions:
            finished(condition, chain_result(task))


def chain_result(task: Task) -> Result:
    _, dev, test = task.forests
    backward = is_head_final(task)
    apart = (np.abs(own[:, None] - own) for own in (test.positions[s] for s in test.sentences))
    return tree_result(task, dev.chain(backward), test.chain(backward), apart)


def is_head_final(task: Task) -> bool:
    """Whether more of train's roots are their sentence's last word than are its first."""
    train = task.forests[0]
    first, last = (train.roots[train.chain(backward) == ROOT].sum() for backward in (False, True))
    return bool(last > first)
