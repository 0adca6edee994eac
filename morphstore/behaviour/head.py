"""A model's language-model head, applied to chosen vectors of its last layer and to no others."""

from typing import Any

import torch
from torch import Tensor

from morphstore.behaviour.sites import sites_of
from morphstore.encoders.forward import Encoder
from morphstore.errors import ModelError

# How far log-probabilities may be from those of a whole run, which rounds in its own way.
_TOLERANCE = {torch.float32: 1e-3, torch.float16: 0.1, torch.bfloat16: 0.5}


class Head:
    """The network's own code runs on a few tokens, and gets the vectors in place of its last layer.

    So whatever it does to its logits, such as capping or scaling them, is done here too.
    """

    def __init__(self, encoder: Encoder, sample: Tensor, name: str) -> None:
        """`sample` has the ids of one sentence, as (1, tokens)."""
        self._network, self._inputs = encoder.whole, encoder.layers.inputs
        self._filler = sample[:, :2]
        last = encoder.layers(sample, torch.ones_like(sample))[-1]
        self._dtype = last.dtype
        if last.dtype != torch.float32:
            _widen(self._network.get_output_embeddings())
        expected = self._logits(sample).log_softmax(1)
        self.vocabulary = expected.shape[1]
        sites = sites_of(last, self._network, lambda: self._logits(sample))
        if sites:
            self._site = sites[-1]
            # Backwards, so that a head which looks at a vector's neighbours or place is found out.
            given = self(last[0].flip(0)).flip(0)
        if not sites or not (given - expected).abs().mean() <= _TOLERANCE[last.dtype]:
            raise ModelError(
                f"--model: the head of {name} does not predict from its last layer alone, so it "
                "cannot judge sentences here. Choose another model."
            )

    def __call__(self, vectors: Tensor) -> Tensor:
        """(vectors, vocabulary): log-probabilities, in float32."""
        with self._site.replacing(self._network, lambda _: vectors[None].to(self._dtype)):
            logits = self._logits(self._filler)
        return torch.log_softmax(logits, 1, out=logits)  # they are the largest array of a run

    def _logits(self, ids: Tensor) -> Tensor:
        output = self._network(**self._inputs(ids, torch.ones_like(ids)))
        logits: Tensor = output.logits.flatten(0, 1).float()
        return logits


def _widen(projection: Any) -> None:
    """GPT-2's logits are near -100, where bfloat16 has steps of 0.5. So they get float32."""
    if not isinstance(projection, torch.nn.Linear):
        return
    for name, weights in list(projection.named_parameters()):  # the embeddings keep their own
        setattr(projection, name, torch.nn.Parameter(weights.float(), requires_grad=False))
    projection.register_forward_pre_hook(lambda _, given: given[0].float())
