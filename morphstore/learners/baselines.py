"""The baselines that a name alone asks for."""

from morphstore.learners.chlstm import ChLstmLearner
from morphstore.learners.learner import Learner
from morphstore.learners.majority import MajorityLearner

BASELINES: dict[str, type[Learner]] = {
    "majority": MajorityLearner,
    "chlstm": ChLstmLearner,
}
