"""Finding a network's blocks, and doing without those above the layers that are read.

The configuration stays whole, and so does each list of blocks, since a block may go by its own
number or by the network's depth. One that is not needed stays in its place, and is hollow: it has
no weights, and gives NaN. So the model's own code runs to its end, its final norm touches no layer
that is read, and a layer that is finite owes nothing to a hollow block.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module, ModuleList, Parameter
from torch.utils._pytree import tree_map_only

from morphstore.encoders.architecture import blocks_of


def stacks_of(network: Any) -> list[ModuleList]:
    """Its lists of blocks, the largest first. XLM has one for each part of a block."""
    lists = [m for m in network.modules() if isinstance(m, ModuleList) and len(m)]
    full = [each for each in lists if len(each) == blocks_of(network.config).total]
    inner = {part for each in full for block in each for part in block.modules()}
    outer = sorted((each for each in full if each not in inner), key=_size, reverse=True)
    # ALBERT calls one block many times. Of its two lists, which are one size, that is the inner.
    return outer or sorted(lists, key=_size)[-1:]


def spare(network: Any, depth: int) -> list[tuple[ModuleList, int]]:
    """The lists that the first `depth` layers do not need all of, and how many they do need."""
    total, running = blocks_of(network.config)
    if _calls(depth) >= len(running):
        return []
    needed = running[_calls(depth) - 1] + 1
    return [(stack, needed) for stack in stacks_of(network) if len(stack) == total]


def spare_modules(network: Any, depth: int) -> set[Module]:
    """All within the spare blocks, but for what those share with the rest."""
    blocks = {block for stack, needed in spare(network, depth) for block in stack[needed:]}
    used = {module for _, module in network.named_modules(memo=set(blocks))}
    return set(network.modules()) - used


def hollow(module: Module) -> None:
    """Empty tensors take the place of its own, since the network's code may still touch those."""
    for name, values in (*module._parameters.items(), *module._buffers.items()):
        if values is not None:
            empty = torch.empty(0, dtype=values.dtype)
            weights = isinstance(values, Parameter)
            setattr(module, name, Parameter(empty, requires_grad=False) if weights else empty)


@contextmanager
def stopping(stacks: list[ModuleList], depth: int) -> Iterator[None]:
    """Meanwhile, the blocks run only until they have given the first `depth` layers."""
    blocks = {block: stop for stack in stacks for stop in [_Stop(depth)] for block in stack}
    for block, stop in blocks.items():
        block.forward = partial(stop, block.forward)
    try:
        yield
    finally:
        for block in blocks:
            del block.forward


class _Stop:
    """Stands between the network and the blocks of one list."""

    def __init__(self, depth: int) -> None:
        self._left = _calls(depth)
        self._undefined: Any = None

    def __call__(self, forward: Callable[..., Any], *given: Any, **named: Any) -> Any:
        if not self._left:
            return self._undefined
        result = forward(*given, **named)
        self._left -= 1
        if not self._left:
            self._undefined = tree_map_only(Tensor, _undefined, result)
        return result


def _calls(depth: int) -> int:
    """One block always runs, to show what form the others' results must have."""
    return max(1, depth - 1)


def _undefined(like: Tensor) -> Tensor:
    return torch.full_like(like, torch.nan) if like.is_floating_point() else like


def _size(module: Module) -> int:
    return sum(weights.numel() for weights in module.parameters())
