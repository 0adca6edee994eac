"""Self-attention within each sentence of a batch whose tokens lie end to end."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from morphstore import _core, machine
from morphstore.encoders.plain import Batch

# How each precision that the native kernel takes reaches it. NumPy has no bfloat16.
_CARRIERS = {torch.float32: torch.float32, torch.bfloat16: torch.int16}
# It runs on one thread, where it is at least twice as fast as torch.
_NATIVE_THREADS = 2


class Sentences:
    def __init__(self, batch: Batch, heads: int, device: torch.device) -> None:
        self._batch, self._heads = batch, heads
        sizes = batch.sentences.sizes.tolist()
        self._shapes = [(len(list(run)), size) for size, run in groupby(sizes)]
        self.wanted = torch.from_numpy(batch.wanted).to(device)

    def runs(self, tokens: Tensor) -> Iterator[Tensor]:
        """(sentences, length, ...) for each length."""
        parts = torch.split(tokens, [count * size for count, size in self._shapes])
        return (torch.unflatten(p, 0, shape) for p, shape in zip(parts, self._shapes, strict=True))

    def attend(self, queries: Tensor, key_values: Tensor) -> Tensor:
        """A context for each query. There is one for each token, or for each wanted token."""
        few = torch.get_num_threads() <= _NATIVE_THREADS
        if few and queries.device.type == "cpu" and queries.dtype in _CARRIERS:
            return self._natively(queries, key_values)
        if len(queries) == len(key_values):
            return self._in_torch(queries, key_values)
        every = queries.new_zeros(len(key_values), queries.shape[1])
        return self._in_torch(every.index_copy_(0, self.wanted, queries), key_values)[self.wanted]

    def _natively(self, queries: Tensor, key_values: Tensor) -> Tensor:
        asking = sizes = self._batch.sentences.sizes
        if len(queries) < len(key_values):
            asking = np.diff(np.searchsorted(self._batch.wanted, np.cumsum(sizes)), prepend=0)
        own, others = (x.view(_CARRIERS[x.dtype]).numpy() for x in (queries, key_values))
        contexts = _core.attend(own, others, asking, sizes, self._heads, machine.kernel_build())
        return torch.from_numpy(contexts).view(queries.dtype)

    def _in_torch(self, queries: Tensor, key_values: Tensor) -> Tensor:
        """Sentences of one length are a batch of their own, which needs no mask."""
        contexts = []
        for query, key_value in zip(self.runs(queries), self.runs(key_values), strict=True):
            queried, keys, values = (
                torch.unflatten(part, 2, (self._heads, -1)).transpose(1, 2)
                for part in (query, *key_value.chunk(2, 2))
            )
            context = functional.scaled_dot_product_attention(queried, keys, values)
            contexts.append(context.transpose(1, 2).reshape(-1, queries.shape[1]))
        return torch.cat(contexts) if contexts[1:] else contexts[0]
