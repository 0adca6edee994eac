"""What probes and baselines have in common. Each declares what it supports."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

from morphstore.encoders.identity import Model
from morphstore.learners.conditions import SETTINGS, Condition
from morphstore.learners.heads import TRAININGS, training_of
from morphstore.metrics import Metric, Outcomes
from morphstore.probes.backends import Choice
from morphstore.probes.scaling import Standard
from morphstore.probes.spec import Pool, ProbeSpec, Train, train_now
from morphstore.store.catalog import Catalog
from morphstore.store.ledger import Result
from morphstore.store.rows import Indices
from morphstore.tasks.task import Task
from morphstore.views.keys import View
from morphstore.views.perturbations import Perturbation

# The settings of the probe's head, which other learners train too.
HEAD_SETTINGS = ("head", "train_size", "dropout", "lr", "batch_size", "max_epochs")


class Need(NamedTuple):
    """The rows that one condition reads."""

    view: View
    layers: tuple[int, ...]


@dataclass(frozen=True)
class Supply:
    """The rows of a unit."""

    pool: Pool
    layers: tuple[int, ...]  # the encoder's layers that the pool holds
    rows: Mapping[View, Indices]  # for each of the task's examples, its row in the pool
    standards: Mapping[View, Standard] = field(default_factory=dict)  # if the pool has z-scores
    # For probes on the pool or on a copy. In a sweep they may wait for other tasks' probes, and
    # train after the learner's `run` has returned.
    train: Train = train_now


Finished = Callable[[Condition, Result], None]


@dataclass(frozen=True, kw_only=True, eq=False)
class Learner(ABC):
    about: ClassVar[str]  # what a report's methods call it
    settings: ClassVar[tuple[str, ...]] = ()  # those of a condition that apply to it
    defaults: ClassVar[Mapping[str, Any]] = {"batch_size": ProbeSpec.batch_size}
    fixed: ClassVar[Mapping[str, Any]] = {}  # what it runs with, of settings that do not apply
    predicts: ClassVar[tuple[str, ...] | None] = ("classes",)  # or None, if its head decides
    kinds: ClassVar[tuple[str, ...] | None] = None  # of task, if it cannot take every one
    seeded: ClassVar[bool] = False
    mask: ClassVar[str | None] = None  # what a masked word becomes, if it can be perturbed
    sees_context: ClassVar[bool] = True
    one_language: ClassVar[bool] = False  # so it cannot be tested on another
    instant: ClassVar[bool] = False  # so its results are read with no sweep

    model: Model | None = None  # whose rows it reads
    device: str = "auto"
    threads: int | None = None

    @property
    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """All that decides a result, besides the task and the condition."""

    @abstractmethod
    def run(
        self, task: Task, conditions: Sequence[Condition], supply: Supply | None, finished: Finished
    ) -> None:
        """Call `finished` with each condition and its result, in any order."""

    @classmethod
    def usual(cls) -> dict[str, Any]:
        """Each setting's value when a study names none."""
        return {name: setting.default for name, setting in SETTINGS.items()} | dict(cls.defaults)

    @property
    def origin(self) -> Model | None:
        """The model whose rows it reads, or whose weights it starts from."""
        return self.model

    def refusal(self, task: Task, head: str | None, flags: Container[str] = ()) -> str | None:
        """Why it cannot run on the task with this head and these flags, if so."""
        wanted = self.metric(task).predicts
        if self.predicts is not None and wanted not in self.predicts:
            return f"it predicts {' or '.join(self.predicts)}, and {task.name} has {wanted}"
        if self.kinds and task.kind not in self.kinds:
            takes = " or ".join(f"{kind}s" for kind in self.kinds)
            return f"it takes {takes}, and {task.name} labels {task.kind}s"
        if head is None:
            return None
        training = training_of(head)
        if wanted not in training.predicts:
            *others, last = (name for name, own in TRAININGS.items() if wanted in own.predicts)
            return (
                f"--head {head} predicts {' or '.join(training.predicts)}, and {task.name} has "
                f"{wanted}. Use --head {', '.join(others)}{' or ' * bool(others)}{last}"
            )
        if training.protocol and not self.model:
            return f"it trains together with its head, and --head {head} needs fixed rows"
        lacking = (f"--{flag}: {why}" for flag, why in training.lacks if flag in flags)
        return next((f"--head {head} has no {text}" for text in lacking), None)

    def has_seeds(self, condition: Condition) -> bool:
        """A control draws its labels by the seed, whatever the head."""
        return self.seeded and (condition.training.seeded or condition.control is not None)

    def completed(self, condition: Condition) -> Condition:
        """With what the learner itself decides."""
        return condition

    def seen(self, perturbation: Perturbation) -> Perturbation:
        """The simplest perturbation that it cannot tell from this one."""
        return perturbation

    def as_run(self, condition: Condition) -> Condition:
        if not self.fixed:
            return condition
        perturbation = condition.perturbation and self.seen(condition.perturbation)
        return replace(condition, perturbation=perturbation, **self.fixed)

    def need(self, condition: Condition) -> Need | None:
        """The rows that the condition reads, if any."""
        return None

    def choice(self, head: str | None) -> Choice | None:
        """The backend that trains on the rows, if it reads any."""
        return None

    def required_backend(self, head: str | None) -> str | None:
        """The backend that a stored result must come from, if only one will do."""
        return None

    def metric(self, task: Task) -> Metric:
        """What its outcomes are scored by."""
        return task.metric

    def answers(self, task: Task, condition: Condition, predictions: Outcomes) -> Outcomes:
        """The lines of predictions whose mean is the score, given those of its results."""
        return predictions

    def register(self, catalog: Catalog) -> None:
        """Record what its name resolved to, so that later work on its results is offline."""
        if self.origin:
            self.origin.register(catalog)


def scored(metric: Metric, dev: float, predictions: Outcomes, **facts: Any) -> Result:
    """A result with its dev score and the metric's scores."""
    on_dev = {metric.dev_column: dev} if metric.dev_column else {}
    return Result(on_dev | metric.scores(predictions), predictions, **facts)
