"""Within a task: weighted sums of conditions' scores, and their ratios.

Sentences and seeds are crossed, so the variance is that of a two-way analysis of variance.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from morphstore.intervals import student
from morphstore.intervals.conditions import Conditions, SeedNoise, Tally, apart, paired
from morphstore.intervals.student import LEVEL, ZERO, Estimate, Floats

# When fewer sentences than this carry the variation, the test set may lack a kind that matters.
_FEW = 20
_AT_ONCE = 50_000  # probes times sentences, of the scores that are worked out together


def score(tally: Tally) -> Estimate:
    return Estimate(*sums(paired(tally), [[1]])[0, :3])


def scores(tallies: Sequence[Tally]) -> list[Estimate]:
    """Each one's own. A study has thousands, so those of one shape share the arithmetic."""
    alike = defaultdict(list)
    for number, tally in enumerate(tallies):
        alike[tally.hits.shape, tally.seeds, tally.floor, tally.totals.tobytes()].append(number)
    found: dict[int, Estimate] = {}
    for numbers in alike.values():
        step = max(_AT_ONCE // tallies[numbers[0]].hits.size, 1)
        for own in (numbers[start : start + step] for start in range(0, len(numbers), step)):
            ends = sums(apart([tallies[n] for n in own]), np.eye(len(own)))[:, :3].tolist()
            found |= {number: Estimate(*line) for number, line in zip(own, ends, strict=True)}
    return [found[number] for number in range(len(tallies))]


def difference(tally: Tally, against: Tally) -> Estimate:
    return Estimate(*sums(paired(tally, against), [[1, -1]])[0])


def loss(tally: Tally, against: Tally, whole: Tally) -> Estimate:
    """How far the first is below the second, in percent of the third."""
    return Estimate(*ratios(paired(tally, against, whole), [[-1, 1, 0]], [0, 0, 1])[0])


def sums(conditions: Conditions, weights: ArrayLike, margin: ArrayLike = 0) -> Floats:
    """The fields of an `Estimate` for each line of weights.

    The intervals also cover an independent error of this margin, which p leaves out.
    """
    own = _sums(conditions, np.asarray(weights, float))
    below, above = np.hypot(own.margins, margin)
    return np.column_stack([own.value, own.value - below, own.value + above, own.p])


def ratios(
    conditions: Conditions, weights: ArrayLike, whole: ArrayLike, margin: ArrayLike = 0
) -> Floats:
    """As `sums`, in percent of another sum. If that may be zero, there is no interval.

    This is Fieller's interval, with the margins of the two sums in place of their errors.
    """
    parts, base = np.asarray(weights, float), np.asarray(whole, float)
    total = base @ conditions.scores
    if abs(total) < ZERO:
        return np.full((len(parts), 4), np.nan)
    parts, base, total = parts * np.sign(total), base * np.sign(total), abs(total)
    ratio = parts @ conditions.scores / total
    rest = parts - ratio[:, None] * base  # which is zero at the true ratio
    own = _sums(conditions, np.vstack([rest, rest + base, parts, base]))
    (rests, joined, _), spread = own.variance[:-1].reshape(3, -1), own.variance[-1]
    correlation = ((joined - rests - spread) / (2 * np.sqrt(rests * spread) + ZERO)).clip(-1, 1)

    doubt = own.margins[0, -1] if own.margins[0, -1] < total else np.nan
    margins = np.hypot(own.margins[:, : len(parts)], margin)
    # Only what the sentences and seeds show is known to move together.
    lean = np.array([[1], [-1]]) * correlation * own.shown[:, : len(parts)] * own.shown[0, -1]
    room = total**2 - doubt**2
    below, above = (lean + np.sqrt(lean**2 + room * margins**2)) / room
    p = own.p[2 * len(parts) : -1]
    return np.column_stack([100 * ratio, 100 * (ratio - below), 100 * (ratio + above), p])


def is_clear(conditions: Conditions, weights: Floats) -> bool:
    """Whether a sum's interval excludes zero. With one seed, only the sentences can speak."""
    noise = SeedNoise(*np.nan_to_num(conditions.seed_noise(weights[None])))
    known = replace(conditions, seed_noise=lambda _: noise._replace(freedom=noise.freedom.clip(1)))
    return bool(_sums(known, weights[None]).p[0] < LEVEL)


class _Sums(NamedTuple):
    value: Floats
    variance: Floats
    margins: Floats  # (2, sums): below and above
    shown: Floats  # the same, without the allowance for sentences that the test set lacks
    p: Floats


def _sums(conditions: Conditions, weights: Floats) -> _Sums:
    value, pulls = weights @ conditions.scores, weights @ conditions.pulls
    squares, count = pulls * pulls, max(pulls.shape[1], 2)
    spread = squares.sum(axis=1)
    sentences, noise = spread * count / (count - 1), conditions.seed_noise(weights)
    seeds = np.maximum(noise.variance - noise.counted * count / (count - 1), 0)
    variance = sentences + seeds
    doubt = sentences**2 / max(conditions.size - 1, 1) + seeds * noise.variance / noise.freedom
    freedom = np.maximum((variance**2 + ZERO**2) / (doubt + ZERO**2 / count), 1)

    # As in Wilson's interval, the variance grows on the side where the rarer outcomes lie.
    skew = (squares * pulls).sum(axis=1) / (spread + ZERO**2)
    growth, factor = np.maximum([-skew, skew], 0), student.factor(freedom) ** 2
    shown = factor * growth / 2 + np.sqrt((factor * growth / 2) ** 2 + factor * variance)

    # Sentences of a kind that the test set lacks could lie at either end of the range. Their share
    # has Clopper and Pearson's bound. That keeps a perfect score or a tie from being certain.
    signed = np.array([weights.clip(max=0).sum(axis=1), weights.clip(min=0).sum(axis=1)])
    ends = 100 * (signed + conditions.floor * signed[::-1])
    carrying = spread**2 / ((squares * squares).sum(axis=1) + ZERO**2)
    reach = np.abs(ends - value) * (_FEW / np.maximum(carrying, _FEW)) ** 2
    margins = np.maximum(shown, reach * (1 - (LEVEL / 2) ** (1 / conditions.size)))

    gap, side = np.abs(value), ((value < 0).astype(int), np.arange(len(value)))
    plain = student.p_value(gap, np.sqrt(variance + growth[side] * gap), freedom)
    unseen = 2 * np.maximum(1 - gap / (reach[side] + ZERO), 0) ** conditions.size
    p = np.maximum(plain, unseen).clip(max=1)
    margins = np.where(weights.any(axis=1), np.minimum(margins, np.abs(ends - value)), 0)
    return _Sums(value, variance, margins, np.minimum(shown, margins), p)
