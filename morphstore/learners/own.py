"""Probes on the rows of a user's own encoder."""

from dataclasses import dataclass, replace

from morphstore.learners.learner import Condition, Need
from morphstore.learners.probe import ProbeLearner


@dataclass(frozen=True)
class OwnLearner(ProbeLearner):
    """The encoder pools subwords as it likes."""

    def resolve(self, condition: Condition) -> list[Condition]:
        return super().resolve(replace(condition, pooling=None))

    def need(self, condition: Condition) -> Need:
        return super().need(replace(condition, pooling="last"))
