"""Standardising: a factor for each layer, from a probe's own train rows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from morphstore.probes.spec import Pool

# Their median is within a few percent of that of all rows. Reading all would outlast the probe.
_ROWS = 256


def layer_scales(pool: Pool, rows: NDArray[np.int32], layers: Sequence[int]) -> NDArray[np.float32]:
    """For each layer, the factor that brings the median row to a root mean square of 1.

    A mean would follow the few rows of a sentence's first token, which in a causal model are
    dozens of times as large as the others.
    """
    sample = rows[:: math.ceil(len(rows) / _ROWS)]
    chosen = np.ix_(sample.astype(np.intp), np.array(layers, np.intp))
    values = _on_host(pool.values[chosen]).astype(np.float32)
    sizes = np.sqrt(np.einsum("rld,rld->rl", values, values) / values.shape[2])
    if pool.scales is not None:
        sizes *= _on_host(pool.scales[chosen])
    typical = np.median(sizes, axis=0)
    return np.asarray(1 / np.where(typical > 1e-20, typical, 1), np.float32)


def _on_host(values: Any) -> NDArray[Any]:
    return np.asarray(values if isinstance(values, np.ndarray) else values.cpu().numpy())
