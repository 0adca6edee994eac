"""Calling either forward pass, and checking on a sample what a model's configuration promises."""

import numpy as np
import torch
from torch import Tensor

from morphstore import machine
from morphstore.encoders.identity import Model
from morphstore.encoders.lanes import threads_limited
from morphstore.encoders.packed import PackedPass
from morphstore.encoders.plain import Batch, PlainPass
from morphstore.encoders.requests import Ragged
from morphstore.errors import ModelError

# How far two passes may be apart, relative to each layer's size. Each rounds on its own, which
# moves mBERT's last layer by a quarter of this or less.
_TOLERANCE = {"float32": 1e-4, "float16": 0.01, "bfloat16": 0.06}


def hidden_states(
    model: Model, forward: PlainPass | PackedPass, batch: Batch, depth: int
) -> Tensor:
    """(wanted tokens, depth, dim), in float32."""
    if isinstance(forward, PackedPass):
        return torch.stack(list(forward(batch, depth)), dim=1).float()
    states, record = list(forward(batch)), model.encoder
    if [state.shape[-1] for state in states] != [record.dim] * record.layers:
        raise ModelError(
            f"--model: the layers of {model.source.name} do not each give one vector of "
            f"{record.dim} values per token. Choose a model whose layers can be mixed."
        )
    return torch.stack(states[:depth], dim=1).float()


def check_causal(model: Model, plain: PlainPass, sample: Batch) -> None:
    """A causal model's row keys leave out what follows the target, which must change nothing."""
    ids = sample.sentences.line(0)
    first_half = np.arange(len(ids) // 2)
    whole, cut = (
        hidden_states(model, plain, Batch(Ragged.of([sentence]), first_half), model.encoder.layers)
        for sentence in (ids.tolist(), ids[first_half].tolist())
    )
    if (_layer_sizes(whole - cut) > _allowance(model, whole)).any():
        raise ModelError(
            f"--model: {model.source.name} is listed as a causal model, but its tokens "
            "see those after them. Wrap it as your own encoder."
        )


def checked_packed_pass(
    model: Model, plain: PlainPass, sample: Batch, onednn_tokens: int | None
) -> PackedPass | None:
    """None unless it runs and gives what the plain pass does.

    torch's oneDNN operators are not on every CPU, so the second try is without them.
    """
    layers = model.encoder.layers
    expected = hidden_states(model, plain, sample, layers)
    for tokens in (onednn_tokens, None) if onednn_tokens else (None,):
        try:
            packed = PackedPass(plain.network, tokens)
            states = [hidden_states(model, packed, sample, layers)]
            with threads_limited(1):  # as in a lane, whose attention may be another
                states.append(hidden_states(model, packed, sample, layers))
        except (AttributeError, RuntimeError, TypeError) as error:
            if machine.is_out_of_memory(error):
                raise
        else:
            allowance = _allowance(model, expected)
            if all((_layer_sizes(own - expected) <= allowance).all() for own in states):
                return packed
    return None


def _allowance(model: Model, states: Tensor) -> Tensor:
    """For each layer, how far rounding alone can move these states."""
    return _TOLERANCE[model.encoder.identity["precision"]] * _layer_sizes(states)


def _layer_sizes(states: Tensor) -> Tensor:
    sizes: Tensor = states.norm(dim=(0, 2))
    return sizes
