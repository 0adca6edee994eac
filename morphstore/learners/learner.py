"""The protocol that probes and baselines share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from morphstore.encoders.identity import Model
from morphstore.probes.backends import Choice
from morphstore.probes.scaling import Standard
from morphstore.probes.spec import Pool
from morphstore.store.catalog import Catalog
from morphstore.store.ledger import Result
from morphstore.store.rows import Indices
from morphstore.tasks.task import Task
from morphstore.views.keys import View
from morphstore.views.perturbations import Perturbation


@dataclass(frozen=True)
class Condition:
    """One point of a study's grid. A setting that does not apply to the learner is None."""

    train_size: int
    perturbation: Perturbation | None = None
    pooling: str | None = None
    layers: str | None = None
    head: str | None = None
    dropout: float | None = None
    lr: float | None = None
    batch_size: int | None = None
    max_epochs: int | None = None
    optimizer: str | None = None
    encoder_lr: float | None = None
    seed: int | None = None
    control: str | None = None  # a key of CONTROLS in controls.py
    small: bool = False  # it trains by the protocol of probes/small.py

    @property
    def view(self) -> View:
        assert self.perturbation is not None
        return View(self.perturbation, str(self.pooling))


@dataclass(frozen=True)
class Need:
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


Finished = Callable[[Condition, Result], None]


class Learner(Protocol):
    @property
    def model(self) -> Model | None:
        """The model whose rows it reads, if any."""

    def resolve(self, condition: Condition) -> list[Condition]:
        """The conditions that this one stands for, with only the settings that apply."""

    def identity(self, condition: Condition) -> dict[str, Any]:
        """All that decides the result, besides the task's examples."""

    def need(self, condition: Condition) -> Need | None:
        """The rows that the condition reads, if any."""

    def choice(self, task: Task, head: str | None) -> Choice | None:
        """The backend that trains on the rows, if it reads any."""

    def required_backend(self, task: Task, head: str | None) -> str | None:
        """The backend that a stored result must come from, if only one will do."""

    def register(self, catalog: Catalog) -> None:
        """Record what its name resolved to, so that later work on its results is offline."""

    def run(
        self, task: Task, conditions: Sequence[Condition], supply: Supply | None, finished: Finished
    ) -> None:
        """Call `finished` with each condition and its result, in any order."""


class Rowless:
    """What the learners that read no rows have in common."""

    @property
    def model(self) -> None:
        return None

    def need(self, condition: Condition) -> None:
        return None

    def choice(self, task: Task, head: str | None) -> None:
        return None

    def required_backend(self, task: Task, head: str | None) -> None:
        return None

    def register(self, catalog: Catalog) -> None:
        pass
