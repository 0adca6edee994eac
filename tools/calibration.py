"""How often the intervals hold the truth, and how often the tests find what is not there.

A simulated probe is right on an example if its skill is above the example's difficulty. That is
part the sentence's for every condition, part this condition's own, and part one probe's luck. A
seed moves the skill, half of it alike for all conditions. All are normal, so the expectation over
sentences and seeds is known exactly: it is the accuracy that is asked for.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, combinations
from math import comb
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, ndtri

from morphstore.games import game as games
from morphstore.games import sampling
from morphstore.games.interactions import interaction_values
from morphstore.games.shapley import Sample, Scores, shapley_values
from morphstore.intervals import across, student, within
from morphstore.intervals.conditions import Tally
from morphstore.intervals.student import LEVEL, Floats
from morphstore.metrics import Correlation

Chance = np.random.Generator

COUNT = 2000  # a rate near 95% then has a standard error of half a point
_COMMON, _OWN, _LUCK = np.sqrt([0.6, 0.25, 0.15])


@dataclass(frozen=True)
class World:
    examples: int = 200
    deviation: float = 1  # of a seed's expected accuracy, in points, where that is 80%
    best: float = 0.8  # the expected accuracy of the best condition
    seeds: int = 10

    @property
    def spread(self) -> float:
        """Of a seed's skill."""
        return float(self.deviation / 100 * np.sqrt(2 * np.pi) * np.exp(ndtri(0.8) ** 2 / 2))

    def below(self, points: ArrayLike) -> Floats:
        """Accuracies under the best. Near the ceiling they lie closer together."""
        return np.asarray(self.best - np.asarray(points) / 100 * (1 - self.best) / 0.2)

    def probes(
        self, chance: Chance, accuracies: ArrayLike, counts: ArrayLike, words: int = 1
    ) -> NDArray[np.bool_]:
        """(probes, examples), with `counts` seeds for each condition in turn."""
        skills, size = ndtri(np.atleast_1d(accuracies)), self.examples
        repeats = np.broadcast_to(counts, skills.shape)
        which = np.repeat(np.arange(len(skills)), repeats)
        seed = np.arange(len(which)) - np.repeat(np.cumsum(repeats) - repeats, repeats)
        common = chance.normal(size=(size, 1)) + chance.normal(size=(size, words))
        difficulty = _COMMON * common.ravel() / np.sqrt(2)
        difficulty = difficulty + _OWN * chance.normal(size=(len(skills), size * words))[which]
        difficulty += _LUCK * chance.normal(size=difficulty.shape)
        moves = chance.normal(size=repeats.max())[seed] + chance.normal(size=len(seed))
        skill = skills[which] * np.hypot(1, self.spread) + self.spread * moves / np.sqrt(2)
        return np.asarray(difficulty < skill[:, None])

    def tallies(self, chance: Chance, accuracies: ArrayLike) -> list[Tally]:
        right = self.probes(chance, accuracies, self.seeds).reshape(-1, self.seeds, self.examples)
        return [Tally.of(own, np.ones(self.examples), range(self.seeds)) for own in right]


def covers(estimates: ArrayLike, truth: ArrayLike) -> Floats:
    """Of the intervals that are given."""
    _, low, high = np.atleast_2d(estimates)[:, :3].T
    return np.where(np.isnan(low), np.nan, (low <= truth) & (truth <= high))


def accuracy(world: World, chance: Chance) -> Floats:
    return covers(within.score(*world.tallies(chance, world.best)), 100 * world.best)


def baseline(world: World, chance: Chance) -> Floats:
    right = replace(world, deviation=0).probes(chance, world.best, 1)
    return covers(within.score(Tally.of(right, np.ones(world.examples))), 100 * world.best)


def _tagged(world: World, chance: Chance, shortest: int, longest: int) -> tuple[Floats, Floats]:
    """How many of each sentence's items each probe gets right, and how many it has."""
    right = world.probes(chance, world.best, world.seeds, longest)
    lengths = chance.integers(shortest, longest + 1, world.examples)
    there = np.arange(longest) < lengths[:, None]
    return (right.reshape(world.seeds, *there.shape) & there).sum(axis=2), lengths.astype(float)


def tagging(world: World, chance: Chance) -> Floats:
    tally = Tally.of(*_tagged(world, chance, 2, 12), range(world.seeds))
    return covers(within.score(tally), 100 * world.best)


