"""What is done to a model while it judges: a task's feature erased from a layer, or the control."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from morphstore.behaviour import erasers
from morphstore.encoders.identity import Model
from morphstore.tasks.task import Task

INTACT, ERASE, CONTROL = "none", "erase", "control"


@dataclass(frozen=True)
class Intervention:
    """With the model, it holds all that decides the eraser, so a key needs no rows."""

    kind: str  # ERASE or CONTROL
    task: str  # the digest of the task whose train rows it is fitted to
    layer: int
    pooling: str
    strength: float
    name: str = field(default="", compare=False)  # of that task. No key has it.

    @property
    def fit(self) -> "Intervention":
        """The same for an eraser and its control, at any strength."""
        return replace(self, kind=ERASE, strength=1.0)

    @property
    def cells(self) -> dict[str, Any]:
        """Its part of a result's key, and its columns in the ledger."""
        return {
            "intervention": self.kind,
            "erased": self.task,
            "layers": [self.layer],
            "pooling": self.pooling,
            "strength": self.strength,
            "eraser": erasers.VERSION,
        }


def intervention_of(cells: Mapping[str, Any]) -> Intervention | None:
    if "intervention" not in cells:
        return None
    kind, task, layers = cells["intervention"], cells["erased"], cells["layers"]
    return Intervention(kind, task, layers[0], cells["pooling"], cells["strength"])


@dataclass(frozen=True, eq=False, repr=False)
class TaskEraser(erasers.Eraser):
    """One that knows what it was fitted to."""

    control: erasers.Eraser
    task: Task
    origin: Model
    layer: int
    pooling: str

    def __repr__(self) -> str:
        where = f"layer {self.layer} of {self.origin.source.name}"
        return f"<eraser of {self.task.name} in {where}, rank {self.rank}>"
