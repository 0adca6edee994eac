"""A faster forward pass for BERT's family, which gives what the plain one does.

Tokens lie end to end with no padding. The last layer runs for the wanted tokens alone, a layer that
nobody asks for never runs, and on a CPU the weights are laid out for its matrix kernels only once.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from morphstore.encoders.plain import Batch

# Where each part of a layer is, in the order of `_Layer.of`'s arguments.
_BERT = (
    "encoder.layer",
    *("attention.self.query", "attention.self.key", "attention.self.value"),
    *("attention.output.dense", "attention.output.LayerNorm"),
    *("intermediate.dense", "output.dense", "output.LayerNorm"),
)
_DISTILBERT = (
    "transformer.layer",
    *(
        "attention.q_lin",
        "attention.k_lin",
        "attention.v_lin",
        "attention.out_lin",
        "sa_layer_norm",
    ),
    *("ffn.lin1", "ffn.lin2", "output_layer_norm"),
)
_FAMILIES = dict.fromkeys(("bert", "camembert", "roberta", "xlm-roberta"), _BERT) | {
    "distilbert": _DISTILBERT
}


class _Linear:
    """Several linear layers on one input, side by side."""

    def __init__(self, *parts: Any, rows: int | None) -> None:
        """With `rows`, oneDNN lays out the weights for a product of about so many."""
        self._bias = torch.cat([part.bias for part in parts])
        self._weight = torch.cat([part.weight for part in parts]) if parts[1:] else parts[0].weight
        self._laid_out = rows is not None
        if self._laid_out:
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, rows)

    def __call__(self, x: Tensor, gelu: bool = False) -> Tensor:
        if self._laid_out:
            then, variant = ("gelu", "none") if gelu else ("none", "")
            linear = torch.ops.mkldnn._linear_pointwise
            result: Tensor = linear(x, self._weight, self._bias, then, [], variant)
            return result
        result = functional.linear(x, self._weight, self._bias)
        return functional.gelu(result) if gelu else result


class _Layer(NamedTuple):
    query: _Linear
    key_value: _Linear
    attended: _Linear
    first_norm: Callable[[Tensor], Tensor]
    up: _Linear
    down: _Linear
    second_norm: Callable[[Tensor], Tensor]

    @classmethod
    def of(cls, parts: Sequence[nn.Module], rows: int | None) -> "_Layer":
        query, key, value, attended, first_norm, up, down, second_norm = parts
        groups = [query], [key, value], [attended], [up], [down]
        linears = [_Linear(*group, rows=rows) for group in groups]
        return cls(
            linears[0], linears[1], linears[2], first_norm, linears[3], linears[4], second_norm
        )

    def finish(self, x: Tensor, context: Tensor) -> Tensor:
        """All that follows attention, which treats each token alone."""
        x = self.first_norm(self.attended(context).add_(x))
        return self.second_norm(self.down(self.up(x, gelu=True)).add_(x))


class PackedPass:
    mixes_lengths = True

    def __init__(self, network: Any, rows: int | None) -> None:
        stack, *names = _FAMILIES[network.config.model_type]
        self._embeddings = network.embeddings
        self._device = next(network.parameters()).device
        self._heads = network.config.num_attention_heads
        self._layers = [
            _Layer.of([layer.get_submodule(name) for name in names], rows)
            for layer in network.get_submodule(stack)
        ]

    @staticmethod
    def suits(network: Any) -> bool:
        config = network.config
        activation = getattr(config, "hidden_act", None) or getattr(config, "activation", None)
        return config.model_type in _FAMILIES and activation == "gelu"

    def __call__(self, batch: Batch, depth: int) -> Iterator[Tensor]:
        """For each of the first `depth` layers, from the embeddings, the wanted tokens' vectors."""
        shapes = [(len(list(run)), size) for size, run in groupby(batch.sentences.sizes.tolist())]
        ids, wanted = (
            torch.from_numpy(a).to(self._device) for a in (batch.sentences.values, batch.wanted)
        )
        x = torch.cat([self._embeddings(input_ids=run).flatten(0, 1) for run in _runs(ids, shapes)])
        yield x[wanted]
        for number, layer in enumerate(self._layers[: depth - 1], 2):
            if number < depth:
                x = layer.finish(x, self._attend(layer.query(x), layer.key_value(x), shapes))
                yield x[wanted]
            else:
                queries = torch.zeros_like(x).index_copy_(0, wanted, layer.query(x[wanted]))
                context = self._attend(queries, layer.key_value(x), shapes)
                yield layer.finish(x[wanted], context[wanted])

    def _attend(self, queries: Tensor, others: Tensor, shapes: list[tuple[int, int]]) -> Tensor:
        """Sentences of one length are a batch of their own, which needs no mask."""
        contexts = []
        for query, key_value in zip(_runs(queries, shapes), _runs(others, shapes), strict=True):
            queried, keys, values = (
                torch.unflatten(part, 2, (self._heads, -1)).transpose(1, 2)
                for part in (query, *key_value.chunk(2, 2))
            )
            context = functional.scaled_dot_product_attention(queried, keys, values)
            contexts.append(context.transpose(1, 2).reshape(-1, queries.shape[1]))
        return torch.cat(contexts) if contexts[1:] else contexts[0]


def _runs(tokens: Tensor, shapes: list[tuple[int, int]]) -> Iterator[Tensor]:
    """(sentences, length, ...) for each length."""
    parts = torch.split(tokens, [count * size for count, size in shapes])
    return (torch.unflatten(part, 0, shape) for part, shape in zip(parts, shapes, strict=True))
