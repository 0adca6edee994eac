"""Asking a model itself which sentence of each minimal pair is the more probable."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, ClassVar

from morphstore.behaviour.erasers import Eraser
from morphstore.behaviour.scorings import Answers, Stimulus, Tokens
from morphstore.encoders.identity import Model
from morphstore.errors import InputError
from morphstore.learners.conditions import Condition
from morphstore.learners.interventions import CONTROL, Intervention
from morphstore.learners.learner import Finished, Learner, Supply
from morphstore.learners.probe import ProbeLearner
from morphstore.store.ledger import Result
from morphstore.tasks.task import Task
from morphstore.views.perturbations import Perturbation, masking

if TYPE_CHECKING:
    from morphstore.behaviour.edits import Edit
    from morphstore.behaviour.scorer import Scorer

# Raise it when behaviour/ would give the same sentence another score.
SCORING_VERSION = 1
NO_CONTEXT = masking([False, True, False])
_KEPT_ANSWERS = 1 << 20  # about 150 MB


@dataclass(frozen=True, kw_only=True, eq=False)
class JudgeLearner(Learner):
    about = ProbeLearner.about
    settings = ("scoring",)
    defaults: ClassVar[Mapping[str, Any]] = {"scoring": "auto"}
    predicts = ("pairs",)
    mask = ProbeLearner.mask

    judge: Model
    # By an intervention's `fit`, the eraser and its control. Only a plan's judges have them.
    erasers: Mapping[Intervention, tuple[Eraser, Eraser]] = field(default_factory=dict)

    @property
    def identity(self) -> dict[str, Any]:
        return {"judge": self.judge.encoder.fingerprint, "version": SCORING_VERSION}

    @property
    def origin(self) -> Model:
        return self.judge

    def run(
        self, task: Task, conditions: Sequence[Condition], supply: Supply | None, finished: Finished
    ) -> None:
        """Coalitions and scorings ask many of the same questions, and share the answers."""
        from morphstore.behaviour.scorer import Scorer

        scorer = Scorer.of(self.judge, self.device, self.threads)
        sentences = lru_cache(1)(partial(self._sentences, scorer, task))
        for intervention in dict.fromkeys(condition.intervention for condition in conditions):
            edit, known = self._edit(intervention) if intervention else None, Answers()
            for condition in (own for own in conditions if own.intervention == intervention):
                start = time.monotonic()
                if len(known) > _KEPT_ANSWERS:
                    known.clear()
                own = sentences(condition.perturbation or Perturbation())
                outcomes = scorer.scores(own, str(condition.scoring), edit, known).reshape(-1, 2)
                seconds = time.monotonic() - start
                finished(condition, Result(task.metric.scores(outcomes), outcomes, seconds=seconds))

    def _edit(self, intervention: Intervention) -> "Edit":
        from morphstore.behaviour.edits import Edit

        eraser, control = self.erasers[intervention.fit]
        own = control if intervention.kind == CONTROL else eraser
        return Edit(intervention.layer, partial(own, strength=intervention.strength))

    def _sentences(self, scorer: "Scorer", task: Task, perturbation: Perturbation) -> list[Tokens]:
        """Each pair's good one, and then its bad one."""
        assert task.pairs is not None
        stimuli = []
        for number, example in enumerate(task.test):
            words, at = perturbation.apply(example, number)
            stimuli += [
                Stimulus((*words[:at], form, *words[at + 1 :]), at, task.pairs.are_text)
                for form in (example.form, task.pairs.alternatives[number])
            ]
        sentences = scorer.tokens(stimuli)
        for number, tokens in enumerate(sentences):
            if len(tokens.ids) > scorer.limit:
                start = " ".join(task.test[number // 2].words)[:40]
                raise InputError(
                    f"{task.name}, pair {number // 2 + 1} ({start}...): a sentence has "
                    f"{len(tokens.ids):,} tokens, and {self.judge.source.name} reads at most "
                    f"{scorer.limit:,}. Shorten it, or drop the pair."
                )
        return sentences
