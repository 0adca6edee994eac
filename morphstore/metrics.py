"""Scores of predictions, and intervals of means."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def accuracy(labels: NDArray[np.int32], predictions: NDArray[np.int32]) -> float:
    return float(np.mean(labels == predictions))


def macro_f1(labels: NDArray[np.int32], predictions: NDArray[np.int32]) -> float:
    """The mean F1 of the classes that occur among the labels or the predictions."""
    occurrences = np.bincount(np.concatenate([labels, predictions]))
    hits = np.bincount(labels[labels == predictions], minlength=len(occurrences))
    present = occurrences > 0
    return float(np.mean(2 * hits[present] / occurrences[present]))


def mean_margin(deviation: ArrayLike, count: ArrayLike) -> NDArray[np.float64]:
    """Half the width of a mean's 95% Student interval; NaN for one observation."""
    from scipy.special import stdtrit

    count = np.asarray(count, float)
    return np.asarray(stdtrit(count - 1, 0.975) * np.asarray(deviation, float) / np.sqrt(count))
