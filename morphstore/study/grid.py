"""A study's grid: its tasks, its learners, and the conditions of each pair."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from morphstore import hashing
from morphstore.games import game as games
from morphstore.learners import controls
from morphstore.learners.learner import Condition, Learner
from morphstore.probes import small
from morphstore.progress import counted
from morphstore.store.ledger import Result, Results
from morphstore.store.root import Store
from morphstore.study.coalitions import Coalitions, coalitions_of
from morphstore.study.models import Learners
from morphstore.study.selection import tasks_by_grid
from morphstore.study.settings import Study
from morphstore.tasks.task import Task
from morphstore.views import perturbations
from morphstore.views.perturbations import Perturbation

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
        asked = (Condition(**dict(zip(lists, v, strict=True))) for v in product(*lists.values()))
        return self._resolved(
            replace(c, small=small.applies(study.protocol, c.train_size, len(self.task.dev)))
            for c in asked
        )

    @cached_property
    def conditions(self) -> list[Condition]:
        study, count = self.study, len(self.study.seed_range)
        named = {perturbations.parse(name): count for name in study.perturb}
        seeds = dict(named)
        for name in study.shapley:
            game = self.coalitions(games.parse(name))
            seeds |= {p: max(count, seeds.get(p, 0)) for p, count in game.counts.items()}
        asked = [(self.settings, seeds)]
        asked += [([replace(s, control=c) for s in self.settings], named) for c in self.controls]
        return list(
            dict.fromkeys(
                condition
                for settings, counts in asked
                for perturbation, count in counts.items()
                for setting in settings
                for condition in self.seeded(setting, perturbation, count)
            )
        )

    @property
    def controls(self) -> list[str]:
        """Only probes on rows have any, and a game's coalitions have none."""
        study = self.study
        names = controls.asked(study.selectivity, study.shuffled, study.mdl)
        return names if self.learner.model and len(self.task.train) > 1 else []

    @property
    def causal(self) -> bool:
        return bool(self.learner.model and self.learner.model.encoder.causal)

    def coalitions(self, game: games.Game) -> Coalitions:
        return coalitions_of(game, self.task, self.study, self.causal)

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


class Pair(NamedTuple):
    """A task and a model of one of a study's grids."""

    study: Study
    task: Task
    label: str
    learner: Learner | None  # None if the ledger alone is read, and the store lacks the model


def load_pairs(
    study: Study, store: Store, offline: bool = False, extra: Sequence[str] = ()
) -> list[Pair]:
    """Each of the study's grids with each of its tasks, and its own models and the `extra` ones."""
    tasks = tasks_by_grid(study, computing=not offline)
    return pair_up(study, tasks, Learners(study, store.catalog, offline), extra)


def pair_up(
    study: Study, tasks: Sequence[Sequence[Task]], learners: Learners, extra: Sequence[str] = ()
) -> list[Pair]:
    return [
        Pair(grid, task, label, learner)
        for grid, own in zip(study.grids, tasks, strict=True)
        for text in (*grid.model, *extra)
        for label, task, learner in learners.pair(text, own)
    ]


def grids_of(pairs: Sequence[Pair]) -> list[Grid]:
    """A grid for each pair that has a learner."""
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


def unknown_models(pairs: Sequence[Pair]) -> list[str]:
    """The labels of the models that the store lacks.

    One with a file for each language may lack only some tasks, and then has their count.
    """
    known = {pair.label for pair in pairs if pair.learner}
    unknown = dict.fromkeys((pair.task, pair.label) for pair in pairs if not pair.learner)
    lacking = Counter(label for _, label in unknown)
    return [
        f"{label} on {counted(n, 'task')}" if label in known else label
        for label, n in lacking.items()
    ]


def known_models_hint(store: Store) -> str:
    """A sentence for someone who has forgotten --model, or misspelt it."""
    names = sorted(record["name"] for record in store.catalog.names())
    return f" The store knows {', '.join(names)}." if names else ""
