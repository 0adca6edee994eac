"""Linear layers for inference, which can stand in for a network's own."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module, functional
from transformers.pytorch_utils import Conv1D

from morphstore import _core

_SLOPE = math.sqrt(8 / math.pi)


def _gelu_tanh(x: Tensor) -> Tensor:
    """On a CPU, torch's sigmoid is much faster than its tanh. 16 bits would round at each step."""
    if x.device.type != "cpu" or x.dtype != torch.float32:
        return functional.gelu(x, approximate="tanh")
    inner = torch.addcmul(x.new_full((), _SLOPE), x, x, value=0.044715 * _SLOPE)
    return inner.mul_(x).sigmoid_().mul_(x)


# What may follow the product: as torch computes it, and by oneDNN's two names for it.
ACTIVATIONS: dict[str, tuple[Callable[[Tensor], Tensor], str, str]] = {
    "": (lambda x: x, "none", ""),
    "gelu": (functional.gelu, "gelu", "none"),
    "gelu_tanh": (_gelu_tanh, "gelu", "tanh"),
    "swish": (functional.silu, "swish", ""),
}


class Linear(Module):
    """Its weights are no parameters, so they cannot be trained or moved to another device."""

    then = ""  # one of ACTIVATIONS


class FloatLinear(Linear):
    def __init__(self, weight: Tensor, bias: Tensor | None, onednn_tokens: int | None) -> None:
        """With `onednn_tokens`, oneDNN lays out the weights for a batch of about so many."""
        super().__init__()
        self.bias = None if bias is None else bias.detach()
        self._weight = weight.detach()
        if onednn_tokens is not None:
            lay = torch.ops.mkldnn._reorder_linear_weight
            self._weight = lay(self._weight.contiguous(), onednn_tokens)

    def forward(self, x: Tensor) -> Tensor:
        activation, kind, variant = ACTIVATIONS[self.then]
        if not self._weight.is_mkldnn:
            return activation(functional.linear(x, self._weight, self.bias))
        linear = torch.ops.mkldnn._linear_pointwise
        result: Tensor = linear(x, self._weight, self.bias, kind, [], variant)
        return result


class Int8Linear(Linear):
    """From float32 to float32, on a CPU. csrc/cpu/int8/matrix.h has the method."""

    weight = None  # T5 asks whether it is a tensor

    def __init__(self, parts: Sequence["_core.Int8Layer"]) -> None:
        """Their outputs lie side by side."""
        super().__init__()
        self.parts = parts

    @classmethod
    def of(cls, module: Module) -> "Int8Linear":
        weight, bias = _weights(module)
        bias = None if bias is None else bias.detach().numpy()
        return cls([_core.Int8Layer(weight.detach().numpy(), bias, _core.int8_builds()[0])])

    def forward(self, x: Tensor) -> Tensor:
        lines, threads = x.reshape(-1, x.shape[-1]).numpy(), torch.get_num_threads()
        results = [torch.from_numpy(p.multiply(lines, self.then, threads)) for p in self.parts]
        result = torch.cat(results, 1) if results[1:] else results[0]
        return torch.unflatten(result, 0, x.shape[:-1])


def joined(parts: Sequence[Any], onednn_tokens: int | None) -> Linear:
    """A new module that does what several do to one input, side by side."""
    if isinstance(parts[0], Int8Linear):
        return Int8Linear([own for part in parts for own in part.parts])
    weights, biases = zip(*map(_weights, parts), strict=True)
    if not parts[1:]:
        return FloatLinear(weights[0], biases[0], onednn_tokens)
    return FloatLinear(torch.cat(weights), torch.cat(biases), onednn_tokens)


def activation_of(function: Callable[[Tensor], Tensor]) -> str:
    """Which of ACTIVATIONS it is, or "". They go by many names. The two GELUs are 5e-4 apart."""
    given = function((x := torch.linspace(-8, 8, 161)).clone())
    alike = (name for name, (own, *_) in ACTIVATIONS.items() if own(x).allclose(given, atol=1e-5))
    return next(alike, "")


def linear_modules(network: Module) -> list[str]:
    """Their paths. A subclass is left out, since it may compute something else."""
    return [path for path, own in network.named_modules() if type(own) in (torch.nn.Linear, Conv1D)]


def has_onednn(dtype: torch.dtype) -> bool:
    """torch's oneDNN operators are not on every CPU, nor in every precision."""
    small = torch.ones(8, 8, dtype=dtype)
    try:
        FloatLinear(small, None, len(small))(small)
    except (AttributeError, RuntimeError, TypeError):
        return False
    return True


def gains_from_onednn(dtype: torch.dtype) -> bool:
    """With AVX2 alone, its float32 products take a fifth longer than MKL's, or more."""
    narrow = torch.backends.cpu.get_cpu_capability() == "AVX2"
    has_mkl = torch.backends.mkl.is_available()  # type: ignore[no-untyped-call]
    return not (narrow and has_mkl and dtype == torch.float32) and has_onednn(dtype)


def lay_out(network: Module, onednn_tokens: int | None) -> None:
    """Gives it linear layers for inference, each in place of a module that is dropped at once."""
    for path in linear_modules(network):
        network.set_submodule(path, joined([network.get_submodule(path)], onednn_tokens))


def _weights(module: Any) -> tuple[Any, Any]:
    """Its matrix as (outputs, inputs), and its bias or None."""
    return module.weight.T if isinstance(module, Conv1D) else module.weight, module.bias
