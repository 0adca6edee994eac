"""Standardising by a probe's own train rows: a factor for each layer, or each feature's z-score."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from morphstore import machine
from morphstore.probes.spec import Pool

Floats = NDArray[np.floating[Any]]

# Their median is within a few percent of that of all rows. Reading all would outlast the probe.
_ROWS = 256
# A feature that hardly varies in train could otherwise pass float16's range in another row.
_LARGEST_SCORE = 10


class Standard(NamedTuple):
    """Of each feature of each layer. One that is constant in train has a factor of 0."""

    centre: Floats
    factor: Floats

    def scores(self, values: Floats) -> NDArray[np.float16]:
        with np.errstate(over="ignore"):  # an infinity is clipped like any large score
            scores = (values - self.centre) * self.factor
        return scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE, out=scores).astype(np.float16)


def standardize(
    pool: Pool,
    rows: NDArray[np.intp],
    train: NDArray[np.integer[Any]] | slice,
    out: NDArray[np.float16],
    threads: int | None,
) -> Standard:
    """Write the z-scores of some of the pool's rows to `out`. `train` indexes those rows."""

    def one(layer: int) -> Standard:
        values = layer_values(pool, rows, layer)
        known = values[train]
        spread = known.std(0, dtype=np.float64)
        spread[(known == known[0]).all(0) | (spread < np.finfo(values.dtype).tiny)] = np.inf
        centre = known.mean(0, dtype=np.float64)
        standard = Standard(centre.astype(values.dtype), (1 / spread).astype(values.dtype))
        out[:, layer] = standard.scores(values)
        return standard

    with ThreadPoolExecutor(threads or machine.cores()) as workers:
        centres, factors = zip(*workers.map(one, range(out.shape[1])), strict=True)
    return Standard(np.array(centres), np.array(factors))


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


def layer_values(pool: Pool, rows: NDArray[np.intp], layer: int) -> Floats:
    """In float32, or in float64 if float32 could round away a small spread on a large offset."""
    stored = _on_host(pool.values[rows, layer])
    values: Floats = stored.astype(np.promote_types(stored.dtype, np.float32), copy=False)
    if pool.scales is not None:
        values *= _on_host(pool.scales[rows, layer])[:, None]
    return values


def _on_host(values: Any) -> NDArray[Any]:
    return np.asarray(values if isinstance(values, np.ndarray) else values.cpu().numpy())
