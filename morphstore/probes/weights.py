"""A trained probe as named tensors, and its answers in NumPy, which needs no backend."""

from dataclasses import dataclass
from itertools import count, pairwise, takewhile

import numpy as np
from numpy.typing import NDArray

from morphstore.probes.ridge import RIDGE
from morphstore.probes.scaling import Standard
from morphstore.probes.spec import Backend, Outcome, Probe
from morphstore.store.rows import Rows

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Weights:
    """A probe's tensors, in the order in which they apply.

    A probe that standardises has each layer's `scale`, or each feature's `centre` and `factor`.
    `mix` has each layer's share, unless it concatenates. Each linear layer then has
    `linearN.weight` and `linearN.bias`, from N = 1. Ridge is one float64 layer on the rows.
    """

    tensors: dict[str, Floats]
    relu: bool
    bfloat16_input: bool  # whether the first linear layer rounds what it reads

    @property
    def outputs(self) -> int:
        return len(self.tensors[max(name for name in self.tensors if name.endswith(".bias"))])

    def logits(self, rows: Rows) -> NDArray[np.float64]:
        """Sums are in float64, so they differ from a kernel's only by the kernel's own rounding."""
        scales = rows.scales * self.tensors.get("scale", np.float32(1))
        values = rows.values * scales[:, :, None].astype(self.tensors["linear1.weight"].dtype)
        if "centre" in self.tensors:
            standard = Standard(self.tensors["centre"], self.tensors["factor"])
            values = standard.scores(values).astype(np.float32)
        inputs = self._inputs(values)
        x = (_bfloat16(inputs) if self.bfloat16_input else inputs).astype(np.float64)
        for n in takewhile(lambda n: f"linear{n}.weight" in self.tensors, count(1)):
            x = np.maximum(x, 0) if self.relu and n > 1 else x
            x = x @ self.tensors[f"linear{n}.weight"].T + self.tensors[f"linear{n}.bias"]
        return x

    def _inputs(self, rows: Floats) -> Floats:
        if "mix" not in self.tensors:
            return rows.reshape(len(rows), -1)
        # One rounding for each layer, as in the CPU kernel's fused multiply-adds. Another last bit
        # could tip an input to the next bfloat16.
        mixed = np.zeros_like(rows[:, 0])
        for layer, share in enumerate(self.tensors["mix"].astype(np.float64)):
            mixed = (mixed + share * rows[:, layer]).astype(np.float32)
        return mixed


def weights_of(
    probe: Probe, outcome: Outcome, dim: int, backend: Backend, standard: Standard | None = None
) -> Weights:
    """The first matrix is rounded as the backend rounded it to predict."""
    assert outcome.weights is not None
    spec = probe.spec
    if spec.head == RIDGE:
        matrix, bias = np.split(outcome.weights, [-(outputs := probe.classes or 1)])
        linear = {"linear1.weight": matrix.reshape(outputs, -1), "linear1.bias": bias}
        return Weights(linear, relu=False, bfloat16_input=False)
    hidden = [spec.hidden] * (bool(spec.hidden) + spec.deep)
    widths = [spec.inputs(dim), *hidden, probe.classes]
    tensors = {} if spec.concat else {"mix": np.array(outcome.layer_weights)}
    tensors |= {} if probe.layer_scales is None else {"scale": probe.layer_scales}
    if standard:
        tensors |= {name: own[list(spec.layers)] for name, own in standard._asdict().items()}
    rest = outcome.weights[len(spec.layers) :]  # in the order of `Layout` in csrc/probe.h
    for n, (inputs, outputs) in enumerate(pairwise(widths), 1):
        matrix, bias, rest = np.split(rest, [outputs * inputs, outputs * (inputs + 1)])
        tensors |= {f"linear{n}.weight": matrix.reshape(outputs, inputs), f"linear{n}.bias": bias}
    assert not len(rest)

    bfloat16 = backend.build.endswith("_bf16")
    if bfloat16:
        tensors["linear1.weight"] = _bfloat16(tensors["linear1.weight"])
    elif backend.name == "cuda":  # its other operand is the stored float16 row
        tensors["linear1.weight"] = tensors["linear1.weight"].astype(np.float16).astype(np.float32)
    return Weights(tensors, spec.relu, bfloat16)


def _bfloat16(values: Floats) -> Floats:
    """The nearest bfloat16, with ties to even. NumPy has no such type."""
    bits = np.ascontiguousarray(values).view(np.uint32)
    rounded = (bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000
    return rounded.astype(np.uint32).view(np.float32)
