"""What every backend takes and returns: the Python side of csrc/probe.h."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from morphstore.errors import InputError
from morphstore.store.rows import Rows, TensorRows


class Head(NamedTuple):
    hidden: int  # units in each hidden layer
    relu: bool = True
    deep: bool = False  # it has two hidden layers, which only the torch backend trains


HEADS = {
    "mlp50": Head(50),
    "mlp100": Head(100),
    "mlp50x50": Head(50, deep=True),
    "linear50": Head(50, relu=False),
    "linear": Head(0, relu=False),
}

Layers = Literal["mix", "concat"] | int  # what a probe reads: all that there are, or one

# Part of every result's key. Raise it when the same rows and spec would give another result.
PROTOCOL_VERSION = 1


@dataclass(frozen=True)
class ProbeSpec:
    """A probe's settings, with the defaults of docs/method.md."""

    layers: tuple[int, ...]
    concat: bool = False
    head: str = "mlp50"
    dropout: float = 0.2
    lr: float = 0.001
    batch_size: int = 128
    max_epochs: int = 200
    seed: int = 0

    @property
    def hidden(self) -> int:
        return HEADS[self.head].hidden

    @property
    def relu(self) -> bool:
        return HEADS[self.head].relu

    @property
    def deep(self) -> bool:
        return HEADS[self.head].deep

    def inputs(self, dim: int) -> int:
        """How many its first linear layer has, on layers of this width."""
        return dim * len(self.layers) if self.concat else dim


@dataclass(frozen=True)
class Pool:
    """Rows of shape (rows, layers, dim), which many probes index in place."""

    values: Any  # a NumPy array, or a tensor if a GPU's `Buffer` made the pool
    scales: Any = None  # (rows, layers) factors that the values lack
    whole: "Pool | None" = None  # that it is a part of
    start: int = 0  # in the whole

    def part(self, start: int, count: int) -> "Pool":
        rows = slice(start, start + count)
        scales = None if self.scales is None else self.scales[rows]
        return Pool(self.values[rows], scales, self.whole or self, self.start + start)


@dataclass(frozen=True, eq=False)
class Split:
    rows: NDArray[np.int32]
    labels: NDArray[Any]  # int32, or float64 if they are numbers


@dataclass(frozen=True)
class Probe:
    spec: ProbeSpec
    classes: int  # none if it predicts a number, as only ridge can
    train: Split
    dev: Split
    test: Split
    layer_scales: NDArray[np.float32] | None = None  # standardisation, for each of spec.layers
    details: bool = False  # also return weights, moments and logits
    joined_epochs: int = 1  # how many one pass over `train` stands for

    def weight_count(self, dim: int) -> int:
        """In its first and last matrices."""
        inputs, hidden = self.spec.inputs(dim), self.spec.hidden
        return (inputs + self.classes) * hidden if hidden else inputs * self.classes


@dataclass(frozen=True)
class Outcome:
    """A trained probe, at its best epoch. `Layout` in csrc/probe.h orders weights and moments."""

    predictions: NDArray[Any]  # of the labels' type
    test_loss: NDArray[np.float32]
    layer_weights: NDArray[np.float32]
    dev_loss: NDArray[np.float32]  # for each epoch
    dev_correct: NDArray[np.int32]
    best_epoch: int  # counted from 1
    seconds: float
    weights: NDArray[np.float32] | None = None
    moments: NDArray[np.float32] | None = None  # Adam's first, after the last step
    test_logits: NDArray[np.float32] | None = None
    dev_predictions: NDArray[Any] | None = None  # in place of the epochs, from a closed form
    penalty: float | None = None

    @classmethod
    def solved(
        cls, dev: NDArray[Any], test: NDArray[Any], penalty: float, seconds: float, weights: Any
    ) -> "Outcome":
        none: Any = np.zeros(0)
        return cls(test, none, none, none, none, 0, seconds, weights, None, None, dev, penalty)

    @property
    def epochs(self) -> int:
        return len(self.dev_loss)


Finished = Callable[[int, Outcome], None]


class Buffer(Protocol):
    """Room for a pool, in the memory that a backend trains from."""

    def put(self, start: int, rows: Rows | TensorRows) -> None: ...

    def fill(self, start: int, count: int, write: Callable[[Rows], None]) -> None:
        """As `put`, but `write` gets the host's memory that the rows go through."""

    def pool(self) -> Pool:
        """Always the same one, once the rows that were given have arrived."""


class Backend(Hashable, Protocol):
    @property
    def name(self) -> str: ...

    @property
    def build(self) -> str:
        """The instruction set or device. The same bits come only from the same build."""

    @property
    def workers(self) -> int:
        """How many probes it can train at once."""

    def free_memory(self) -> int: ...

    def buffer(self, rows: int, layers: int, dim: int, storage: str = "float16") -> Buffer: ...

    def train(self, pool: Pool, probes: Sequence[Probe], finished: Finished) -> None:
        """Call `finished` with each probe's index and outcome, in any order."""


Train = Callable[[Backend, Pool, Sequence[Probe], Finished], None]


def train_now(backend: Backend, pool: Pool, probes: Sequence[Probe], finished: Finished) -> None:
    backend.train(pool, probes, finished)


def expand_layers(choice: Layers | Literal["each"], held: Sequence[int]) -> list[Layers]:
    """What one value of --layers asks of the layers that there are."""
    if choice == "each":
        return list(held)
    if isinstance(choice, int) and choice not in held:
        every = list(held) == list(range(len(held)))
        some = f"0 to {held[-1]}" if every else f"--keep-layers {','.join(map(str, held))}"
        raise InputError(f"--layers: there is no layer {choice}. Choose from {some}.")
    return [choice]


def layers_read(layers: Layers | None, held: Sequence[int]) -> tuple[int, ...]:
    return (layers,) if isinstance(layers, int) else tuple(held)
