"""The structural probe of Hewitt and Manning (2019), in NumPy.

One linear map makes the squared distance between two words their distance in the tree. A second
makes a word's squared length its depth. Nearly all the work is two matrix products a step.
"""

import threading
import time
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from morphstore import rng
from morphstore.probes.scaling import layer_values
from morphstore.probes.spec import Pool

Floats = NDArray[np.float32]

TREE = "tree"
RANK = 128
_INITIAL = 0.05  # the bound of the uniform initial weights
_BETAS, _EPSILON = (0.9, 0.999), 1e-8
# The learning rate falls tenfold whenever dev loss falls by less than this share. The last such
# epoch ends the training.
_PROGRESS, _STALLS = 1e-4, 4
_DEV_BATCH = 64


class Sentence(NamedTuple):
    rows: NDArray[np.intp]  # of its words, in the inputs
    true: Floats  # (words, words) distances or (words,) depths


class Schedule(NamedTuple):
    lr: float
    batch_size: int  # in sentences
    max_epochs: int
    seed: int


class Fitted(NamedTuple):
    weights: Floats  # (dim, rank), at the epoch with the lowest dev loss
    epochs: int
    best_epoch: int
    seconds: float = 0


def inputs_of(
    pool: Pool, rows: NDArray[np.intp], layers: Sequence[int], factors: Floats, concat: bool
) -> Floats:
    """The rows' layers, each times its factor: end to end, or else their mean."""
    inputs = np.zeros((len(rows), len(layers) if concat else 1, pool.values.shape[2]), np.float32)
    for number, (layer, factor) in enumerate(zip(layers, factors, strict=True)):
        values = layer_values(pool, rows, layer)
        values *= factor if concat else factor / len(layers)
        inputs[:, number if concat else 0] += values
    return inputs.reshape(len(rows), -1)


def distances(points: Floats) -> Floats:
    """Squared, between each two of (..., words, rank) mapped words."""
    products = points @ points.swapaxes(-1, -2)
    squares = np.diagonal(products, axis1=-2, axis2=-1)
    return np.asarray(squares[..., :, None] + squares[..., None, :] - 2 * products)


def depths(points: Floats) -> Floats:
    return np.asarray(np.einsum("...r,...r->...", points, points))


def loss_of(points: Floats, batch: Sequence[Sentence]) -> tuple[float, Floats]:
    """The mean over sentences of their mean absolute error, and its gradient by the points.

    The points are the batch's mapped words, end to end.
    """
    lengths = np.array([len(sentence.rows) for sentence in batch])
    present = np.arange(lengths.max()) < lengths[:, None]
    padded = np.zeros((*present.shape, points.shape[1]), points.dtype)
    padded[present] = points
    pairwise = batch[0].true.ndim == 2
    predicted = distances(padded) if pairwise else depths(padded)
    errors, shares = np.zeros_like(predicted), np.zeros_like(predicted)
    for number, (rows, true) in enumerate(batch):
        own: tuple[int | slice, ...] = (number, *[slice(len(rows))] * true.ndim)
        errors[own] = predicted[own] - true
        shares[own] = 1 / (true.size * len(batch))
    pulls = np.sign(errors) * shares
    if pairwise:
        gradient = 4 * (pulls.sum(axis=-1, keepdims=True) * padded - pulls @ padded)
    else:
        gradient = 2 * pulls[..., None] * padded
    return float((errors * pulls).sum()), gradient[present]


def fit(
    inputs: Floats,
    train: Sequence[Sentence],
    dev: Sequence[Sentence],
    schedule: Schedule,
    stop: threading.Event | None = None,
) -> Fitted:
    """The map for what the sentences hold: distances or depths."""
    start, weights = time.perf_counter(), initial_weights(inputs.shape[1], schedule.seed)
    adam, lr, stalls = _Adam(weights), schedule.lr, 0
    best, lowest = Fitted(weights.copy(), 0, 0), np.inf
    for epoch in count(1):
        for batch in batches(train, schedule, epoch):
            if stop and stop.is_set():
                return best
            words = _words(inputs, batch)
            adam.step(words.T @ loss_of(words @ weights, batch)[1], lr)
        loss = _mean_loss(inputs, dev, weights)
        if not loss < lowest * (1 - _PROGRESS):
            lr, stalls = lr / 10, stalls + 1
        if loss < lowest:
            best, lowest = Fitted(weights.copy(), epoch, epoch), loss
        if stalls == _STALLS or epoch == schedule.max_epochs:
            break
    return best._replace(epochs=epoch, seconds=time.perf_counter() - start)


def initial_weights(dim: int, seed: int) -> Floats:
    rank = min(RANK, dim)
    bits = rng.draw(rng.stream_key(seed, rng.Stream.WEIGHTS), np.arange(dim * rank))
    return rng.signed_unit(bits).reshape(dim, rank) * np.float32(_INITIAL)


def batches(train: Sequence[Sentence], schedule: Schedule, epoch: int) -> list[list[Sentence]]:
    key = rng.draw(rng.stream_key(schedule.seed, rng.Stream.ORDER), epoch)
    return _cut([train[n] for n in rng.permutation(key, len(train))], schedule.batch_size)


def _cut(sentences: list[Sentence], size: int) -> list[list[Sentence]]:
    return [sentences[start : start + size] for start in range(0, len(sentences), size)]


def _words(inputs: Floats, batch: Sequence[Sentence]) -> Floats:
    return inputs.take(np.concatenate([sentence.rows for sentence in batch]), axis=0)


def _mean_loss(inputs: Floats, sentences: Sequence[Sentence], weights: Floats) -> float:
    alike = sorted(sentences, key=lambda sentence: len(sentence.rows))  # so there is less padding
    losses = (
        len(batch) * loss_of(_words(inputs, batch) @ weights, batch)[0]
        for batch in _cut(alike, _DEV_BATCH)
    )
    return sum(losses) / len(sentences)


class _Adam:
    """In place, since fresh arrays would cost as much as the products."""

    def __init__(self, weights: Floats) -> None:
        self._weights, self._steps = weights, 0
        self._first, self._second = np.zeros_like(weights), np.zeros_like(weights)

    def step(self, gradient: Floats, lr: float) -> None:
        """Overwrites the gradient. The moments are sums that lack their factor of 1 - beta."""
        self._steps += 1
        first, second = ((1 - beta) / (1 - beta**self._steps) for beta in _BETAS)
        self._first *= _BETAS[0]
        self._first += gradient
        self._second *= _BETAS[1]
        self._second += np.square(gradient, out=gradient)
        change = np.sqrt(self._second, out=gradient)
        change += _EPSILON / second**0.5
        np.divide(self._first, change, out=change)
        change *= lr * first / second**0.5
        self._weights -= change
