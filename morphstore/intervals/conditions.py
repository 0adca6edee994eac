"""Conditions that were scored on the same test sentences, and the noise that their seeds add."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from morphstore.intervals.student import ZERO, Floats


@dataclass(frozen=True, eq=False)
class Tally:
    """Some probes' scores in percent. Each is sum(hits) / sum(totals) over the test sentences."""

    hits: NDArray[Any]  # (probes, sentences)
    totals: NDArray[Any]  # the same, or one line for all probes
    seeds: tuple[int, ...]  # of one condition's probes; none if it has no chance in it
    floor: float = 0  # the worst score, as a fraction

    @classmethod
    def of(
        cls, hits: NDArray[Any], totals: NDArray[Any], seeds: Sequence[int] = (), floor: float = 0
    ) -> "Tally":
        return cls(hits, np.atleast_2d(totals), tuple(seeds), floor)

    @cached_property
    def scores(self) -> Floats:
        return np.asarray(100 * self.hits.sum(axis=1) / self._wholes)

    @cached_property
    def size(self) -> float:
        """In sentences of equal weight."""
        weights = self.totals.mean(axis=0)
        return float(max(weights.sum() ** 2 / max(weights @ weights, ZERO), 1))

    def pulls(self) -> Floats:
        """(probes, sentences): how far a score would rise if a sentence counted twice.

        They take eight times the memory of the hits, so they are not kept.
        """
        pulls = self.scores[:, None] / 100 * self.totals
        pulls -= self.hits  # in place, to spare fresh memory
        pulls *= -100 / self._wholes[:, None]
        return np.asarray(pulls)

    @cached_property
    def _wholes(self) -> Floats:
        return np.asarray(np.maximum(self.totals.sum(axis=1), ZERO))


def by_sentence(lines: NDArray[Any], sentences: NDArray[np.int32]) -> NDArray[Any]:
    """From (lines, examples) to the sums over each sentence's examples."""
    if (sentences[1:] > sentences[:-1]).all():
        return lines
    order = np.argsort(sentences, kind="stable")
    starts = np.flatnonzero(np.diff(sentences[order], prepend=-1))
    kind = np.float64 if lines.dtype.kind == "f" else np.int32
    return np.add.reduceat(lines[:, order], starts, axis=1, dtype=kind)


class SeedNoise(NamedTuple):
    """For each of some weighted sums of conditions. NaN if there are too few seeds to tell."""

    variance: Floats  # from training, on these test sentences
    counted: Floats  # the part that is luck on single sentences, which their spread has too
    freedom: Floats  # the degrees of freedom of `variance`


@dataclass(frozen=True, eq=False)
class Conditions:
    """Each one's mean over its seeds."""

    scores: Floats  # (conditions,)
    pulls: Floats  # (conditions, sentences)
    size: float
    seed_noise: Callable[[Floats], SeedNoise]  # of weights of shape (sums, conditions)
    floor: float


def paired(*tallies: Tally) -> Conditions:
    """A seed fixes the initial weights and the batches, so its luck may be shared. Conditions with
    the same seeds are therefore summed seed by seed, and others count as independent."""
    groups, every = defaultdict(list), [tally.pulls() for tally in tallies]
    for place, tally in enumerate(tallies):
        if tally.seeds:
            groups[tally.seeds].append(place)

    def seed_noise(weights: Floats) -> SeedNoise:
        variance, counted, doubt = np.zeros((3, len(weights)))
        for seeds, places in groups.items():
            own, freedom = weights[:, places], len(seeds) - 1 or np.nan
            scores = own @ np.array([tallies[place].scores for place in places])
            pulls = np.tensordot(own, np.array([every[place] for place in places]), 1)
            part = scores.var(axis=1) / freedom
            variance += part
            counted += pulls.var(axis=1).sum(axis=1) / freedom
            doubt += part**2 / freedom
        return SeedNoise(variance, counted, _freedom(variance, doubt))

    return Conditions(
        np.array([tally.scores.mean() for tally in tallies]),
        np.array([pulls.mean(axis=0) for pulls in every]),
        min(tally.size for tally in tallies),
        seed_noise,
        min(tally.floor for tally in tallies),
    )


