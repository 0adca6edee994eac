"""The forward pass as transformers runs it. It suits any architecture, and defines every row."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from torch import Tensor

from morphstore.encoders.batches import by_length
from morphstore.encoders.layers import Layers
from morphstore.store.rows import Indices
from morphstore.transfers import upload
from morphstore.views.sentences import Ragged

# By layer: from the tokens' ids and its vectors, to the vectors that replace those.
Edits = dict[int, Callable[[Tensor, Tensor], Tensor]]


class Batch(NamedTuple):
    sentences: Ragged  # of ids, end to end, in the order of their pass's `batches`
    wanted: Indices  # ascending places in `sentences.values`, whose vectors are read


class ShapeError(Exception):
    """A network's layers do not each give one vector for each token."""


class PlainPass:
    def __init__(self, layers: Layers, pad: int) -> None:
        self._layers, self.network, self.depth = layers, layers.network, layers.depth
        self._device = next(self.network.parameters()).device
        self._pad = pad
        self.mixes_lengths = False  # until padding is shown to change nothing

    def batches(self, sentences: Ragged, tokens: int) -> Iterator[Indices]:
        return by_length(sentences, tokens, self.mixes_lengths)

    def __call__(self, batch: Batch, depth: int, pad: int | None = None) -> Iterator[Tensor]:
        """For each of the first `depth` layers, the wanted tokens' vectors."""
        sizes = batch.sentences.sizes
        real = np.arange(sizes[0]) < sizes[:, None]
        ids = np.full(real.shape, self._pad if pad is None else pad)
        ids[real] = batch.sentences.values
        states = self._layers(upload(ids, self._device), upload(real, self._device).long(), depth)
        wanted = upload(np.flatnonzero(real)[batch.wanted], self._device)
        trained = any(weights.requires_grad for weights in self.network.parameters())
        for state in states:
            if not isinstance(state, Tensor) or state.shape[:-1] != real.shape:
                raise ShapeError
            yield (state if trained else state.detach()).flatten(0, 1)[wanted]