def entities(world: World, chance: Chance) -> Floats:
    """A sentence has up to three. Half of those that a probe misses, it mistakes for another."""
    found, true = _tagged(world, chance, 0, 3)
    predicted = found + chance.binomial((true - found).astype(int), 0.5)
    tally = Tally.of(2 * found, true + predicted, range(world.seeds))
    # The mean over seeds of each one's F1, by Gauss and Hermite's rule.
    places, weights = np.polynomial.hermite_e.hermegauss(9)
    recall = ndtr(ndtri(world.best) * np.hypot(1, world.spread) + world.spread * places)
    return covers(within.score(tally), np.average(400 * recall / (3 + recall), weights=weights))


def _ranked(world: World, chance: Chance, truths: Floats) -> list[Tally]:
    """Of predicted numbers with these Spearman's correlations, which follow from Pearson's.

    They have no seeds, and half of their errors' variance is shared.
    """
    values, shared, *own = chance.normal(size=(2 + len(truths), world.examples))
    pearson, metric = 2 * np.sin(np.pi * truths[:, None] / 6), Correlation(values)
    outcomes = pearson * values + np.sqrt((1 - pearson**2) / 2) * (shared + np.array(own))
    return [Tally.of(*metric.parts(line[None]), floor=metric.floor) for line in outcomes]


def spearman(world: World, chance: Chance) -> Floats:
    return covers(within.score(*_ranked(world, chance, world.below([0]))), 100 * world.best)


def spearman_difference(world: World, chance: Chance) -> Floats:
    truth = world.below([0, 8])
    return covers(within.difference(*_ranked(world, chance, truth)), 100 * (truth[0] - truth[1]))


def difference(world: World, chance: Chance) -> Floats:
    truth = world.below([0, 8])
    return covers(within.difference(*world.tallies(chance, truth)), 100 * (truth[0] - truth[1]))


def effect(world: World, chance: Chance) -> Floats:
    masked, plain = world.tallies(chance, truth := world.below([20, 0]))
    return covers(within.loss(masked, plain, plain), 100 * (1 - truth[0] / truth[1]))


def left_against_right(world: World, chance: Chance) -> Floats:
    left, right, plain = truth = world.below([15, 5, 0])
    return covers(within.loss(*world.tallies(chance, truth)), 100 * (right - left) / plain)


def selectivity(world: World, chance: Chance) -> Floats:
    """Each seed draws other control labels, so their hard sentences differ."""
    right = chance.random((world.seeds, world.examples)) < 0.25
    control = Tally.of(right, np.ones(world.examples), range(world.seeds))
    (true,) = world.tallies(chance, world.best)
    return covers(within.difference(true, control), 100 * (world.best - 0.25))


def codelength(world: World, chance: Chance) -> Floats:
    """The sum of ten blocks' lengths, each skewed. No test sentence enters it."""
    return covers(student.over_seeds(chance.exponential(100, (world.seeds, 10)).sum(axis=1)), 1000)


@cache
def _truth(best: float, worths: tuple[float, ...]) -> tuple[Floats, Floats, Floats]:
    """Each coalition's accuracy, and the values and interactions by their definitions."""
    count = len(worths)
    held = np.arange(2**count)[:, None] >> np.arange(count) & 1
    gained = 1 - np.exp(-held @ worths)
    score = 0.3 + (best - 0.3) * gained / gained[-1]

    def index(*group: int) -> float:
        whole, others = sum(1 << p for p in group), count - len(group)
        return 100 * float(
            sum(
                (-1) ** (whole & ~c).bit_count() * score[c] / comb(others, (c & ~whole).bit_count())
                for c in range(2**count)
            )
            / (others + 1)
        )

    pairs = [index(*pair) for pair in combinations(range(count), 2)]
    return score, np.array([index(p) for p in range(count)]), np.array(pairs)


def _play(world: World, chance: Chance, worths: tuple[float, ...], budget: int = 0) -> Scores:
    """With the default seeds of a game, unless the world has other than ten."""
    game = games.parse(f"window:{len(worths) // 2}")
    played, sample = np.array(game.coalitions), None
    if budget:
        members = sampling.sample(len(worths), budget, int(chance.integers(2**32)))
        played, sample = members.astype(int), Sample(members, int(members[-1]))
    counts = np.array(
        [game.seeds(c) if world.seeds == 10 else world.seeds for c in played.tolist()]
    )
    right = world.probes(chance, _truth(world.best, worths)[0][played], counts)
    sentences = np.arange(world.examples, dtype=np.int32)
    return Scores(right, counts, np.arange(len(played)), sentences, sample)


