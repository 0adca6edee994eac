"""A faster forward pass for BERT's family, which gives what the plain one does.

Tokens lie end to end with no padding. The last layer runs for the wanted tokens alone, a layer that
nobody asks for never runs, and on a CPU the weights are laid out for its matrix kernels only once.
"""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, NamedTuple

from torch import Tensor

from morphstore.encoders.attention import Sentences
from morphstore.encoders.batches import by_length
from morphstore.encoders.linear import Int8Linear, Linear, joined
from morphstore.encoders.plain import Batch, Edits
from morphstore.transfers import upload


class _Paths(NamedTuple):
    """Where transformers keeps a family's list of layers, and each part within a layer."""

    layers: str
    query: str
    key: str
    value: str
    attended: str
    first_norm: str
    up: str
    down: str
    second_norm: str


_BERT = _Paths(
    layers="encoder.layer",
    query="attention.self.query",
    key="attention.self.key",
    value="attention.self.value",
    attended="attention.output.dense",
    first_norm="attention.output.LayerNorm",
    up="intermediate.dense",
    down="output.dense",
    second_norm="output.LayerNorm",
)
_DISTILBERT = _Paths(
    layers="transformer.layer",
    query="attention.q_lin",
    key="attention.k_lin",
    value="attention.v_lin",
    attended="attention.out_lin",
    first_norm="sa_layer_norm",
    up="ffn.lin1",
    down="ffn.lin2",
    second_norm="output_layer_norm",
)
_FAMILIES = {
    "bert": _BERT,
    "camembert": _BERT,
    "distilbert": _DISTILBERT,
    "roberta": _BERT,
    "xlm-roberta": _BERT,
}


class _Layer:
    def __init__(self, layer: Any, paths: _Paths, onednn_tokens: int | None) -> None:
        def linear(name: str) -> Linear:
            """The network gets it too, and so lets go of the weights that it was made from."""
            layer.set_submodule(name, own := joined([layer.get_submodule(name)], onednn_tokens))
            return own

        self.query = linear(paths.query)
        self.key_value = joined(
            [layer.get_submodule(name) for name in (paths.key, paths.value)], onednn_tokens
        )
        self.attended = linear(paths.attended)
        self.first_norm: Callable[[Tensor], Tensor] = layer.get_submodule(paths.first_norm)
        self.up = copy(linear(paths.up))  # the network applies its own activation
        self.up.then = "gelu"
        self.down = linear(paths.down)
        self.second_norm: Callable[[Tensor], Tensor] = layer.get_submodule(paths.second_norm)

    def finish(self, x: Tensor, context: Tensor) -> Tensor:
        """All that follows attention, which treats each token alone."""
        x = self.first_norm(self.attended(context).add_(x))
        return self.second_norm(self.down(self.up(x)).add_(x))


class PackedPass:
    causal = False
    batches = staticmethod(by_length)

    def __init__(self, network: Any, onednn_tokens: int | None, depth: int) -> None:
        paths = _FAMILIES[network.config.model_type]
        self._embeddings = network.embeddings
        weights = next(network.parameters())
        self._device, self._dtype = weights.device, weights.dtype
        self._heads = network.config.num_attention_heads
        self.edits: Edits = {}
        held = network.get_submodule(paths.layers)[: depth - 1]
        self._layers = [_Layer(layer, paths, onednn_tokens) for layer in held]
        self._int8 = any(isinstance(layer.query, Int8Linear) for layer in self._layers)

    @staticmethod
    def suits(network: Any) -> bool:
        config = network.config
        activation = getattr(config, "hidden_act", None) or getattr(config, "activation", None)
        return config.model_type in _FAMILIES and activation == "gelu"

    def __call__(self, batch: Batch, depth: int) -> Iterator[Tensor]:
        """For each of the first `depth` layers, from the embeddings, the wanted tokens' vectors."""
        sentences = Sentences(batch, self._heads, self._device, self._dtype, self._int8)
        ids = upload(batch.sentences.values, self._device)
        x = sentences.tokens.packed(self._embeddings(input_ids=sentences.tokens.spread(ids)))
        x = self.edits[0](ids, x) if 0 in self.edits else x
        yield x[sentences.wanted]
        for number, layer in enumerate(self._layers[: depth - 1], 2):
            own = x if number < depth else x[sentences.wanted]  # no later layer reads the others
            x = layer.finish(own, sentences.attend(layer.query(own), layer.key_value(x)))
            if edit := self.edits.get(number - 1):
                x = edit(ids if number < depth else ids[sentences.wanted], x)
            yield x[sentences.wanted] if number < depth else x
