"""Across tasks. Those of one language move together, so the language is the unit.

With one language there is nothing to tell how others would differ. Its tasks are then the units,
and the result speaks of that language alone.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from morphstore import rng
from morphstore.intervals import student
from morphstore.intervals.student import ZERO, Estimate, Floats

FEWEST_PAIRS = 4  # of a correlation
DRAWS = 2000


def mean(estimates: Floats, languages: ArrayLike) -> Estimate:
    """The mean of tasks, from a line with the fields of each one's `Estimate`.

    It is never surer than the tasks' own sentences and seeds allow, however well they agree.
    """
    if len(estimates) < 2:
        return Estimate(*estimates[0]) if len(estimates) else Estimate(np.nan)
    values, (units, alone) = estimates[:, 0], _units(languages)
    sizes, value = np.bincount(units), values.mean()
    left_out = (values.sum() - np.bincount(units, values)) / (len(values) - sizes)
    between = student.around(value, *_jackknife(left_out - value, sizes))

    # The tasks of a lone language may share their sentences, and no other language would show it.
    # The median passes over the huge margins that two seeds give now and then.
    own = np.abs(estimates[:, 1:3] - values[:, None])
    below, above = own.mean(axis=0) if alone else np.median(own, axis=0) / np.sqrt(len(values))
    error = (below if value > 0 else above) / student.factor(np.inf)
    return Estimate(
        value,
        np.fmin(between.low, value - below),
        np.fmax(between.high, value + above),
        float(np.fmax(between.p, student.p_value(value, error, np.inf))),
    )


def correlation(x: ArrayLike, y: ArrayLike, languages: ArrayLike) -> Estimate:
    """Pearson's r, with an interval on Fisher's scale. Undefined for few pairs, or a constant."""
    pairs = np.array([x, y], float)
    if pairs.shape[1] < FEWEST_PAIRS or np.isnan(r := _pearson(pairs)):
        return Estimate(np.nan)
    units, _ = _units(languages)
    sizes = np.bincount(units)
    with np.errstate(divide="ignore", invalid="ignore"):
        z = np.arctanh(r)
        moves = np.arctanh([_pearson(pairs[:, units != unit]) for unit in range(len(sizes))]) - z
    if not np.isfinite(moves).all():
        return Estimate(r)
    _, low, high, p = student.around(z, *_jackknife(moves, sizes))
    return Estimate(r, np.tanh(low), np.tanh(high), p)


def kinship(features: Floats, families: ArrayLike) -> float:
    """One-sided p for related languages being alike. Features are (languages, any), with gaps.

    Related languages tend to have the same gaps, so families cannot be dealt out anew. Each draw
    instead gives each language's departure from the mean a random sign, and the gaps stay.
    """
    has = ~np.isnan(features)
    has &= has.sum(axis=0) > 2  # of two values, each is just the other's opposite
    counts = np.maximum(has.sum(axis=0), 2)
    departures = np.where(has, features - np.where(has, features, 0).sum(axis=0) / counts, 0)
    # Departures from their own mean are opposed by chance, by this much.
    opposed = (departures**2).sum(axis=0) / (counts * (counts - 1))
    likeness = departures @ departures.T + (has * opposed) @ has.T
    names = np.asarray(families, str)
    related = np.triu(names[:, None] == names, 1)
    likeness *= related / np.sqrt(np.maximum(has.astype(int) @ has.T, 1))
    bits = rng.draw(rng.draw(0, np.arange(DRAWS))[:, None], np.arange(len(names)))
    signs = np.where(bits >> 31, 1.0, -1.0)
    as_alike = ((signs @ likeness) * signs).sum(axis=1) >= likeness.sum() - ZERO
    return float((as_alike.sum() + 1) / (DRAWS + 1))


def _pearson(pairs: Floats) -> float:
    """NaN for two pairs, whose correlation is always perfect."""
    if pairs.shape[1] < 3 or np.ptp(pairs, axis=1).min() < ZERO:
        return np.nan
    return float(np.asarray(np.corrcoef(pairs))[0, 1])


def _units(languages: ArrayLike) -> tuple[NDArray[np.intp], bool]:
    """Each task's unit, and whether all have one language."""
    names, units = np.unique(np.asarray(languages, str), return_inverse=True)
    return (units, False) if len(names) > 1 else (np.arange(len(units)), True)


def _jackknife(moves: Floats, sizes: NDArray[np.intp]) -> tuple[float, float]:
    """The standard error and its degrees of freedom, from leaving out each unit in turn.

    With units of one size, a mean gets Student's test of their means. Larger ones leave fewer
    degrees of freedom.
    """
    shares = sizes / sizes.sum()
    freedom = 1 / (shares @ shares) - 1
    return float(np.sqrt(moves**2 @ (1 - shares))), max(float(freedom), 1)
