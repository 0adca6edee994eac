"""An estimate, and Student's distribution. SciPy is slow to import, so that waits until needed."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

LEVEL = 0.05
# In points. Scores are ratios of small whole numbers, so anything less is rounding error.
ZERO = 1e-9


class Estimate(NamedTuple):
    value: float
    low: float = np.nan
    high: float = np.nan
    p: float = np.nan  # two-sided, against zero


def factor(freedom: ArrayLike) -> Floats:
    """How many standard errors make half of an interval."""
    from scipy.special import stdtrit

    return np.asarray(stdtrit(freedom, 1 - LEVEL / 2))


def p_value(value: ArrayLike, error: ArrayLike, freedom: ArrayLike) -> Floats:
    from scipy.special import stdtr

    return np.asarray(2 * stdtr(freedom, -np.abs(value) / np.maximum(error, ZERO)))


def around(value: float, error: float, freedom: float) -> Estimate:
    """Observations that are all equal do not show how far others could differ."""
    if not error > ZERO:
        return Estimate(value)
    margin = float(factor(freedom)) * error
    return Estimate(value, value - margin, value + margin, float(p_value(value, error, freedom)))


def over_seeds(values: ArrayLike) -> Estimate:
    """The mean of a measure that no test sentence enters."""
    each = np.asarray(values, float)
    if len(each) < 2:
        return Estimate(each[0] if len(each) else np.nan)
    return around(each.mean(), each.std(ddof=1) / np.sqrt(len(each)), len(each) - 1)
