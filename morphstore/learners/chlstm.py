"""The baseline that learns from a task's characters alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from morphstore import machine
from morphstore.learners.conditions import Condition
from morphstore.learners.learner import HEAD_SETTINGS, Finished, Learner, Supply
from morphstore.learners.probe import spec_of
from morphstore.tasks.task import Task

# Part of every result's key. Raise it when characters.py would give another result.
_VERSION = 1


@dataclass(frozen=True, kw_only=True, eq=False)
class ChLstmLearner(Learner):
    about = "a BiLSTM of 100 units over 30-dimensional character embeddings, trained with its head"
    settings = ("pooling", *HEAD_SETTINGS)
    seeded = True
    mask = "a run of one unused character in the BiLSTM"

    @property
    def identity(self) -> dict[str, Any]:
        return {"baseline": "chlstm", "version": _VERSION}

    def run(
        self, task: Task, conditions: Sequence[Condition], supply: Supply | None, finished: Finished
    ) -> None:
        from morphstore.learners.endtoend.characters import CharacterReader
        from morphstore.learners.endtoend.training import train_with_head

        device = machine.torch_device(self.device, self.threads)
        for condition in conditions:
            train = task.splits(condition.train_size)[0].tolist()
            reader = partial(CharacterReader, task.examples, train, condition.view)
            result = train_with_head(task, condition, spec_of(condition, (0,)), reader, device)
            finished(condition, replace(result, layer_weights=None))
