"""Random weights for a model, as before pretraining.

They come from morphstore's own generator. Those of torch and transformers may change between
versions, and one fingerprint would then stand for two models.
"""

import re
from typing import Any

import numpy as np
import torch

from morphstore import hashing, rng

_CHUNK = 1 << 20  # draws at a time: an embedding table has hundreds of millions
_BERT_DEVIATION = 0.02
# BERT's `embeddings`, XLM's `layer_norm_emb`, Llama's `embed_tokens`, GPT-2's `wte`, T5's `shared`.
_EMBEDDINGS = re.compile(r"(decoder\.)?\w*emb|(wte|wpe|shared)\.")


def randomise(network: Any, seed: int, embeddings: bool) -> None:
    """Matrices become normal, biases 0 and gains 1. Fixed tables, such as sinusoids, stay."""
    config = network.config
    deviation = getattr(config, "initializer_range", getattr(config, "init_std", _BERT_DEVIATION))
    for name, weights in network.named_parameters():
        if not weights.requires_grad or (not embeddings and _EMBEDDINGS.match(name)):
            continue
        if name.endswith("bias"):
            weights.data = torch.zeros_like(weights)
        elif weights.ndim == 1:
            weights.data = torch.ones_like(weights)
        else:
            model_key = rng.stream_key(seed, rng.Stream.RANDOM_MODEL)
            key = rng.draw(model_key, int(hashing.digest(name)[:8], 16))
            weights.data = _normal(key, deviation, weights.numel(), weights.dtype).view_as(weights)


def _normal(key: rng.Bits, deviation: float, count: int, dtype: torch.dtype) -> torch.Tensor:
    values = torch.empty(count, dtype=dtype)
    for start in range(0, count, _CHUNK):
        bits = rng.draw(key, np.arange(start, min(start + _CHUNK, count)))
        uniform = torch.from_numpy((bits + 0.5) / 2**32)
        values[start : start + _CHUNK] = (deviation * torch.special.ndtri(uniform)).float()
    return values
