"""Encoding in int8, with the same rows in any batch, by any forward pass and on any processor.

Rounding to integers magnifies the last bit of a float: one value goes the other way, that moves
others, and two layers later all the rounding errors are new. So the last bit must be certain. The
products and the activations are native code that fixes every bit. Whatever else depends on an order
of sums, or on a library's approximation, is computed in float64 and rounded once.
"""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch.overrides import TorchFunctionMode
from transformers.activations import ACT2CLS

from morphstore import _core
from morphstore.encoders import blocks
from morphstore.encoders.identity import INT8, Model
from morphstore.encoders.layers import Layers
from morphstore.encoders.linear import Int8Linear, activation_of, linear_modules
from morphstore.errors import ModelError

# The functions of torch whose last bit IEEE 754 leaves open.
_INEXACT = {
    *("scaled_dot_product_attention", "softmax", "log_softmax", "logsumexp"),
    *("linear", "matmul", "__matmul__", "mm", "bmm", "addmm", "baddbmm", "einsum"),
    *("conv1d", "conv2d", "addcmul", "addcdiv", "lerp"),
    *("layer_norm", "rms_norm", "group_norm", "normalize", "norm", "linalg_vector_norm"),
    *("sum", "cumsum", "mean", "var", "std"),
    *("pow", "__pow__", "__rpow__", "sqrt", "rsqrt", "exp", "expm1", "log", "log1p", "sin", "cos"),
    *("tanh", "erf", "sigmoid", "log_sigmoid", "softplus", "gelu", "silu", "mish", "elu"),
}
_ACTIVATION_CLASSES = {own[0] if isinstance(own, tuple) else own for own in ACT2CLS.values()}


def is_int8(model: Model) -> bool:
    return model.precision == INT8


def exactly(model: Model) -> AbstractContextManager[object]:
    """Meanwhile, in this thread, torch computes as the model's precision needs."""
    return _RoundedOnce() if is_int8(model) else nullcontext()


def check_device(model: Model, device: torch.device) -> None:
    if is_int8(model) and device.type != "cpu":
        raise ModelError(
            f"--precision: int8 encodes on a CPU only, and the device is {device}. Give --device "
            "cpu, or choose another precision."
        )


def quantise(model: Model, layers: Layers) -> None:
    """Changes the network's blocks in place. The embeddings and any head stay in float32."""
    rounded = left = 0
    for stack in blocks.stacks_of(layers.network):
        for path in linear_modules(stack):
            module: Any = stack.get_submodule(path)
            if size := module.weight.numel():  # or it is hollow
                stack.set_submodule(path, Int8Linear.of(module))
                rounded += size
        for path, module in list(stack.named_modules(remove_duplicate=False)):
            plain = type(module) in _ACTIVATION_CLASSES and not module.state_dict()
            if plain and (name := activation_of(module)):
                stack.set_submodule(path, _Activation(name))
        left += sum(weights.numel() for weights in stack.parameters() if weights.ndim > 1)
    if left >= rounded:
        raise refusal(model, "most of its blocks' weights are not in ordinary linear layers")
    try:
        layers(ids := layers.sample(), torch.ones_like(ids))
    except (AttributeError, TypeError) as error:
        if not re.search("NoneType|Int8Linear", str(error)):
            raise
        raise refusal(model, "its code uses the weights of a linear layer directly") from error


def refusal(model: Model, cause: str) -> ModelError:
    return ModelError(
        f"--precision: {model.source.name} cannot run in int8, as {cause}. Choose another "
        "precision."
    )


class _Activation(Module):
    """Gives the bits that an Int8Linear does, when the activation is made a part of it."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name

    def forward(self, x: Tensor) -> Tensor:
        build = _core.int8_builds()[0]
        return torch.from_numpy(_core.int8_activation(x.numpy(), self._name, build))


class _RoundedOnce(TorchFunctionMode):
    """Two ways to a result in float64 give the same float32, all but once in some ten million."""

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        named = kwargs or {}
        if getattr(function, "__name__", "") not in _INEXACT or "out" in named:
            return function(*args, **named)
        given = [x for x in (*args, *named.values()) if isinstance(x, Tensor)]
        if {x.dtype for x in given if x.is_floating_point()} != {torch.float32}:
            return function(*args, **named)
        result = function(*map(_widened, args), **{k: _widened(v) for k, v in named.items()})
        if named.get("inplace"):
            return args[0].copy_(result)
        return result.float() if result.dtype == torch.float64 else result


def _widened(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.double() if value.dtype == torch.float32 else value
    return torch.float64 if value is torch.float32 else value
