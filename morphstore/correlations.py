"""How well predicted numbers follow the true ones. Against a constant, a correlation is 0."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def pearson(x: Floats, y: Floats) -> float:
    return float(np.clip(_standard(x) @ _standard(y) / len(x), -1, 1))


def spearman(x: Floats, y: Floats) -> float:
    return pearson(_Order(x).ranks, _Order(y).ranks)


def explained(values: Floats, predictions: Floats) -> float:
    """R squared. NaN if the values are all alike."""
    values, predictions = (own / unit_of(values) for own in (values, predictions))
    if not np.ptp(values):
        return np.nan
    return float(1 - np.mean((values - predictions) ** 2) / values.var())


def unit_of(numbers: Floats) -> float:
    """A power of two that is about as large as the largest."""
    return float(np.ldexp(0.5, np.frexp(np.abs(numbers).max())[1]))


def pseudo_values(x: Floats, y: Floats) -> Floats:
    """Spearman's correlation plus each pair's influence on it, which has a mean of 0.

    A pair that counted twice would add to the sums, and also raise the ranks of those above it.
    """
    first, second = _Order(x), _Order(y)
    if not (np.ptp(x) and np.ptp(y)):
        return np.zeros(len(x))
    a, b = _standard(first.ranks), _standard(second.ranks)
    r = a @ b / len(x)
    influence = a * b - r * (a * a + b * b) / 2
    influence += first.above(b - r * a) / first.ranks.std()
    influence += second.above(a - r * b) / second.ranks.std()
    return np.asarray(r + influence - influence.mean())


class _Order:
    def __init__(self, numbers: Floats) -> None:
        self._levels = np.unique(numbers, return_inverse=True)[1]
        self.ranks = -self.above(np.ones(len(numbers)))  # but for a constant

    def above(self, weights: Floats) -> Floats:
        """For each number, the weight of those that are greater, and half that of its equals."""
        each = np.bincount(self._levels, weights)
        return np.asarray(each.sum() - each.cumsum() + each / 2)[self._levels]


def _standard(numbers: Floats) -> Floats:
    numbers = numbers / unit_of(numbers)
    return (numbers - numbers.mean()) / numbers.std() if np.ptp(numbers) else 0 * numbers
