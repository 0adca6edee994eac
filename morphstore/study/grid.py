"""A study's grid: its tasks, its learners, and the conditions of each pair."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from typing import Any

import numpy as np

from morphstore import hashing
from morphstore.games import game as games
from morphstore.games import sampling
from morphstore.games.shapley import Sample
from morphstore.learners.learner import Condition, Learner
from morphstore.store.ledger import Result, Results
from morphstore.store.root import Store
from morphstore.store.rows import Indices
from morphstore.study.models import Learners
from morphstore.study.selection import tasks_by_grid
from morphstore.study.settings import Study
from morphstore.tasks import perturbations
from morphstore.tasks.perturbations import Perturbation
from morphstore.tasks.task import Task

# The fields that a study lists and a condition has one of, but for the perturbation and the seed.
LISTS = (
    "train_size",
    "pooling",
    "layers",
    "head",
    "dropout",
    "lr",
    "batch_size",
    "max_epochs",
    "optimizer",
    "encoder_lr",
)


def identity_of(task: Task, learner: Learner, condition: Condition) -> dict[str, Any]:
    """What a result's key hashes."""
    return {"task": task.digest, **learner.identity(condition)}


@dataclass(frozen=True, eq=False)
class Seeds:
    """How many probes each of some perturbations gets. Tasks share one: it hashes by identity."""

    counts: dict[Perturbation, int]


@dataclass(frozen=True, eq=False)
class Coalitions(Seeds):
    """A game on one task. Coalitions that differ only in absent players are one perturbation."""

    views: Indices  # for each coalition, its perturbation's place in `counts`
    sample: Sample | None


@cache
def seeds_of(names: tuple[str, ...], count: int) -> Seeds:
    return Seeds({perturbations.parse(name): count for name in names})


def coalitions_of(game: games.Game, task: Task, study: Study) -> Coalitions:
    """Each task has a sample of its own, so that sampling errors cancel in a mean over tasks."""
    low, high = task.reach
    reach = max(low, -game.radius), min(high, game.radius)
    if game.played(study.coalitions) == len(game.coalitions):
        return _exact(game, reach, study.seeds)
    members = sampling.sample(
        len(game.players), game.played(study.coalitions), int(task.digest[:8], 16)
    )
    present = sum(1 << p for p, offset in enumerate(game.offsets) if low <= offset <= high)
    return _coalitions(game, members.tolist(), reach, study.seeds, Sample(members, present))


@cache
def _exact(game: games.Game, reach: tuple[int, int], seeds: int | None) -> Coalitions:
    return _coalitions(game, game.coalitions, reach, seeds, None)


def _coalitions(
    game: games.Game,
    played: Sequence[int],
    reach: tuple[int, int],
    seeds: int | None,
    sample: Sample | None,
) -> Coalitions:
    each = [perturbations.masking(game.members(c)).within(reach) for c in played]
    counts: dict[Perturbation, int] = {}
    for coalition, perturbation in zip(played, each, strict=True):
        counts[perturbation] = max(counts.get(perturbation, 0), seeds or game.seeds(coalition))
    place = {perturbation: i for i, perturbation in enumerate(counts)}
    return Coalitions(counts, np.array([place[perturbation] for perturbation in each]), sample)


@dataclass(frozen=True)
class Grid:
    """What a study asks of one task and one model."""

    study: Study
    task: Task
    label: str
    learner: Learner
    best: str | None = None  # what the pooling `best` stands for, once that is decided
    peers: tuple[Study, ...] = ()  # the study's grids that ask for `best` on this task and model

    @cached_property
    def settings(self) -> list[Condition]:
        """The conditions, before perturbations and seeds multiply them."""
        study, full = self.study, len(self.task.train)
        lists = {name: getattr(study, name) or [None] for name in LISTS}
        lists["train_size"] = [min(size, full) for size in study.train_size or [full]]
        return self._resolved(
            Condition(**dict(zip(lists, values, strict=True)))
            for values in product(*lists.values())
        )

    @cached_property
    def conditions(self) -> list[Condition]:
        seeds = {perturbations.parse(p): len(self.study.seed_range) for p in self.study.perturb}
        for name in self.study.shapley:
            game = coalitions_of(games.parse(name), self.task, self.study)
            seeds |= {p: max(count, seeds.get(p, 0)) for p, count in game.counts.items()}
        return list(
            dict.fromkeys(
                condition
                for perturbation, count in seeds.items()
                for setting in self.settings
                for condition in self.seeded(setting, perturbation, count)
            )
        )

    def seeded(self, setting: Condition, perturbation: Perturbation, seeds: int) -> list[Condition]:
        return self._resolved(
            replace(setting, perturbation=perturbation, seed=s) for s in range(seeds)
        )

    def actual(self, condition: Condition) -> Condition:
        """What is trained for a condition. Until `best` is decided, `last` stands in for it."""
        if condition.pooling == "best":
            return replace(condition, pooling=self.best or "last")
        return condition

    @cached_property
    def keys(self) -> dict[Condition, str]:
        task, learner = self.task, self.learner
        return {
            condition: hashing.digest(identity_of(task, learner, self.actual(condition)))
            for condition in self.conditions
        }

    def stored(self, store: Store) -> dict[Condition, Result]:
        """The conditions that the ledger has a result for."""
        return self.among(store.ledger.results(self.task.digest))

    def among(self, results: Results) -> dict[Condition, Result]:
        heads = {setting.head for setting in self.settings}
        backends = {head: self.learner.required_backend(self.task, head) for head in heads}
        ledger = {backend: results.of(backend) for backend in set(backends.values())}
        found = ((c, ledger[backends[c.head]].get(key)) for c, key in self.keys.items())
        return {condition: result for condition, result in found if result}

    def _resolved(self, conditions: Iterable[Condition]) -> list[Condition]:
        return list(dict.fromkeys(r for c in conditions for r in self.learner.resolve(c)))


Pair = tuple[Study, Task, str, Learner | None]


def load_pairs(
    study: Study, store: Store, offline: bool = False, extra: Sequence[str] = ()
) -> list[Pair]:
    """Each of the study's grids with each of its tasks, and its own models and the `extra` ones."""
    return pair_up(study, tasks_by_grid(study), Learners(study, store.catalog, offline), extra)


def pair_up(
    study: Study, tasks: Sequence[Sequence[Task]], learners: Learners, extra: Sequence[str] = ()
) -> list[Pair]:
    return [
        (grid, task, label, learner)
        for grid, own in zip(study.grids, tasks, strict=True)
        for text in (*grid.model, *extra)
        for label, task, learner in learners.pair(text, own)
    ]


def grids_of(pairs: Sequence[Pair]) -> list[Grid]:
    """Of the pairs that have a learner."""
    peers: dict[tuple[Task, str], tuple[Study, ...]] = defaultdict(tuple)
    for own, task, label, _ in pairs:
        if "best" in own.pooling:
            peers[task, label] += (own,)
    return [
        Grid(own, task, label, learner, peers=peers[task, label])
        for own, task, label, learner in pairs
        if learner
    ]


def load_grids(study: Study, store: Store) -> list[Grid]:
    return grids_of(load_pairs(study, store))
