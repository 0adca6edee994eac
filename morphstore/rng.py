"""The counter-based generator that every backend shares: the twin of csrc/random.h.

Its draws are fixed for good, which NumPy's are not, so it also orders words and train subsets.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray

Bits = NDArray[np.uint32]


class Stream(IntEnum):
    WEIGHTS = 0
    ORDER = 1
    INPUT_DROPOUT = 2
    HIDDEN_DROPOUT = 3
    MIDDLE_DROPOUT = 4  # this and those after it have no native twin
    RANDOM_MODEL = 5
    CONTROL = 6


def draw(key: ArrayLike, counter: ArrayLike) -> Bits:
    """32 random bits for each key and counter, which broadcast. A draw is itself a key."""
    with np.errstate(over="ignore"):
        x = (np.asarray(counter, np.uint32) + 1) * np.uint32(0x9E3779B9)
        x = x + np.asarray(key, np.uint32)
        x = (x ^ (x >> 16)) * np.uint32(0x7FEB352D)
        x = (x ^ (x >> 15)) * np.uint32(0x846CA68B)
        return np.asarray(x ^ (x >> 16), np.uint32)


def stream_key(seed: int, stream: Stream) -> Bits:
    return draw(draw(0, seed), stream)


def signed_unit(bits: Bits) -> NDArray[np.float32]:
    """Uniform in [-1, 1)."""
    return (bits >> 8).astype(np.float32) * np.float32(2**-23) - np.float32(1)


def permutation(key: ArrayLike, size: int) -> NDArray[np.int64]:
    """A Feistel network over the next power of four, applied until each value falls in range."""
    half = max(1, ((size - 1).bit_length() + 1) // 2)
    mask = (1 << half) - 1
    image: NDArray[np.integer] = np.arange(1 << 2 * half, dtype=np.uint32)
    for round_key in draw(key, np.arange(6)):
        low = image & mask
        image = (low << half) | (((image >> half) ^ draw(round_key, low)) & mask)
    order, pending = image[:size].copy(), np.arange(size)
    while len(pending := pending[order[pending] >= size]):
        order[pending] = image[order[pending]]
    return order.astype(np.int64)


def kept(key: ArrayLike, rows: int, width: int, rate: float) -> NDArray[np.bool_]:
    """One step's dropout mask, from 16 bits per value."""
    bits = draw(draw(key, np.arange(rows))[:, None], np.arange((width + 1) // 2))
    return bits.view(np.uint16)[:, :width] >= int(np.float32(rate) * 65536)
