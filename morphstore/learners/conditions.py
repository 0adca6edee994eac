"""A condition, and the settings that it has.

A setting is one field here. That gives it its flag, its key in a study file, its Python keyword,
its place in a result's key, and its column in the ledger and in every table.
"""

import re
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, Field, PlainValidator

from morphstore.learners.heads import TRAININGS, Training, training_of
from morphstore.learners.interventions import Intervention
from morphstore.probes.spec import Layers, ProbeSpec
from morphstore.views.keys import View
from morphstore.views.perturbations import Perturbation

BEST = "best"  # asks for the value with the best dev score. A condition has the value itself.

Count = Annotated[int, Field(ge=1, le=2**31 - 1)]
Bounded = Annotated[int, Field(ge=1, le=100_000)]
StepSize = Annotated[float, Field(gt=0, le=10)]


class Setting(NamedTuple):
    kind: Any  # of one value, as pydantic checks it
    default: Any  # None leaves it to the learner
    about: str


def _setting(kind: Any, default: Any, about: str, unused: Any = None) -> Any:
    return field(default=unused, metadata={"setting": Setting(kind, default, about)})


def _layers(value: Any) -> str | int:
    text = str(value)
    if not re.fullmatch("mix|each|concat|best|[0-9]+", text):
        raise ValueError(f"{text!r} is not mix, each, concat, best or a layer's number from 0")
    return int(text) if text.isdecimal() else text


def _head(name: str) -> str:
    if name not in TRAININGS:
        raise ValueError(f"{name!r} is no head. Use {', '.join(TRAININGS)}")
    return name


@dataclass(frozen=True, kw_only=True)
class Condition:
    """One point of a study's grid. What does not apply to the learner is None."""

    pooling: str | None = _setting(
        Literal["first", "last", "mean", "best"],
        "last",
        "Of the target's subwords: first, last, mean, or best (first or last, by dev score). "
        "Sentences and trees take mean.",
    )
    layers: Layers | None = _setting(  # noqa: RUF009 (it gives a field)
        Annotated[Any, PlainValidator(_layers)],
        "mix",
        "mix, each, concat, best (by dev score), or a layer's number (0 is the embeddings).",
    )
    head: str | None = _setting(
        Annotated[str, AfterValidator(_head)],
        ProbeSpec.head,
        f"{', '.join(TRAININGS)}. Numbers take ridge, and trees tree.",
    )
    train_size: int = _setting(Count, None, "Train on nested subsets of these sizes.", unused=0)
    dropout: float | None = _setting(
        Annotated[float, Field(ge=0, le=0.99)], ProbeSpec.dropout, "The dropout rate."
    )
    lr: float | None = _setting(StepSize, ProbeSpec.lr, "Adam's learning rate.")
    batch_size: int | None = _setting(
        Count, None, "Examples per step. Default: 128; 8 for fine-tuning; 20 sentences for trees."
    )
    max_epochs: int | None = _setting(Bounded, ProbeSpec.max_epochs, "Epochs at most.")
    optimizer: str | None = _setting(
        Literal["adam", "adamw"], "adamw", "For fine-tuning: adam, adamw."
    )
    encoder_lr: float | None = _setting(
        StepSize, 2e-5, "For fine-tuning: the encoder's learning rate."
    )
    scoring: str | None = _setting(
        Literal["auto", "causal", "original", "word-l2r", "target"],
        None,
        "Of minimal pairs: auto, causal, original, word-l2r or target. For `judge` the default is "
        "auto. With it, other commands take each task's pairs in place of its probes.",
    )

    intervention: Intervention | None = None  # what is done to a model that judges

    # These have one value for a whole study.
    small: bool = False  # it trains by the protocol of probes/small.py
    standardize: bool | None = None
    keep_layers: tuple[int, ...] | None = None  # those that a mix or `concat` reads, if not all

    # These vary within a series of results.
    perturbation: Perturbation | None = None
    seed: int | None = None
    control: str | None = None  # a key of CONTROLS in controls.py

    best: tuple[str, ...] = ()  # the settings that were asked for as `best`. No key has this.

    @property
    def training(self) -> Training:
        return training_of(self.head)

    @property
    def is_network(self) -> bool:
        """Whether it has a head that --protocol applies to."""
        return self.head is not None and self.training.protocol is None

    @cached_property
    def view(self) -> View:
        assert self.perturbation is not None
        return View(self.perturbation, str(self.pooling))


SETTINGS: dict[str, Setting] = {
    each.name: each.metadata["setting"] for each in fields(Condition) if each.metadata
}