def apart(tallies: Sequence[Tally]) -> Conditions:
    """Conditions with the same totals and seeds, of which no sum takes more than one."""
    first, shape = tallies[0], (len(tallies), *tallies[0].hits.shape)
    totals = np.tile(first.totals, (len(tallies), 1)) if len(first.totals) > 1 else first.totals
    joined = Tally(np.concatenate([tally.hits for tally in tallies]), totals, ())
    scores, pulls = joined.scores.reshape(shape[:2]), joined.pulls().reshape(shape)
    freedom = len(first.seeds) - 1 or np.nan
    noise = np.array([scores.var(axis=1), pulls.var(axis=1).sum(axis=1)]) / freedom

    def seed_noise(weights: Floats) -> SeedNoise:
        variance, counted = noise @ (weights**2).T * bool(first.seeds)
        return SeedNoise(variance, counted, _freedom(variance, variance**2 / freedom))

    return Conditions(scores.mean(axis=1), pulls.mean(axis=1), first.size, seed_noise, first.floor)


def pooled(tally: Tally, counts: NDArray[np.intp], seeded: bool = True) -> Conditions:
    """A game's conditions, whose `counts` probes follow each other in the tally, from seed 0.

    Most have too few seeds to be paired. So one with a single seed borrows the others' mean
    variance, and any two have the same covariance under one seed. The probes share their totals.
    If they are not `seeded`, one probe is all that there is to know of a condition.
    """
    starts, several = np.cumsum(counts) - counts, counts > 1
    has = counts > np.arange(counts.max())[:, None]  # (seeds, conditions)

    totals, whole = tally.totals[0], max(tally.totals.sum(), ZERO)

    def runs(places: NDArray[np.intp]) -> Floats:
        """(places, score and pulls). The pulls of all seeds at once could fill the memory."""
        own = np.empty((len(places), 1 + len(totals)))
        own[:, 0] = tally.scores[places]
        pulls = np.multiply(own[:, :1], totals / -whole, out=own[:, 1:])
        pulls += tally.hits[places] * (100 / whole)
        return own

    def parts(squares: Floats) -> Floats:
        return np.stack([squares[..., 0], squares[..., 1:].sum(axis=-1)], axis=-1)

    means = runs(starts)
    for seed in range(1, len(has)):
        means[has[seed]] += runs(starts[has[seed]] + seed)
    means /= counts[:, None]
    apiece, together = np.zeros((several.sum(), means.shape[1])), np.zeros(means.shape[1])
    for seed, played in enumerate(has & several):
        luck = runs(starts[played] + seed) - means[played]
        apiece[played[several]] += luck**2
        together += luck.sum(axis=0) ** 2

    squares, freedom = parts(apiece), counts[several] - 1
    pairs = np.sort(freedom) @ np.arange(len(freedom))[::-1]  # each has its smaller freedom
    products = parts(together) - squares.sum(axis=0)
    shared = products / max(2 * pairs, 1)
    own = np.full((len(counts), 2), np.nan if seeded else 0.0)
    if several.any():
        own[several] = squares / freedom[:, None]
        own[~several] = own[several].mean(axis=0)

    def seed_noise(weights: Floats) -> SeedNoise:
        squared = weights**2 / counts
        by_seed = (weights / counts) @ has.T
        overlap = (by_seed**2).sum(axis=1) - squared.sum(axis=1)
        variance, counted = np.maximum(squared @ own + overlap[:, None] * shared, 0).T
        # What the result owes to each variance that was measured.
        lent = squared @ ~several / max(several.sum(), 1)
        owed = (squared[:, several] + lent[:, None]) * own[several, 0]
        return SeedNoise(variance, counted, _freedom(owed.sum(axis=1), owed**2 @ (1 / freedom)))

    return Conditions(means[:, 0].copy(), means[:, 1:], tally.size, seed_noise, tally.floor)


def _freedom(variance: Floats, doubt: Floats) -> Floats:
    """Satterthwaite's. `doubt` sums each part's square over its degrees of freedom."""
    return np.maximum(variance**2 / np.maximum(doubt, ZERO**4), 1)
