"""Least squares on standardised rows, with the penalty that has the least leave-one-out error.

One eigendecomposition gives the fit and each left-out example's error under every penalty, and for
every set of labels on the same rows. The arithmetic is float64, in NumPy or in torch.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rich.filesize import decimal
from threadpoolctl import threadpool_limits

from morphstore import machine
from morphstore.correlations import unit_of
from morphstore.errors import InputError
from morphstore.probes.host import HostBackend
from morphstore.probes.spec import Finished, Outcome, Pool, Probe

RIDGE = "ridge"
PENALTIES = np.logspace(-2, 6, 17)

Array = Any  # of NumPy or of torch
_BLOCK = 1 << 22  # numbers that are standardised at a time


class _Library(NamedTuple):
    put: Callable[[NDArray[Any]], Array]  # as float64, where it computes
    get: Callable[[Array], NDArray[np.float64]]
    eigh: Callable[[Array], Any]
    hstack: Callable[[list[Array]], Array]


_NUMPY = _Library(partial(np.asarray, dtype=np.float64), np.asarray, np.linalg.eigh, np.hstack)


@dataclass(frozen=True)
class RidgeBackend(HostBackend):
    """Each fit has one thread, since a BLAS's last bits depend on how many it has."""

    @property
    def name(self) -> str:
        return "cpu"

    @property
    def build(self) -> str:
        return "numpy"

    def train(self, pool: Pool, probes: Sequence[Probe], finished: Finished) -> None:
        need, free = max(_memory(pool, probe) for probe in probes), self.free_memory()
        if need > free:
            raise InputError(
                f"--head ridge needs {decimal(need)} of memory for these vectors, and "
                f"{decimal(free)} is free. Read fewer --layers, or give a smaller --train-size."
            )
        workers = ThreadPoolExecutor(max(min(self.workers, free // 2 // need), 1))
        with threadpool_limits(1, "blas"):
            try:
                fits = [workers.submit(_fit, _NUMPY, pool, own) for own in _alike(probes)]
                for fit in as_completed(fits):
                    for index, outcome in fit.result().items():
                        finished(index, outcome)
            finally:
                workers.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class TorchRidgeBackend(RidgeBackend):
    device: str = "auto"

    @property
    def name(self) -> str:
        return "torch"

    @property
    def build(self) -> str:
        return machine.torch_device(self.device).type

    def train(self, pool: Pool, probes: Sequence[Probe], finished: Finished) -> None:
        import torch

        device = machine.torch_device(self.device, self.threads)
        device = torch.device("cpu") if device.type == "mps" else device  # it has no float64
        library = _Library(
            lambda values: torch.tensor(values, device=device).double(),
            lambda values: values.cpu().numpy(),
            torch.linalg.eigh,
            torch.hstack,
        )
        for own in _alike(probes):
            with machine.DeviceMemory("a ridge probe"):
                outcomes = _fit(library, pool, own)
            for index, outcome in outcomes.items():
                finished(index, outcome)


def _alike(probes: Sequence[Probe]) -> list[dict[int, Probe]]:
    """By index, those that differ only in their labels and in what they are scored on."""
    groups: dict[object, dict[int, Probe]] = defaultdict(dict)
    for index, probe in enumerate(probes):
        groups[probe.train.rows.tobytes(), probe.spec.layers, probe.spec.concat][index] = probe
    return list(groups.values())


def _width(pool: Pool, probe: Probe) -> int:
    return probe.spec.inputs(pool.values.shape[2])


def _memory(pool: Pool, probe: Probe) -> int:
    """In bytes. LAPACK needs three matrices beside the one that it decomposes, and its result."""
    count, width = len(probe.train.rows), _width(pool, probe)
    return 8 * (5 * min(count, width) ** 2 + 3 * (count * width if count <= width else _BLOCK))


class _Inputs:
    """The z-scores of a probe's layers: end to end for `concat`, and else their mean."""

    def __init__(self, library: _Library, pool: Pool, probe: Probe) -> None:
        self._library, self._pool, self._spec = library, pool, probe.spec
        self.step = max(_BLOCK // _width(pool, probe), 1024)
        self._standards = [self._standard(probe.train.rows, n) for n in probe.spec.layers]

    def _layer(self, rows: NDArray[np.int32], layer: int) -> Array:
        values = self._library.put(self._pool.values[rows, layer])
        if self._pool.scales is not None:
            values *= self._library.put(self._pool.scales[rows, layer, None])
        return values

    def _standard(self, rows: NDArray[np.int32], layer: int) -> tuple[Array, Array]:
        """Sums are taken from the first row, so a constant feature has exactly no spread."""
        first = self._layer(rows[:1], layer)[0]
        mean, square = 0 * first, 0 * first
        for start in range(0, len(rows), self.step):
            values = self._layer(rows[start : start + self.step], layer)
            values -= first
            mean += values.sum(0) / len(rows)
            values *= values
            square += values.sum(0) / len(rows)
        variance = square - mean * mean
        variance[variance <= 0] = np.inf
        return first + mean, variance**-0.5 / (1 if self._spec.concat else len(self._spec.layers))

    def of(self, rows: NDArray[np.int32]) -> Array:
        each: list[Array] = []
        for layer, (centre, factor) in zip(self._spec.layers, self._standards, strict=True):
            values = self._layer(rows, layer)
            values -= centre
            values *= factor
            if each and not self._spec.concat:
                each[0] += values
            else:
                each.append(values)
        return self._library.hstack(each) if each[1:] else each[0]

    def blocks(self, rows: NDArray[np.int32]) -> Iterator[tuple[slice, Array]]:
        for start in range(0, len(rows), self.step):
            yield (places := slice(start, start + self.step)), self.of(rows[places])

    def on_rows(self, weights: NDArray[np.float64], bias: NDArray[np.float64]) -> NDArray[Any]:
        """The same map of the stored layers end to end: its matrix, and then its bias."""
        centres, factors = (
            np.hstack([self._library.get(own) for own in part])
            for part in zip(*self._standards, strict=True)
        )
        matrix = np.tile(weights.T, len(factors) // len(weights)) * factors
        return np.append(matrix, bias - matrix @ centres)


def _fit(library: _Library, pool: Pool, probes: dict[int, Probe]) -> dict[int, Outcome]:
    began, first = time.perf_counter(), next(iter(probes.values()))
    inputs, rows = _Inputs(library, pool, first), first.train.rows
    targets = [_Target(library, probe) for probe in probes.values()]
    solve = _by_examples if len(rows) <= _width(pool, first) else _by_features
    weights = solve(library, inputs, rows, targets)

    scored: dict[bytes, list[list[NDArray[Any]]]] = {}  # for each block, each target's answers

    def answers(rows: NDArray[np.int32], number: int) -> NDArray[Any]:
        if (key := rows.tobytes()) not in scored:
            scored[key] = [
                [t.answers(block, w) for t, w in zip(targets, weights, strict=True)]
                for _, block in inputs.blocks(rows)
            ]
        return np.concatenate([block[number] for block in scored[key]])

    return {
        index: Outcome.solved(
            answers(probe.dev.rows, n),
            answers(probe.test.rows, n),
            targets[n].penalty,
            (time.perf_counter() - began) / len(probes),
            inputs.on_rows(*targets[n].linear(weights[n])) if probe.details else None,
        )
        for n, (index, probe) in enumerate(probes.items())
    }


class _Target:
    """What one probe is fitted to: one-hot labels or a number, less their mean in train."""

    def __init__(self, library: _Library, probe: Probe) -> None:
        self._library, self._labels, self._classes = library, probe.train.labels, probe.classes
        # A power of two, so it rounds nothing. Squares of numbers in that unit stay in range.
        self._unit = 1 if self._classes else unit_of(self._labels)
        self._labels = self._labels if self._classes else self._labels / self._unit
        self._mean: NDArray[np.float64] = (
            np.bincount(self._labels, minlength=self._classes) / len(self._labels)
            if self._classes
            else self._labels.mean(keepdims=True)
        )
        self._errors = np.zeros(len(PENALTIES))

    def at(self, places: slice = slice(None)) -> Array:
        own = self._labels[places, None]
        values = own == np.arange(self._classes) if self._classes else own
        return self._library.put(values - self._mean)

    def leave_out(self, places: slice, along: Array, steps: Array, remainders: Array) -> None:
        """Add these examples' errors, which are their residuals over 1 less their leverages.

        `along` has their places on the eigenvectors, and `steps` each penalty's weights on those.
        """
        true, (vectors, _, outputs) = self.at(places), steps.shape
        at_once = max(_BLOCK // (len(along) * outputs), 1)
        for start in range(0, len(PENALTIES), at_once):
            some = slice(start, start + at_once)
            errors = (along @ steps[:, some].reshape(vectors, -1)).reshape(len(along), -1, outputs)
            errors -= true[:, None]
            errors /= remainders[:, some, None]
            self._errors[some] += self._library.get((errors * errors).sum(0).sum(1))

    @property
    def penalty(self) -> float:
        """The smallest of those that differ only by rounding, as all do with two examples."""
        return float(PENALTIES[np.argmax(self._errors <= self._errors.min() * (1 + 1e-9))])

    def linear(self, weights: Array) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return self._library.get(weights) * self._unit, self._mean * self._unit

    def answers(self, block: Array, weights: Array) -> NDArray[Any]:
        if self._classes:
            outputs = self._library.get(block @ weights) + self._mean
            return np.asarray(outputs.argmax(1), np.int32)
        # BLAS would give equal rows other last bits by their places, and ranks would part them.
        return (self._library.get((block * weights[:, 0]).sum(1)) + self._mean) * self._unit


def _by_features(
    library: _Library, inputs: _Inputs, rows: NDArray[np.int32], targets: list[_Target]
) -> list[Array]:
    """From the products of each two features. Memory does not grow with the examples."""
    kept = list(inputs.blocks(rows)) if len(rows) <= inputs.step else None
    products: Array = 0
    crossed: list[Array] = [0] * len(targets)
    for places, block in kept or inputs.blocks(rows):
        products += block.T @ block
        crossed = [own + block.T @ t.at(places) for own, t in zip(crossed, targets, strict=True)]
    sizes, vectors = library.eigh(products)
    shrunk = 1 / (sizes.clip(0)[:, None] + library.put(PENALTIES))
    crossed = [vectors.T @ own for own in crossed]
    for places, block in kept or inputs.blocks(rows):
        along = block @ vectors
        remainders = 1 - 1 / len(rows) - (along * along) @ shrunk
        for target, own in zip(targets, crossed, strict=True):
            target.leave_out(places, along, shrunk[:, :, None] * own[:, None], remainders)
    return [
        vectors @ (own / (sizes.clip(0)[:, None] + target.penalty))
        for target, own in zip(targets, crossed, strict=True)
    ]


def _by_examples(
    library: _Library, inputs: _Inputs, rows: NDArray[np.int32], targets: list[_Target]
) -> list[Array]:
    """From the products of each two examples, where they are the fewer."""
    block = inputs.of(rows)
    sizes, vectors = library.eigh(block @ block.T)
    sizes = sizes.clip(0)[:, None]
    fitted = sizes / (sizes + library.put(PENALTIES))
    remainders = 1 - 1 / len(rows) - (vectors * vectors) @ fitted
    weights = []
    for target in targets:
        own = vectors.T @ target.at()
        if len(rows) > 1:  # or there is nothing to leave out
            target.leave_out(slice(None), vectors, fitted[:, :, None] * own[:, None], remainders)
        weights.append(block.T @ (vectors @ (own / (sizes + target.penalty))))
    return weights
