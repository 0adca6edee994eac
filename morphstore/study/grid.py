"""A study's grid: its tasks, its learners, and the conditions of each pair."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from morphstore import hashing
from morphstore.encoders.identity import Model, recorded_model, resolve_model, split_label
from morphstore.errors import InputError
from morphstore.games import game as games
from morphstore.learners.learner import Condition, Learner
from morphstore.learners.majority import MajorityLearner
from morphstore.learners.probe import ProbeLearner
from morphstore.store.ledger import Result
from morphstore.store.root import Store
from morphstore.store.rows import Indices
from morphstore.study.selection import load_tasks
from morphstore.study.settings import Study
from morphstore.tasks import perturbations
from morphstore.tasks.perturbations import Perturbation
from morphstore.tasks.task import Task


def identity_of(task: Task, learner: Learner, condition: Condition) -> dict[str, Any]:
    """What a result's key hashes."""
    return {"task": task.digest, **learner.identity(condition)}


@dataclass(frozen=True)
class Coalitions:
    """A game on one task. Coalitions that differ only in absent players are one perturbation."""

    seeds: dict[Perturbation, int]
    views: Indices  # for each coalition, its perturbation's place in `seeds`


def coalitions_of(game: games.Game, task: Task, seeds: int | None) -> Coalitions:
    each = [perturbations.masking(game.members(c)).within(task.reach) for c in game.coalitions]
    counts: dict[Perturbation, int] = {}
    for coalition, perturbation in enumerate(each):
        counts[perturbation] = max(counts.get(perturbation, 0), seeds or game.seeds(coalition))
    place = {perturbation: i for i, perturbation in enumerate(counts)}
    return Coalitions(counts, np.array([place[perturbation] for perturbation in each]))


@dataclass(frozen=True)
class Grid:
    """What a study asks of one task and one model."""

    study: Study
    task: Task
    label: str
    learner: Learner

    @cached_property
    def settings(self) -> list[Condition]:
        """The conditions, before perturbations and seeds multiply them."""
        study, full = self.study, len(self.task.train)
        lists = {
            "train_size": [min(size, full) for size in study.train_size or [full]],
            **{
                name: getattr(study, name)
                for name in (
                    "pooling",
                    "layers",
                    "head",
                    "dropout",
                    "lr",
                    "batch_size",
                    "max_epochs",
                )
            },
        }
        return self._resolved(
            Condition(**dict(zip(lists, values, strict=True)))
            for values in product(*lists.values())
        )

    @cached_property
    def conditions(self) -> list[Condition]:
        seeds = {perturbations.parse(p): len(self.study.seed_range) for p in self.study.perturb}
        for name in self.study.shapley:
            game = coalitions_of(games.parse(name), self.task, self.study.seeds)
            seeds |= {p: max(count, seeds.get(p, 0)) for p, count in game.seeds.items()}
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

    def key(self, condition: Condition) -> str:
        return hashing.digest(identity_of(self.task, self.learner, condition))

    def stored(self, store: Store) -> dict[str, Result]:
        return store.ledger.results(self.task.digest, self.learner.required_backend(self.task))

    def _resolved(self, conditions: Iterable[Condition]) -> list[Condition]:
        return list(dict.fromkeys(r for c in conditions for r in self.learner.resolve(c)))


def load_learners(study: Study, store: Store, offline: bool = False) -> dict[str, Learner | None]:
    """Learners by label, each resolved once. Offline, a model new to the store is None."""
    learners: dict[str, Learner | None] = {}
    for text in study.model:
        label, name = split_label(text)
        if label in learners:
            raise InputError(
                f"--model: two models are labelled {label!r}. Give each its own label."
            )
        if name == "majority":
            learners[label] = MajorityLearner()
            continue
        model: Model | None
        if offline:
            model = recorded_model(name, study.precision, store.catalog)
        else:
            model = resolve_model(name, study.precision, study.device, store.catalog)
        learners[label] = (
            ProbeLearner(model, study.backend, study.device, study.threads) if model else None
        )
    return learners


def load_grids(study: Study, store: Store) -> list[Grid]:
    """Grouped by model, so that each is loaded once."""
    tasks = load_tasks(study)
    learners = load_learners(study, store).items()
    return [Grid(study, task, label, each) for label, each in learners if each for task in tasks]
