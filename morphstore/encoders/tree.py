"""A faster forward pass for causal models, which runs each distinct prefix of a batch once.

The network's own code runs on one line of tokens, the nodes of a tree, with their own positions.
Only attention has to know of the tree. Outside this pass the network computes what it did before,
in any thread.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers.masking_utils import ALL_MASK_ATTENTION_FUNCTIONS, AttentionMaskInterface
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS, AttentionInterface

from morphstore.encoders import batches, blocks
from morphstore.encoders.architecture import rotations
from morphstore.encoders.linear import Linear, activation_of, lay_out
from morphstore.encoders.plain import Batch, Edits
from morphstore.encoders.prefixes import Tree
from morphstore.transfers import upload

# Their tokens meet in attention alone, and know their places only from the position ids. No short
# sample can show that of another family: Llama 4 also goes by a token's index, from 8,192 on.
_FAMILIES = (
    *("gpt2", "gpt_neox", "llama", "mistral", "qwen2", "qwen3", "smollm3"),
    *("gemma", "gemma2", "gemma3_text", "granite", "olmo", "olmo2", "olmo3", "phi3"),
)
# The others depend on the length of the input.
_FIXED_ROTATIONS = {"default", "linear", "llama3", "yarn"}
# In a block's `mlp`: the activation, and the product that it follows.
_ACTIVATED = ("act", "c_fc"), ("act", "dense_h_to_4h"), ("act_fn", "gate_proj")
# For each of transformers' implementations of attention, the name of one that knows of trees too.
_WITH_TREES = {"sdpa": "morphstore_fused", "eager": "morphstore_stepwise"}


class _DeepEnoughError(Exception):
    """Leaves the network's loop over its blocks."""


class _Run:
    """One batch on its way through the network."""

    def __init__(self, batch: Batch, depth: int, edits: Edits, device: torch.device) -> None:
        self.depth, self._edits = depth, edits
        tree = Tree(batch.sentences)
        groups, wanted = tree.groups(), tree.nodes[batch.wanted]
        self.ids, self.positions, self._wanted, self.distinct = (
            upload(own, device) for own in (tree.ids, tree.positions, wanted, np.unique(wanted))
        )
        self._queries, self._keys, self._reach = (upload(own, device) for own in groups)
        self.states: list[Tensor] = []

    def passing(self, state: Tensor) -> Tensor:
        """Takes each layer in turn, as (1, nodes, dim), and gives what the next block is to get."""
        if edit := self._edits.get(len(self.states)):
            state = edit(self.ids[None], state)
        self.states.append(state[0].index_select(0, self._wanted))
        if len(self.states) == self.depth:
            raise _DeepEnoughError
        return state

    @property
    def in_last_block(self) -> bool:
        return len(self.states) == self.depth - 1

    def mask(self, allows: Callable[..., Tensor], dtype: torch.dtype) -> Tensor:
        """To add to scores. A node sees the ancestors that the model's rule, such as a window,
        allows at their positions."""
        queries, keys = self._queries[:, None, :, None], self._keys[:, None, None]
        seen = (keys <= queries) & (queries <= self._reach[:, None, None])
        first = torch.zeros_like(keys[:1, :, :, :1])  # line and head
        seen &= allows(first, first, self.positions[queries], self.positions[keys])
        return torch.zeros_like(seen, dtype=dtype).masked_fill_(~seen, -torch.inf)

    def grouped(self, queries: Tensor, keys: Tensor, values: Tensor) -> list[Tensor]:
        """Each from (1, heads, nodes, width) to (groups, heads, their nodes, width)."""
        return [_at(queries, self._queries), _at(keys, self._keys), _at(values, self._keys)]


_RUN: ContextVar[_Run | None] = ContextVar("run", default=None)  # of this thread


