"""Calling either forward pass, and checking on a sample what a model's configuration promises."""

import numpy as np
import torch
from torch import Tensor

from morphstore import machine
from morphstore.encoders.identity import Model
from morphstore.encoders.lanes import threads_limited
from morphstore.encoders.names import PRETRAINED
from morphstore.encoders.packed import PackedPass
from morphstore.encoders.plain import Batch, PlainPass, ShapeError
from morphstore.errors import ModelError
from morphstore.progress import log
from morphstore.store.rows import Indices
from morphstore.views.sentences import Ragged

# How far two passes may be apart, relative to each layer's size. Each rounds on its own, which
# moves mBERT's last layer by a quarter of this or less.
_TOLERANCE = {"float32": 1e-4, "float16": 0.01, "bfloat16": 0.06}


def hidden_states(
    model: Model, forward: PlainPass | PackedPass, batch: Batch, depth: int
) -> Tensor:
    """(wanted tokens, depth, dim), in float32."""
    if isinstance(forward, PackedPass):
        return torch.stack(list(forward(batch, depth)), dim=1).float()
    record = model.encoder
    try:
        states = list(forward(batch, depth))
    except ShapeError:
        states = []
    widths = {state.shape[-1] for state in states}
    if widths == {record.dim} and len(states) == depth:
        return torch.stack(states, dim=1).float()
    cause = f"the layers of {model.source.name} do not each give one vector of {record.dim} values"
    if widths == {record.dim}:
        cause = f"{model.source.name} gives {len(states)} vectors, not one for each of its layers,"
    raise ModelError(
        f"--model: {cause} per token. Choose a model whose layers can be mixed, or wrap it as your "
        "own encoder."
    )


def ignores_padding(model: Model, plain: PlainPass, sample: Batch, other: int) -> bool:
    """Whether sentences of different lengths can share a batch.

    Convolutions and Fourier transforms see past the attention mask, so padding with an `other`
    token must change nothing. Some models go by the padded length, so nor must leaving it out.
    """
    layers, sentences = plain.depth, sample.sentences
    every = Batch(sentences, np.arange(len(sentences.values)))
    padded = hidden_states(model, plain, every, layers)
    if not torch.equal(padded, torch.stack(list(plain(every, layers, other)), dim=1).float()):
        return False
    alone = _alone(model, plain, shortest := sentences.line(-1))
    return not _differ(model, alone, padded[-len(shortest) :])


def check_context(model: Model, plain: PlainPass, sample: Batch) -> None:
    """Layer 0 must ignore the other words, and the last layer should not.

    A token's neighbours stay as they are, since MobileBERT embeds three tokens at a time.
    """
    ids = sample.sentences.line(0)
    middle = len(ids) // 2
    others = np.concatenate([ids[: middle + 2], np.full_like(ids[middle + 2 :], ids[middle])])
    others[: middle - 1] = ids[middle]
    own, changed = (_alone(model, plain, each)[middle : middle + 1] for each in (ids, others))
    whole = plain.depth == model.encoder.layers > 1
    if whole and model.kind == PRETRAINED and torch.equal(own, changed):
        log.warning(
            f"No layer of {model.source.name} depends on the other words. Its attention may need "
            "a kernel that is not installed."
        )
    if _differ(model, own[:, :1], changed[:, :1]):
        raise ModelError(
            f"--model: the first layer that {model.source.name} gives depends on the other words, "
            "so it is not the embeddings. Wrap it as your own encoder."
        )


def check_causal(model: Model, plain: PlainPass, sample: Batch) -> None:
    """A causal model's row keys leave out what follows the target, which must change nothing."""
    ids = sample.sentences.line(0)
    half = len(ids) // 2
    if _differ(model, _alone(model, plain, ids)[:half], _alone(model, plain, ids[:half])):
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
    layers = plain.depth
    expected = hidden_states(model, plain, sample, layers)
    for tokens in (onednn_tokens, None) if onednn_tokens else (None,):
        try:
            packed = PackedPass(plain.network, tokens, layers)
            states = [hidden_states(model, packed, sample, layers)]
            with threads_limited(1):  # as in a lane, whose attention may be another
                states.append(hidden_states(model, packed, sample, layers))
        except (AttributeError, RuntimeError, TypeError) as error:
            if machine.is_out_of_memory(error):
                raise
        else:
            if not any(_differ(model, expected, own) for own in states):
                return packed
    return None


def _alone(model: Model, plain: PlainPass, ids: Indices) -> Tensor:
    batch = Batch(Ragged.of([ids.tolist()]), np.arange(len(ids)))
    return hidden_states(model, plain, batch, plain.depth)


def _differ(model: Model, states: Tensor, others: Tensor) -> bool:
    """In any layer, by more than rounding alone can move these states."""
    allowance = _TOLERANCE[model.encoder.identity["precision"]] * states.norm(dim=(0, 2))
    return not ((states - others).norm(dim=(0, 2)) <= allowance).all()