_SIDES = (0.5, 1.2, 0.2)
_POSITIONS = (0.02, 0.03, 0.1, 0.5, 1.2, 0.2, 0.05, 0.02, 0.02)


def sides(world: World, chance: Chance) -> Floats:
    values = shapley_values(_play(world, chance, _SIDES))
    return covers(values.points, _truth(world.best, _SIDES)[1])


def positions(world: World, chance: Chance, budget: int = 0) -> Floats:
    values = shapley_values(_play(world, chance, _POSITIONS, budget))
    return covers(values.points, _truth(world.best, _POSITIONS)[1])


def sampled(world: World, chance: Chance) -> Floats:
    return positions(world, chance, 64)


def percent(world: World, chance: Chance) -> Floats:
    truth = _truth(world.best, _SIDES)[1]
    return covers(shapley_values(_play(world, chance, _SIDES)).percent, 100 * truth / truth.sum())


def interactions(world: World, chance: Chance) -> Floats:
    return covers(interaction_values(_play(world, chance, _SIDES)), _truth(world.best, _SIDES)[2])


def _tasks(chance: Chance, sizes: Sequence[int]) -> tuple[Floats, NDArray[np.intp]]:
    """A standard normal for each task, two thirds of whose variance is its language's."""
    languages = np.repeat(np.arange(len(sizes)), sizes)
    own = np.sqrt(2) * chance.normal(size=len(sizes))[languages] + chance.normal(size=sum(sizes))
    return own / np.sqrt(3), languages


_UNEVEN = (1, 1, 2, 2, 3, 6)  # tasks in each language


def task_mean(world: World, chance: Chance) -> Floats:
    ease, languages = _tasks(chance, _UNEVEN)
    truths = ndtr(ndtri(world.best) * np.hypot(1, 0.3) + 0.3 * ease)
    scores = [within.score(*world.tallies(chance, truth)) for truth in truths]
    return covers(across.mean(np.array(scores), languages), 100 * world.best)


def correlation(world: World, chance: Chance) -> Floats:
    """Over 12 languages, whose tasks move together in both measures."""
    (x, languages), (noise, _) = _tasks(chance, 2 * _UNEVEN), _tasks(chance, 2 * _UNEVEN)
    return covers(across.correlation(x, 0.6 * x + 0.8 * noise, languages), 0.6)


def equal_models(world: World, chance: Chance) -> Any:
    return within.difference(*world.tallies(chance, [world.best] * 2)).p < LEVEL


def null_player(world: World, chance: Chance) -> Any:
    """Its views differ from the others, and have probes of their own."""
    return 1 - covers(shapley_values(_play(world, chance, (0.5, 1.2, 0))).points[2], 0)


def _leads(world: World, chance: Chance, sizes: Sequence[int]) -> Any:
    """Each model is better at some languages, by 4 points or so, and neither on average."""
    leads, languages = _tasks(chance, sizes)
    leads *= len(sizes) > 1
    tests = [
        within.difference(*world.tallies(chance, ndtr(ndtri(world.best) + np.array([by, -by]))))
        for by in 0.07 * leads
    ]
    return across.mean(np.array(tests), languages).p < LEVEL


def six_languages(world: World, chance: Chance) -> Any:
    return _leads(world, chance, _UNEVEN)


def two_languages(world: World, chance: Chance) -> Any:
    return _leads(world, chance, (2, 6))


def one_language(world: World, chance: Chance) -> Any:
    """Its four tasks ask about the same sentences, and the same ones are hard in each."""
    pooled = world.probes(chance, [world.best] * 2, 4 * world.seeds)
    right = pooled.reshape(2, 4, world.seeds, -1).swapaxes(0, 1)
    ones, seeds = np.ones(world.examples), range(world.seeds)
    tests = [within.difference(*(Tally.of(own, ones, seeds) for own in task)) for task in right]
    return across.mean(np.array(tests), [0] * 4).p < LEVEL


