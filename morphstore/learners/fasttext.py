"""Probes on the target's word vector."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from morphstore.learners.learner import HEAD_SETTINGS
from morphstore.learners.probe import ProbeLearner
from morphstore.views.perturbations import Perturbation


@dataclass(frozen=True, kw_only=True, eq=False)
class FastTextLearner(ProbeLearner):
    about = "fastText vectors"
    settings = HEAD_SETTINGS
    fixed: ClassVar[Mapping[str, Any]] = {"pooling": "last", "layers": "mix"}
    mask = "a vector of zeros in fastText"
    sees_context = False

    def seen(self, perturbation: Perturbation) -> Perturbation:
        return perturbation.at_targets()
