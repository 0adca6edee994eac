"""A network's layers as one list: the embeddings, and then what each of its blocks gives."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor


class Layers:
    def __init__(self, network: Any, told: Mapping[str, int], corrected: bool = True) -> None:
        """`told` has further inputs, each with one value for every token.

        Unless `corrected`, the layers are just those that transformers lists.
        """
        self.network, self.corrected = network, corrected
        self._told = told
        lists = [m for m in network.modules() if isinstance(m, torch.nn.ModuleList) and len(m)]
        # The largest list of modules is that of the blocks.
        self._blocks = max(lists, key=_size) if lists and corrected else None

    def __call__(self, ids: Tensor, mask: Tensor) -> list[Tensor]:
        seen: dict[str, Any] = {}

        def first(_: Any, given: tuple[Any, ...], result: Any) -> None:
            seen.update(embeddings=given[0] if given else None, first=_state(result))

        with ExitStack() as hooks:
            if blocks := self._blocks:
                hooks.enter_context(blocks[0].register_forward_hook(first))
                hooks.enter_context(
                    blocks[-1].register_forward_hook(
                        lambda *call: seen.update(last=_state(call[2]))
                    )
                )
            told = {name: torch.full_like(ids, value) for name, value in self._told.items()}
            output = self.network(
                input_ids=ids,
                attention_mask=mask,
                output_hidden_states=True,
                return_dict=True,
                **told,
            )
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
        ids = torch.arange(4, device=next(self.network.parameters()).device)[None]
        with torch.enable_grad():
            waiting: list[Any] = [self(ids, torch.ones_like(ids))[0].grad_fn]
        steps = set()
        while waiting:
            if (step := waiting.pop()) is not None and step not in steps:
                steps.add(step)
                waiting += [earlier for earlier, _ in step.next_functions]
        return {step.variable for step in steps if hasattr(step, "variable")}


def _size(module: Any) -> int:
    return sum(weights.numel() for weights in module.parameters())


def _state(result: Any) -> Any:
    return result[0] if isinstance(result, tuple) else result
