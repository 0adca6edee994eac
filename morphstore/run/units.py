"""A unit: conditions of one task, learner and backend whose rows fit in memory together."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from math import prod

from morphstore.learners.conditions import Condition
from morphstore.learners.learner import Learner
from morphstore.probes.backends import Choice
from morphstore.store.rows import STORAGES
from morphstore.tasks.task import Task
from morphstore.views.keys import View


@dataclass(frozen=True)
class Unit:
    """Plain data, so that it can be sent to another process."""

    task: Task
    learner: Learner
    conditions: tuple[Condition, ...]
    shape: tuple[int, int, int] = (0, 0, 0)  # of its pool, as planned: inputs, layers and width
    storage: str = "float16"  # of its pool
    beside: int = 0  # bytes of the rows that its inputs are read out of, if they are not those

    @property
    def bytes(self) -> int:
        return prod(self.shape) * STORAGES[self.storage].itemsize + self.beside

    @property
    def choice(self) -> Choice | None:
        return self.learner.choice(self.conditions[0].head)


def needs_of(
    learner: Learner, conditions: Iterable[Condition]
) -> tuple[dict[View, int], tuple[int, ...]]:
    """The views that conditions read, each with its largest train size; and the layers."""
    sizes: dict[View, int] = {}
    layers: set[int] = set()
    for condition in conditions:
        if need := learner.need(condition):
            sizes[need.view] = max(sizes.get(need.view, 0), condition.train_size)
            layers.update(need.layers)
    return sizes, tuple(sorted(layers))


def by_view(learner: Learner, conditions: Iterable[Condition]) -> dict[View, list[Condition]]:
    groups: dict[View, list[Condition]] = defaultdict(list)
    for condition in conditions:
        if need := learner.need(condition):
            groups[need.view].append(condition)
    return groups
