"""What a kernel should return, and how near it must come."""

from unittest import mock

import numpy as np
import torch

from morphstore.probes import reference

FLOAT32 = 2.0**-24  # the largest relative error of one rounding
BFLOAT16 = 2.0**-8


class _RoundedProduct(torch.autograd.Function):
    """x W', with every operand rounded to bfloat16 and float32 sums, in both directions."""

    @staticmethod
    def forward(ctx, x, weight):
        x, weight = x.bfloat16().float(), weight.bfloat16().float()
        ctx.save_for_backward(x, weight)
        return x @ weight.T

    @staticmethod
    def backward(ctx, gradient):
        x, weight = ctx.saved_tensors
        gradient = gradient.bfloat16().float()
        return gradient @ weight, gradient.T @ x


class _RoundingNetwork(reference.Network):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.first.forward = lambda x: _RoundedProduct.apply(x, self.first.weight) + self.first.bias


def expected(pool, probe, bfloat16):
    """The torch backend's outcome. With `bfloat16`, it rounds where such a kernel does."""
    network = _RoundingNetwork if bfloat16 else reference.Network
    with mock.patch.object(reference, "Network", network):
        return reference.train_probe(pool, probe, torch.device("cpu"))


def tolerance(bfloat16):
    """Relative to a tensor's largest element.

    Float32 sums of n terms in two orders differ by about sqrt(n) roundings. A gradient passes
    through four sums of up to 1,024 terms, which gives 4 x 32, and we allow twice that. With
    bfloat16, a last-bit difference now and then tips an operand to its other neighbour. That moves
    one term of a sum by BFLOAT16, and a sum of few terms by nearly as much.
    """
    return BFLOAT16 if bfloat16 else 256 * FLOAT32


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
