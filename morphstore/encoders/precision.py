"""Choosing the precision to encode in."""

import timeit
from functools import partial

import torch

from morphstore import machine
from morphstore.encoders.lanes import threads_limited

# bfloat16 moves activations by about 1%, so it has to be clearly faster to be worth it.
_WORTHWHILE = 1.25


def fastest_precision(device_name: str) -> str:
    """On a CPU this is measured, since having bfloat16 instructions does not make them fast."""
    device = machine.torch_device(device_name)
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.get_device_capability(device)[0] >= 8 else "float16"
    if device.type == "cpu" and _seconds(torch.bfloat16) * _WORTHWHILE < _seconds(torch.float32):
        return "bfloat16"
    return "float32"


def _seconds(dtype: torch.dtype) -> float:
    x, weights = torch.ones(256, 768, dtype=dtype), torch.ones(768, 768, dtype=dtype)
    with threads_limited(1):  # on a busy machine, several would only time their wait for each other
        product = partial(torch.nn.functional.linear, x, weights)
        return min(timeit.repeat(product, number=1, repeat=10))
