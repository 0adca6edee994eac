"""Generated probing problems, awkward shapes among them."""

from dataclasses import dataclass, field

import numpy as np

from morphstore.probes.spec import Pool, Probe, ProbeSpec, Split


@dataclass(frozen=True)
class Shape:
    layers: int = 3
    dim: int = 64
    classes: int = 4
    batch: int = 12
    dtype: str = "float16"
    scaled: bool = False  # with factors for each row and layer, and for each layer
    spec: dict = field(default_factory=dict, hash=False)


SHAPES = {
    "plain": Shape(),
    "mbert": Shape(layers=13, dim=768, classes=18, batch=3),
    "whole-batch": Shape(batch=128, dim=32, layers=2),
    "batch-of-40": Shape(batch=40, dim=70, layers=2, spec={"head": "mlp100"}),
    "1-layer": Shape(layers=1),
    "layer-2-of-3": Shape(spec={"layers": (2,)}),
    "layers-out-of-order": Shape(layers=5, spec={"layers": (4, 0, 3)}),
    "49-layers": Shape(layers=49, dim=40, batch=5, scaled=True),
    "width-4096": Shape(layers=2, dim=4096, batch=2),
    "width-100": Shape(dim=100),
    "width-1": Shape(dim=1),
    "2-classes": Shape(classes=2),
    "200-classes": Shape(classes=200),
    "256-classes-linear": Shape(classes=256, dim=20, spec={"head": "linear"}),
    "1499-classes": Shape(classes=1499, dim=20, batch=5),
    "1499-classes-linear": Shape(classes=1499, dim=8, layers=2, batch=3, spec={"head": "linear"}),
    "257-classes-1-layer": Shape(classes=257, dim=20, layers=1, spec={"head": "linear50"}),
    "mlp100": Shape(spec={"head": "mlp100"}),
    "linear50": Shape(spec={"head": "linear50"}),
    "linear": Shape(classes=3, spec={"head": "linear"}),
    "concat-width-37": Shape(dim=37, scaled=True, spec={"concat": True}),
    "1-layer-batch-of-150": Shape(layers=1, dim=20, batch=150, spec={"head": "mlp100"}),
    "1-layer-int8-linear": Shape(
        dim=330, classes=18, dtype="int8", scaled=True, spec={"layers": (1,), "head": "linear"}
    ),
    "concat-70-classes-linear": Shape(
        dim=67, classes=70, batch=27, spec={"concat": True, "head": "linear"}
    ),
    "float32-scaled": Shape(dim=70, dtype="float32", scaled=True),
    "int8-width-100": Shape(layers=10, dim=100, dtype="int8", scaled=True),
    "no-dropout": Shape(spec={"dropout": 0.0}),
    "batches-of-1": Shape(batch=1),
}


def problem(shape, train, dev=9, test=11, signal=0.5, **settings):
    """A pool and a probe on its shuffled rows. The labels show more clearly in later layers."""
    chance = np.random.default_rng(0)
    count = train + dev + test
    labels = chance.integers(shape.classes, size=count).astype(np.int32)
    centres = chance.normal(size=(shape.classes, 1, shape.dim))
    strength = signal * np.linspace(1, 0, shape.layers, endpoint=False)[::-1, None]
    values = chance.normal(size=(count, shape.layers, shape.dim)) + strength * centres[labels]
    values[:, :, 1::16] *= 1e-5  # subnormal in float16
    defaults = {"layers": tuple(range(shape.layers)), "batch_size": shape.batch, "seed": 7}
    spec = ProbeSpec(**defaults | shape.spec | settings)
    scales = layer_scales = None
    if shape.scaled:
        scales = chance.uniform(0.5, 2, (count, shape.layers)).astype(np.float32)
        layer_scales = chance.uniform(0.5, 2, len(spec.layers)).astype(np.float32)
    if shape.dtype == "int8":  # with both ends of its range
        values, scales = (values * 50).clip(-128, 127), scales / 50
    rows = np.split(chance.permutation(count).astype(np.int32), [train, train + dev])
    splits = [Split(own, labels[own]) for own in rows]
    probe = Probe(spec, shape.classes, *splits, layer_scales, details=True)
    return Pool(values.astype(shape.dtype), scales), probe
