"""The forward pass as transformers runs it. It suits any architecture, and defines every row."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from morphstore.encoders.requests import Ragged
from morphstore.store.rows import Indices


class Batch(NamedTuple):
    sentences: Ragged  # of ids, end to end, and the longest first
    wanted: Indices  # ascending places in `sentences.values`, whose vectors are read


class PlainPass:
    def __init__(self, network: Any, pad: int, mask: int, sample: Batch) -> None:
        self.network = network
        self._device = next(network.parameters()).device
        self._pad = pad
        # Convolutions and Fourier transforms see past the attention mask. Sentences of different
        # lengths can share a batch only if padding with another token changes nothing.
        padded, masked = (torch.stack(list(self._states(sample, token))) for token in (pad, mask))
        self.mixes_lengths = torch.equal(padded, masked)

    def __call__(self, batch: Batch) -> Iterator[Tensor]:
        """For each layer, the wanted tokens' vectors."""
        return self._states(batch, self._pad)

    def _states(self, batch: Batch, pad: int) -> Iterator[Tensor]:
        sizes = batch.sentences.sizes
        real = np.arange(sizes[0]) < sizes[:, None]
        ids = np.full(real.shape, pad)
        ids[real] = batch.sentences.values
        states = self.network(
            input_ids=torch.from_numpy(ids).to(self._device),
            attention_mask=torch.from_numpy(real).long().to(self._device),
            output_hidden_states=True,
        ).hidden_states
        wanted = torch.from_numpy(np.flatnonzero(real)[batch.wanted]).to(self._device)
        for state in states:
            if state.shape[:-1] != real.shape:
                raise ValueError("its layers do not each give one vector per token")
            yield state.flatten(0, 1)[wanted]
