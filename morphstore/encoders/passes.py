"""Calling a forward pass, and checking on a sample what a model's configuration promises."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from morphstore import machine
from morphstore.encoders import int8
from morphstore.encoders.attention import NATIVE_THREADS
from morphstore.encoders.identity import INT8, Model
from morphstore.encoders.lanes import threads_limited
from morphstore.encoders.names import PRETRAINED
from morphstore.encoders.packed import PackedPass
from morphstore.encoders.plain import Batch, Edits, PlainPass, ShapeError
from morphstore.encoders.tree import TreePass
from morphstore.errors import ModelError
from morphstore.progress import log
from morphstore.store.rows import Indices
from morphstore.views.sentences import Ragged

# How far two passes may be apart, relative to each layer's size. Each rounds on its own, which
# moves mBERT's last layer by a quarter of this or less. In int8 all passes give the same bits.
_TOLERANCE = {"float32": 1e-4, "float16": 0.01, "bfloat16": 0.06, INT8: 0}
_SAMPLE_WINDOW = 3  # tokens


class Pass(Protocol):
    def batches(self, sentences: Ragged, tokens: int, /) -> Iterator[Indices]:
        """Their indices, for batches that each run about so many tokens."""

    def __call__(self, batch: Batch, depth: int, /) -> Iterable[Tensor]:
        """For each of the first `depth` layers, the wanted tokens' vectors."""


class FastPass(Pass, Protocol):
    """Gives what the plain pass does, for some families. Several threads may call it at once."""

    causal: bool  # whether it is for causal models, or for the others
    edits: Edits

    def __init__(self, network: Any, onednn_tokens: int | None, depth: int) -> None:
        """It may change the network for good."""

    @staticmethod
    def suits(network: Any) -> bool: ...


_FAST: tuple[type[FastPass], ...] = PackedPass, TreePass


def hidden_states(model: Model, forward: Pass, batch: Batch, depth: int) -> Tensor:
    """(wanted tokens, depth, dim), in float32."""
    record = model.encoder
    try:
        with int8.exactly(model):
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
    with int8.exactly(model):
        if not torch.equal(padded, torch.stack(list(plain(every, layers, other)), dim=1).float()):
            return False
    alone = _alone(model, plain, shortest := sentences.line(-1))
    return not _differ(model, alone, padded[-len(shortest) :])


def check_int8(model: Model, plain: PlainPass, sample: Batch) -> None:
    """Neither other sentences, nor where a causal model's sentence is cut, may change a bit."""
    ids = sample.sentences.line(0)
    own = ids[: len(ids) // 2] if model.encoder.causal else ids
    batch = Batch(Ragged.of([ids[::-1].tolist(), ids.tolist()]), len(ids) + np.arange(len(own)))
    if _differ(model, _alone(model, plain, own), hidden_states(model, plain, batch, plain.depth)):
        raise int8.refusal(model, "its vectors would depend on the other sentences of their batch")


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


def fast_pass_for(model: Model, network: Any) -> type[FastPass] | None:
    suited = (own for own in _FAST if own.causal == model.encoder.causal and own.suits(network))
    return next(suited, None)


def checked(
    kind: type[FastPass], model: Model, plain: PlainPass, sample: Batch, onednn_tokens: int | None
) -> FastPass | None:
    """None unless it runs and gives what the plain pass does. The network may then be spoilt."""
    depth, threads = plain.depth, torch.get_num_threads()
    with _narrow_window(plain.network.config):
        expected = hidden_states(model, plain, sample, depth)
        try:
            fast = kind(plain.network, onednn_tokens, depth)
            states = [hidden_states(model, fast, sample, depth)]
            if threads > NATIVE_THREADS:
                with threads_limited(1):  # as in a lane, whose attention may be another
                    states.append(hidden_states(model, fast, sample, depth))
        except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            if machine.is_out_of_memory(error):
                raise
            return None
    return None if any(_differ(model, expected, own) for own in states) else fast


@contextmanager
def _narrow_window(config: Any) -> Iterator[None]:
    """A model's own sliding window would hide nothing of so short a sample."""
    if window := getattr(config, "sliding_window", None):
        config.sliding_window = _SAMPLE_WINDOW
    try:
        yield
    finally:
        if window:
            config.sliding_window = window


def _alone(model: Model, plain: PlainPass, ids: Indices) -> Tensor:
    batch = Batch(Ragged.of([ids.tolist()]), np.arange(len(ids)))
    return hidden_states(model, plain, batch, plain.depth)


def _differ(model: Model, states: Tensor, others: Tensor) -> bool:
    """In any layer, by more than rounding alone can move these states."""
    allowance = _TOLERANCE[model.precision] * states.norm(dim=(0, 2))
    return not ((states - others).norm(dim=(0, 2)) <= allowance).all()
