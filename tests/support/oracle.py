"""What a kernel should return, and how near it must come."""

import functools
import hashlib
import pickle
from dataclasses import replace
from unittest import mock

import numpy as np
import torch

from morphstore import rng
from morphstore.probes import reference

FLOAT32 = 2.0**-24  # the largest relative error of one rounding
BFLOAT16 = 2.0**-8


class _RoundedProduct(torch.autograd.Function):
    """x W' with float32 sums, and operands rounded as a kernel's are, in both directions."""

    @staticmethod
    def forward(ctx, x, weight, rounding):
        # The CUDA kernel multiplies the stored float16 values, and mixes the products.
        weight = weight.half().float() if rounding == "cuda" else weight.bfloat16().float()
        ctx.rounding, rounded = rounding, x.bfloat16().float()
        ctx.save_for_backward(rounded, weight)
        return (x if rounding == "cuda" else rounded) @ weight.T

    @staticmethod
    def backward(ctx, gradient):
        x, weight = ctx.saved_tensors
        rounded = gradient.bfloat16().float()
        return (gradient if ctx.rounding == "cuda" else rounded) @ weight, rounded.T @ x, None


def _rounding_network(rounding):
    class Network(reference.Network):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            first = self.first
            first.forward = lambda x: _RoundedProduct.apply(x, first.weight, rounding) + first.bias

    return Network


def in_float16(pool):
    stored = pool.values.dtype == np.int8
    return pool if stored else replace(pool, values=pool.values.astype(np.float16))


def _once(function):
    """A dozen builds ask the same questions. Each gets its own copy of the answer."""
    answers = {}

    def remembering(pool, probe, rounding):
        question = hashlib.sha256(pickle.dumps((pool, probe, rounding))).digest()
        if question not in answers:
            answers[question] = pickle.dumps(function(pool, probe, rounding))
        return pickle.loads(answers[question])

    return functools.update_wrapper(remembering, function)


@_once
def expected(pool, probe, rounding):
    """The torch backend's outcome. Given `rounding`, it rounds where such a kernel does."""
    pool = in_float16(pool) if rounding == "cuda" else pool
    network = _rounding_network(rounding) if rounding else reference.Network
    with mock.patch.object(reference, "Network", network):
        return reference.train_probe(pool, probe, torch.device("cpu"))


@_once
def clear_of_kinks(pool, probe, rounding):
    """Jiggle the train rows until no ReLU's input in the first epoch could be either side of zero.

    A gradient jumps there, so one operand that tips to its other neighbour would change it whole.
    """
    chance = np.random.default_rng(0)
    key = rng.draw(rng.stream_key(probe.spec.seed, rng.Stream.ORDER), 0)
    rows = probe.train.rows[rng.permutation(key, len(probe.train.rows))]
    values, close = pool.values.copy(), []

    def watch(module, inputs, outputs):
        if getattr(module, "out_features", None) == probe.spec.hidden and outputs.requires_grad:
            largest_term = (inputs[0][:, None] * module.weight).abs().amax(2)
            close.extend((outputs.abs() < 4 * BFLOAT16 * largest_term).any(1).tolist())

    with torch.nn.modules.module.register_module_forward_hook(watch):
        while probe.spec.relu:
            close.clear()
            expected.__wrapped__(replace(pool, values=values), probe, rounding)
            if not any(close):
                break
            moved = values[rows[close]] * chance.uniform(0.9, 1.1, values[rows[close]].shape)
            values[rows[close]] = moved.clip(-128, 127) if values.dtype == np.int8 else moved
    return replace(pool, values=values)


def tolerance(rounding):
    """Relative to a tensor's largest element.

    Float32 sums of n terms in two orders differ by about sqrt(n) roundings. A gradient passes
    through four sums of up to 1,024 terms, which gives 4 x 32, and we allow twice that. With
    bfloat16, a last-bit difference now and then tips an operand to its other neighbour. That moves
    one term of a sum by BFLOAT16, and a sum of few terms by nearly as much.
    """
    return BFLOAT16 if rounding else 256 * FLOAT32


def parameters(flat, pool, probe):
    """Flat weights or moments, by the name of each tensor."""
    network = reference.Network(probe.spec, pool.values.shape[2], probe.classes)
    names, sizes = zip(*((name, p.numel()) for name, p in network.named_parameters()), strict=True)
    assert len(flat) == sum(sizes)
    return dict(zip(names, np.split(flat, np.cumsum(sizes)[:-1]), strict=True))


def assert_near(actual, wanted, relative, what):
    """A NaN fails, and a failure shows the worst element."""
    assert actual.shape == wanted.shape, what
    errors = np.nan_to_num(np.abs(actual - wanted), nan=np.inf).ravel()
    worst, limit = errors.argmax(), relative * np.abs(wanted).max()
    assert errors[worst] <= limit, (
        f"{what}[{worst}] is {actual.ravel()[worst]}, not {wanted.ravel()[worst]} +- {limit:.2g}"
    )
