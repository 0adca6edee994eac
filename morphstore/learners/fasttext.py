"""Probes on the target's word vector."""

from dataclasses import dataclass, replace

from morphstore.learners.learner import Condition, Need
from morphstore.learners.probe import ProbeLearner, as_probe
from morphstore.views.keys import View
from morphstore.views.perturbations import masking


@dataclass(frozen=True)
class FastTextLearner(ProbeLearner):
    def resolve(self, condition: Condition) -> list[Condition]:
        return [replace(as_probe(condition), pooling=None, layers=None)]

    def need(self, condition: Condition) -> Need:
        """It reads no context, so every perturbation has the results of `none` or of `targ`."""
        assert condition.perturbation is not None
        return Need(View(masking([True, condition.perturbation.keeps(0), True]), "last"), (0,))
