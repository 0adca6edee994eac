"""Probes on the rows of a user's own encoder."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from morphstore.learners.learner import HEAD_SETTINGS
from morphstore.learners.probe import ProbeLearner


@dataclass(frozen=True, kw_only=True, eq=False)
class OwnLearner(ProbeLearner):
    """The encoder pools subwords as it likes."""

    about = "a custom encoder"
    settings = ("layers", *HEAD_SETTINGS)
    fixed: ClassVar[Mapping[str, Any]] = {"pooling": "last"}
    mask = "whatever a custom encoder makes of it"
