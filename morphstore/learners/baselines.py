"""The baselines that a name alone asks for."""

from morphstore.learners.chlstm import ChLstmLearner
from morphstore.learners.learner import Learner
from morphstore.learners.majority import MajorityLearner
from morphstore.learners.trivial import ChainLearner, DistanceLearner, PositionLearner
from morphstore.tasks.task import Task

BASELINES: dict[str, type[Learner]] = {
    "majority": MajorityLearner,
    "distance": DistanceLearner,
    "position": PositionLearner,
    "chain": ChainLearner,
    "chlstm": ChLstmLearner,
}
_TRIVIAL = {("arc", "pair"): "distance", ("depth", "word"): "position"}  # by feature and kind


def trivial_baseline(task: Task) -> str:
    """What a model is compared with, if there is no other."""
    return "chain" if task.is_tree else _TRIVIAL.get((str(task.feature), task.kind), "majority")
