"""Linear layers for inference, which can stand in for a network's own."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers.pytorch_utils import Conv1D

# What may follow the product: as torch computes it, and by oneDNN's two names for it.
ACTIVATIONS: dict[str, tuple[Callable[[Tensor], Tensor], str, str]] = {
    "": (lambda x: x, "none", ""),
    "gelu": (functional.gelu, "gelu", "none"),
    "gelu_tanh": (partial(functional.gelu, approximate="tanh"), "gelu", "tanh"),
    "swish": (functional.silu, "swish", ""),
}


class Linear(torch.nn.Module):
    """Its weights are no parameters, so they cannot be trained or moved to another device."""

    then = ""  # one of ACTIVATIONS

    def __init__(self, weight: Tensor, bias: Tensor | None, onednn_tokens: int | None) -> None:
        """With `onednn_tokens`, oneDNN lays out the weights for a batch of about so many."""
        super().__init__()
        self.bias = None if bias is None else bias.detach()
        self._weight = weight.detach()
        if onednn_tokens is not None:
            lay = torch.ops.mkldnn._reorder_linear_weight
            self._weight = lay(self._weight.contiguous(), onednn_tokens)

    @classmethod
    def joined(cls, parts: Sequence[Any], onednn_tokens: int | None) -> "Linear":
        """Several linear modules on one input, side by side."""
        weights, biases = zip(*map(weights_of, parts), strict=True)
        if not parts[1:]:
            return cls(weights[0], biases[0], onednn_tokens)
        return cls(torch.cat(weights), torch.cat(biases), onednn_tokens)

    @property
    def weight(self) -> Tensor:
        """(outputs, inputs), for the few models that read it. It may be a copy."""
        return self._weight.to_dense()

    def forward(self, x: Tensor) -> Tensor:
        activation, kind, variant = ACTIVATIONS[self.then]
        if not self._weight.is_mkldnn:
            return activation(functional.linear(x, self._weight, self.bias))
        linear = torch.ops.mkldnn._linear_pointwise
        result: Tensor = linear(x, self._weight, self.bias, kind, [], variant)
        return result


def weights_of(module: Any) -> tuple[Tensor, Any]:
    """Its matrix as (outputs, inputs), and its bias or None."""
    return module.weight.T if isinstance(module, Conv1D) else module.weight, module.bias


def linear_modules(network: torch.nn.Module) -> list[str]:
    """Their paths. A subclass is left out, since it may compute something else."""
    return [path for path, own in network.named_modules() if type(own) in (torch.nn.Linear, Conv1D)]


def swap(
    network: torch.nn.Module, paths: Sequence[str], new: Callable[[str, Any], torch.nn.Module]
) -> None:
    """`new` takes a path and its module. Each module is dropped before the next is made."""
    for path in paths:
        network.set_submodule(path, new(path, network.get_submodule(path)))


def lay_out(network: torch.nn.Module, tokens: int) -> None:
    """Makes a network on the CPU faster for batches of about so many tokens, and untrainable.

    torch's oneDNN operators are not on every CPU. Without them, the network stays as it is.
    """
    dtype = next(network.parameters()).dtype
    try:
        Linear(torch.ones(8, 8, dtype=dtype), None, tokens)(torch.ones(1, 8, dtype=dtype))
    except (AttributeError, RuntimeError, TypeError):
        return
    swap(network, linear_modules(network), lambda _, own: Linear.joined([own], tokens))
