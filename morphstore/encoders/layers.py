"""A network's layers as one list: the embeddings, and then what each of its blocks gives."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor

from morphstore import machine
from morphstore.encoders import blocks


class Layers:
    def __init__(
        self, network: Any, told: Mapping[str, int], count: int, depth: int, corrected: bool
    ) -> None:
        """It has `count` layers, and only the first `depth` will be read.

        `told` has further inputs, each with one value for every token.
        Unless `corrected`, the layers are just those that transformers lists.
        """
        self.network, self.corrected = network, corrected
        self._told, self._count, self.depth = told, count, depth
        self._stacks = blocks.stacks_of(network)
        self._blocks = self._stacks[0] if self._stacks and corrected else None
        self._stops = {count: True}

    def __call__(self, ids: Tensor, mask: Tensor, depth: int | None = None) -> list[Tensor]:
        """The first `depth` layers. Without it, or if that is all, as many as it gives."""
        depth = depth or self.depth
        states = self._run(ids, mask, depth if self.stops_at(depth) else self.depth)
        return states[:depth] if depth < self._count else states

    def stops_at(self, depth: int) -> bool:
        """Whether the first `depth` layers can do without the blocks above them."""
        if depth not in self._stops:
            ids = self.sample()
            try:
                states = self._run(ids, torch.ones_like(ids), depth)
                shape = *ids.shape, states[0].shape[-1]
                sound = (s.shape == shape and s.isfinite().all() for s in states[:depth])
                self._stops[depth] = len(states) == self._count and all(sound)
            except Exception as error:  # a model's own code may trip on NaN in any way
                if machine.is_out_of_memory(error):
                    raise
                self._stops[depth] = False
        return self._stops[depth]

    def sample(self) -> Tensor:
        return torch.arange(4, device=next(self.network.parameters()).device)[None]

    def inputs(self, ids: Tensor, mask: Tensor) -> dict[str, Any]:
        """The keywords to call the network with, with or without its head."""
        told = {name: torch.full_like(ids, value) for name, value in self._told.items()}
        return {"input_ids": ids, "attention_mask": mask, "return_dict": True, **told}

    def _run(self, ids: Tensor, mask: Tensor, depth: int) -> list[Tensor]:
        seen: dict[str, Any] = {}

        def first(_: Any, given: tuple[Any, ...], result: Any) -> None:
            seen.update(embeddings=given[0] if given else None, first=_state(result))

        with ExitStack() as hooks:
            if depth < self._count:
                hooks.enter_context(blocks.stopping(self._stacks, depth))
            if own := self._blocks:
                hooks.enter_context(own[0].register_forward_hook(first))
                hooks.enter_context(
                    own[-1].register_forward_hook(lambda *call: seen.update(last=_state(call[2])))
                )
            output = self.network(**self.inputs(ids, mask), output_hidden_states=True)
        states = list(output.hidden_states)
        if not all(isinstance(state, Tensor) for state in states):
            return states
        # Recurrent models leave out the embeddings, and give the last block raw and normed.
        if states[0] is seen.get("first") and states[0] is not seen["embeddings"]:
            states = [seen["embeddings"], *states[:-2], states[-1]]
        # OPT-350m projects its last state to the width of its output embeddings.
        if states[-1].shape != states[0].shape and "last" in seen:
            states[-1] = seen["last"]
        return states

    def embedding_weights(self) -> set[Tensor]:
        """All that layer 0 is computed from, of the weights that can be trained."""
        ids = self.sample()
        with torch.enable_grad():
            waiting: list[Any] = [self._run(ids, torch.ones_like(ids), self.depth)[0].grad_fn]
        steps = set()
        while waiting:
            if (step := waiting.pop()) is not None and step not in steps:
                steps.add(step)
                waiting += [earlier for earlier, _ in step.next_functions]
        return {step.variable for step in steps if hasattr(step, "variable")}


def _state(result: Any) -> Any:
    return result[0] if isinstance(result, tuple) else result