class TreePass:
    causal = True
    batches = staticmethod(batches.by_prefix)

    def __init__(self, network: Any, onednn_tokens: int | None, depth: int) -> None:
        """It changes the network, whose weights are not held a second time."""
        self._network, self._device = network, next(network.parameters()).device
        self.edits: Edits = {}
        network.config._attn_implementation = _WITH_TREES[network.config._attn_implementation]
        for number, block in enumerate(blocks.stacks_of(network)[0][:depth]):
            block.register_forward_pre_hook(_before_block)
            if number < depth - 1:
                _speed_up(block, onednn_tokens)

    @staticmethod
    def suits(network: Any) -> bool:
        config = network.config
        return (
            config.model_type in _FAMILIES
            and config._attn_implementation in _WITH_TREES
            and {own.get("rope_type", "default") for own in rotations(config)} <= _FIXED_ROTATIONS
        )

    def __call__(self, batch: Batch, depth: int) -> list[Tensor]:
        """For each of the first `depth` layers, from the embeddings, the wanted tokens' vectors."""
        run = _Run(batch, depth, self.edits, self._device)
        before = _RUN.set(run)
        try:
            with suppress(_DeepEnoughError):
                output = self._network(
                    input_ids=run.ids[None],
                    position_ids=run.positions[None],
                    # With none, transformers would take each fall in position for a new sentence.
                    attention_mask=torch.ones_like(run.ids[None]),
                    output_hidden_states=False,
                    output_attentions=False,
                    return_dict=True,
                )
                run.passing(output.last_hidden_state)
        finally:
            _RUN.reset(before)
        return run.states


def _at(heads: Tensor, nodes: Tensor) -> Tensor:
    chosen = heads[0].transpose(0, 1).index_select(0, nodes.flatten())
    return torch.unflatten(chosen, 0, nodes.shape).transpose(1, 2)


def _speed_up(block: Any, onednn_tokens: int | None) -> None:
    mlp = block.mlp
    mlp.register_forward_pre_hook(_before_mlp)
    mlp.register_forward_hook(_after_mlp)
    lay_out(block, onednn_tokens)
    for activation, product in _ACTIVATED:
        if isinstance(linear := getattr(mlp, product, None), Linear):
            linear.then = activation_of(getattr(mlp, activation))
            if linear.then:
                setattr(mlp, activation, torch.nn.Identity())


def _before_block(_: Any, given: tuple[Any, ...]) -> Any:
    return (run.passing(given[0]), *given[1:]) if (run := _RUN.get()) else None


def _before_mlp(_: Any, given: tuple[Tensor]) -> Tensor | None:
    """In the last block, only the wanted nodes go through it."""
    run = _RUN.get()
    return given[0].index_select(1, run.distinct) if run and run.in_last_block else None


def _after_mlp(_: Any, __: Any, result: Tensor) -> Tensor | None:
    if not (run := _RUN.get()) or not run.in_last_block:
        return None
    return result.new_zeros(1, len(run.ids), result.shape[2]).index_copy_(1, run.distinct, result)


def _mask(usual: str, **named: Any) -> Any:
    if run := _RUN.get():
        return run.mask(named["mask_function"], named["dtype"])
    return ALL_MASK_ATTENTION_FUNCTIONS[usual](**named)


def _attention(usual: str, module: Any, *given: Any, **named: Any) -> Any:
    """The model's usual function does the arithmetic, so scaling, capping and grouped keys hold."""
    eager = sys.modules[type(module).__module__].eager_attention_forward
    attend = ALL_ATTENTION_FUNCTIONS.get_interface(usual, eager)
    if not (run := _RUN.get()):
        return attend(module, *given, **named)
    contexts, _ = attend(module, *run.grouped(*given[:3]), *given[3:], **named)
    return contexts.flatten(0, 1)[None, : len(run.ids)], None


for _usual, _name in _WITH_TREES.items():
    AttentionInterface.register(_name, partial(_attention, _usual))
    AttentionMaskInterface.register(_name, partial(_mask, _usual))
