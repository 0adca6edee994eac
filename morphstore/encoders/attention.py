"""Self-attention within each sentence of a batch whose tokens lie end to end."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from morphstore import _core, machine
from morphstore.encoders.plain import Batch
from morphstore.store.rows import Indices
from morphstore.transfers import upload

# How each precision that the native kernel takes reaches it. NumPy has no bfloat16.
_CARRIERS = {torch.float32: torch.float32, torch.bfloat16: torch.int16}
# It runs on one thread, where it is at least twice as fast as torch.
NATIVE_THREADS = 2


class Grid:
    """Sequences that lie end to end, as lines of one length. Each is padded with its last item."""

    def __init__(self, sizes: Indices, device: torch.device) -> None:
        self.sizes, self._device = sizes, device
        self.real = np.arange(sizes.max()) < sizes[:, None]
        self.full = bool(self.real.all())

    def spread(self, items: Tensor) -> Tensor:
        """(lines, length, ...)"""
        padded = items if self.full else items.index_select(0, self._sources)
        return torch.unflatten(padded, 0, self.real.shape)

    def packed(self, lines: Tensor) -> Tensor:
        cells = lines.flatten(0, 1)
        return cells if self.full else cells.index_select(0, self._cells)

    @cached_property
    def _sources(self) -> Tensor:
        return upload((np.cumsum(self.real) - 1).clip(0), self._device)

    @cached_property
    def _cells(self) -> Tensor:
        return upload(np.flatnonzero(self.real), self._device)


class Sentences:
    def __init__(
        self, batch: Batch, heads: int, device: torch.device, dtype: torch.dtype, wide: bool = False
    ) -> None:
        """If `wide`, the native kernel computes in float64, as torch does for int8."""
        self._kernel = _core.attend_in_float64 if wide else _core.attend
        self._heads, self._device, self._dtype = heads, device, dtype
        sizes = batch.sentences.sizes
        self.tokens = Grid(sizes, device)
        asking = np.diff(np.searchsorted(batch.wanted, np.cumsum(sizes)), prepend=0)
        self._asking = Grid(asking, device)
        self.wanted = upload(batch.wanted, device)

    def attend(self, queries: Tensor, key_values: Tensor) -> Tensor:
        """A context for each query. There is one for each token, or for each wanted token."""
        asking = self.tokens if len(queries) == len(key_values) else self._asking
        few = torch.get_num_threads() <= NATIVE_THREADS
        if few and queries.device.type == "cpu" and queries.dtype in _CARRIERS:
            return self._natively(queries, key_values, asking.sizes)
        return self._in_torch(queries, key_values, asking)

    def _natively(self, queries: Tensor, key_values: Tensor, asking: Indices) -> Tensor:
        own, others = (x.view(_CARRIERS[x.dtype]).numpy() for x in (queries, key_values))
        sizes = self.tokens.sizes
        contexts = self._kernel(own, others, asking, sizes, self._heads, machine.kernel_build())
        return torch.from_numpy(contexts).view(queries.dtype)

    def _in_torch(self, queries: Tensor, key_values: Tensor, asking: Grid) -> Tensor:
        """One call, which alone sees padding. A batch's lengths are alike, so there is little."""
        queried, keys, values = (
            torch.unflatten(part, 2, (self._heads, -1)).transpose(1, 2)
            for part in (asking.spread(queries), *self.tokens.spread(key_values).chunk(2, 2))
        )
        contexts = functional.scaled_dot_product_attention(queried, keys, values, self._bias)
        return asking.packed(contexts.transpose(1, 2).flatten(2))

    @cached_property
    def _bias(self) -> Tensor | None:
        """What hides the padded keys, when it is added to the scores."""
        if self.tokens.full:
            return None
        bias = np.where(self.tokens.real, np.float32(0), np.float32(-np.inf))
        return upload(bias, self._device).to(self._dtype)[:, None, None]
