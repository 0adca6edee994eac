"""Where a layer's vectors pass between a network's modules, and can be replaced.

Architectures name and nest their parts in many ways, so the place is found by watching one run.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers.utils.generic import ModelOutput

Replace = Callable[[Tensor], Tensor]


class Site(NamedTuple):
    """The first input or output of a module."""

    module: Any
    is_input: bool
    call: int  # which of its calls in one run, since ALBERT's layers are all one module

    @contextmanager
    def replacing(self, network: Any, replace: Replace) -> Iterator[None]:
        """In every run of the network."""
        calls = count()

        def restart(*_: Any) -> None:
            nonlocal calls
            calls = count()

        def hook(*call: Any) -> Any:
            passed = call[-1]
            if next(calls) != self.call:
                return None
            return _with_first(passed, replace(_first(passed)))

        # It goes before transformers' own hooks, which record each layer.
        with network.register_forward_pre_hook(restart), _hook(self.module, self.is_input, hook):
            yield


def sites_of(vectors: Tensor, network: Any, run: Callable[[], object]) -> list[Site]:
    """All that have just these vectors during `run`, in the order of time."""
    sites: list[Site] = []
    calls: Counter[tuple[Any, bool]] = Counter()

    def watch(is_input: bool, module: Any, *call: Any) -> None:
        passed = _first(call[-1])
        if isinstance(passed, Tensor) and torch.equal(passed, vectors):
            sites.append(Site(module, is_input, calls[module, is_input]))
        calls[module, is_input] += 1

    with ExitStack() as hooks:
        for module in network.modules():
            for is_input in (True, False):
                hooks.enter_context(_hook(module, is_input, partial(watch, is_input)))
        run()
    return sites


def _hook(module: Any, is_input: bool, hook: Callable[..., Any]) -> Any:
    register = module.register_forward_pre_hook if is_input else module.register_forward_hook
    return register(hook, prepend=True)


def _first(passed: Any) -> Any:
    return passed[0] if isinstance(passed, tuple | list | ModelOutput) and len(passed) else passed


def _with_first(passed: Any, first: Tensor) -> Any:
    if isinstance(passed, ModelOutput):
        passed[next(iter(passed))] = first
        return passed
    return first if isinstance(passed, Tensor) else (first, *passed[1:])
