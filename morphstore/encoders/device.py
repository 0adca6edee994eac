"""Two habits of torch and transformers that leave a GPU idle, switched off while a model runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers.masking_utils import ALL_MASK_ATTENTION_FUNCTIONS, sdpa_mask

# cuDNN's attention builds a plan for each new shape, and nearly every batch has one.
_PLANLESS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@contextmanager
def unhindered(device: torch.device) -> Iterator[None]:
    if device.type != "cuda":
        yield
        return
    usual = ALL_MASK_ATTENTION_FUNCTIONS["sdpa"]
    ALL_MASK_ATTENTION_FUNCTIONS["sdpa"] = _unread_mask
    try:
        with sdpa_kernel(_PLANLESS):
            yield
    finally:
        ALL_MASK_ATTENTION_FUNCTIONS["sdpa"] = usual


def _unread_mask(*arguments: Any, **options: Any) -> Any:
    """transformers would wait for the GPU to learn whether a batch has any padding to mask."""
    options |= {"allow_is_causal_skip": False, "allow_is_bidirectional_skip": False}
    return sdpa_mask(*arguments, **options)