def noise_effects(chance: Chance) -> pd.DataFrame:
    """Four families of four. A family has mostly the same tasks, and some have many more. Tasks
    differ in their mean and spread, and a language's effects move together, but not a family's."""
    kinds = chance.random((4, 8)) < np.array([[0.2], [0.4], [0.6], [0.9]])
    has = np.repeat(kinds, 4, axis=0) ^ (chance.random((16, 8)) < 0.1)
    has[:, 0] |= chance.random(16) < 0.9
    noise = chance.normal(size=(16, 1, 3)) + chance.normal(size=(16, 8, 3))
    values = chance.uniform(0, 30, (8, 3)) + chance.uniform(1, 6, (8, 1)) * noise
    language, feature, perturbation = np.nonzero(has[..., None] & np.ones(3, bool))
    names = {"language": language, "family": language // 4, "feature": feature}
    table = pd.DataFrame(names | {"perturbation": perturbation}).astype(str)
    return table.assign(model="m", pos="NOUN", effect=values[language, feature, perturbation])


def families(world: World, chance: Chance) -> Any:
    from morphstore.analysis import typology

    features = typology.features_of(noise_effects(chance))["m"]
    return across.kinship(features.to_numpy(), features.index.get_level_values("family")) < LEVEL


Trial = Callable[[World, Chance], Any]

COVERAGE: dict[str, Trial] = {
    "Accuracy, in a sweep or a transfer": accuracy,
    "Accuracy of a baseline with no seeds": baseline,
    "Tagging accuracy": tagging,
    "Entity F1": entities,
    "Spearman's correlation, which has no seeds": spearman,
    "A difference between models or settings": difference,
    "The same, of Spearman's correlations": spearman_difference,
    "An effect": effect,
    "Left against right": left_against_right,
    "Selectivity": selectivity,
    "Codelength": codelength,
    "Shapley points, `sides`": sides,
    "Shapley points, `positions`": positions,
    "Shapley points, 64 of 512 coalitions": sampled,
    "Shapley percent": percent,
    "Interactions": interactions,
    "A mean of 15 tasks in 6 languages": task_mean,
    "A correlation over 12 languages": correlation,
}
FALSE_POSITIVES: dict[str, Trial] = {
    "Equal models on one task": equal_models,
    "A null player": null_player,
    "Equal models over 6 languages": six_languages,
    "Over 2 languages": two_languages,
    "Over 4 tasks on one language's sentences": one_language,
    "Families in noise, with uneven tasks": families,
}
# These involve no test sentence, so one world stands for all.
WORLDLESS = (codelength, correlation, families)
# How many intervals one run of these gives.
YIELDS: dict[Trial, int] = {sides: 3, percent: 3, interactions: 3, positions: 9, sampled: 9}
USUAL = {f"Seeds ±{points}": World(deviation=points) for points in (0, 1, 3)}
WORLDS = USUAL | {"12 examples": World(examples=12), "At 99%": World(best=0.99)}
HARDER = {
    "Both": World(examples=12, best=0.99),
    "3 seeds ±3": World(deviation=3, seeds=3),
    "2 seeds ±3": World(deviation=3, seeds=2),
}


def rate(trial: Trial, world: World, count: int) -> float:
    """In percent, of so many intervals or tests."""
    runs = count // YIELDS.get(trial, 1)
    chance = np.random.default_rng([world.examples, int(world.deviation), world.seeds])
    return 100 * float(np.nanmean([trial(world, chance) for _ in range(runs)]))


def _lines(
    title: str, trials: dict[str, Trial], worlds: dict[str, World], count: int
) -> Iterator[str]:
    yield f"\n| {title} | {' | '.join(worlds)} |\n|{'---|' * (len(worlds) + 1)}"
    for name, trial in trials.items():
        own = list(worlds.values())[: 1 if trial in WORLDLESS else None]
        cells = [f"{rate(trial, world, count):.1f}" for world in own]
        yield f"| {name} | {' | '.join(cells)} |{' |' * (len(worlds) - len(own))}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=COUNT, help="intervals or tests in a cell")
    count = parser.parse_args().count
    for line in chain(
        _lines("Coverage (%)", COVERAGE, WORLDS | HARDER, count),
        _lines("False positives (%)", FALSE_POSITIVES, WORLDS, count),
    ):
        print(line, flush=True)


if __name__ == "__main__":
    main()
