"""What a study asks of each task and model: its conditions, and the keys of their results."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from itertools import product
from typing import Any, NamedTuple

from morphstore.behaviour import scorings
from morphstore.encoders.names import Name
from morphstore.errors import UnsuitedError
from morphstore.games.game import Game
from morphstore.learners import controls
from morphstore.learners.conditions import BEST, SETTINGS, Condition
from morphstore.learners.entries import key_of
from morphstore.learners.heads import training_of
from morphstore.learners.interventions import Intervention
from morphstore.learners.judge import NO_CONTEXT
from morphstore.learners.learner import Learner
from morphstore.probes import small
from morphstore.probes.spec import expand_layers
from morphstore.progress import counted, log
from morphstore.store.root import Store
from morphstore.study.coalitions import Coalitions, coalitions_of
from morphstore.study.models import Learners
from morphstore.study.selection import tasks_by_grid
from morphstore.study.settings import PLAIN, Study
from morphstore.study.suitability import games_of, suited
from morphstore.tasks.task import Task
from morphstore.views import perturbations
from morphstore.views.perturbations import Perturbation

Asked = tuple[tuple[str, Any], ...]  # a value of each setting but the layers, as the study has it


class Point(NamedTuple):
    """A condition before perturbations and seeds multiply it."""

    asked: Asked
    setting: Condition

    @property
    def size(self) -> int | None:
        """The train size that was asked for, which a small task may not have."""
        return dict(self.asked).get("train_size")


@dataclass(frozen=True, eq=False)
class Grid:
    """What a study asks of one task and one model."""

    study: Study
    task: Task
    name: Name
    learner: Learner
    peers: tuple[Study, ...] = ()  # the study's grids that ask this pair for the best pooling
    # What `best` stands for, once query/best.py has decided. Till then, the last of each does.
    best_pooling: str | None = None
    best_layers: Mapping[Asked, int] | None = None
    is_trial: bool = False  # of the probes that decide one of those
    erasures: Mapping[Intervention, Task] = field(default_factory=dict)  # each with what it erases

    @property
    def label(self) -> str:
        return self.name.label

    def changed(self, **fields: Any) -> "Grid":
        return replace(self, study=self.study.model_copy(update=fields))

    @property
    def task_defaults(self) -> dict[str, Any]:
        """A sentence's last subword is mostly its full stop."""
        whole = {"pooling": "mean"} if self.task.kind == "sentence" else {}
        return {**whole, **self.learner.metric(self.task).defaults}

    @cached_property
    def own_defaults(self) -> dict[str, Any]:
        """The learner's and the task's, which come before the settings' own."""
        return {**self.learner.defaults, **self.task_defaults}

    def values(self, setting: str) -> tuple[Any, ...]:
        return self.study.values(setting, self.own_defaults) or (None,)

    @cached_property
    def refusals(self) -> dict[str | None, str | None]:
        """For each head that is asked for, why it cannot run, if so."""
        usual = PLAIN | {"perturb": ("none",), "sample": None}
        flags = [flag for flag, value in usual.items() if getattr(self.study, flag) != value]
        heads = self.values("head") if "head" in self.learner.settings else [None]
        return {head: self.learner.refusal(self.task, head, flags) for head in heads}

    @cached_property
    def points(self) -> list[Point]:
        names = sorted((n for n in SETTINGS if n in self.learner.settings), key="train_size".__ne__)
        every = (dict(zip(names, own, strict=True)) for own in product(*map(self.values, names)))
        asked = (values for values in every if not self.refusals[values.get("head")])
        intact = list(dict.fromkeys(point for values in asked for point in self._points(values)))
        return intact + [
            point._replace(setting=replace(point.setting, intervention=own))
            for point in intact
            for own in self.erasures
        ]

    def _points(self, values: dict[str, Any]) -> Iterator[Point]:
        task, model = self.task, self.learner.origin
        training = training_of(values.get("head"))
        values |= dict.fromkeys(training.ignores)
        best = tuple(name for name, value in values.items() if value == BEST)
        layers = values.pop("layers", None)
        asked, each = tuple(values.items()), [layers]
        if "pooling" in best:
            values["pooling"] = self.best_pooling or "last"
        if model and "scoring" in values:
            text = bool(task.pairs and task.pairs.are_text)
            values["scoring"] = scorings.resolved(values["scoring"], model.encoder.causal, text)
            each = each if values["scoring"] else []
        if "train_size" in values:
            values["train_size"] = min(values["train_size"] or len(task.train), len(task.train))
        if "head" in values and not training.protocol:
            values["small"] = small.applies(
                self.study.protocol, values["train_size"], len(task.dev)
            )
        if model and "layers" in best:
            each = [self.best_layers[asked] if self.best_layers else model.layers[-1]]
        elif model and layers is not None:
            each = list(expand_layers(layers, model.layers))
        for own in each:
            yield Point(asked, self.learner.completed(Condition(**values, layers=own, best=best)))

    @cached_property
    def settings(self) -> list[Condition]:
        return list(dict.fromkeys(point.setting for point in self.points))

    @property
    def undecided(self) -> list[str]:
        """The settings that are still to be chosen by their dev scores, in that order."""
        chosen = {"pooling": self.best_pooling, "layers": self.best_layers}
        asked = (name for name in chosen if name in self.learner.settings and not chosen[name])
        return [name for name in asked if BEST in self.study.values(name)]

    @cached_property
    def named(self) -> dict[Perturbation, int]:
        """The perturbations that the study names, each with its number of seeds."""
        return dict.fromkeys(
            map(perturbations.parse, self.study.perturb), len(self.study.seed_range)
        )

    @property
    def companions(self) -> dict[Perturbation, int]:
        """A task's two forms differ in frequency and length, which alone may decide a pair."""
        return {NO_CONTEXT: 1} if self.task.pairs and not self.task.pairs.are_text else {}

    @cached_property
    def perturbations(self) -> dict[Perturbation, int]:
        """Those that are `named`, with its companions and its games' coalitions."""
        return self._played | self.companions

    @cached_property
    def _played(self) -> dict[Perturbation, int]:
        seeds = dict(self.named)
        for game in self.games if self.learner.mask else ():
            counts = self.coalitions(game).counts
            seeds |= {p: max(count, seeds.get(p, 0)) for p, count in counts.items()}
        return seeds

    @cached_property
    def conditions(self) -> list[Condition]:
        asked = [
            ([s for s in self.settings if not s.intervention], self.perturbations),
            ([s for s in self.settings if s.intervention], self._played),
        ]
        asked += [
            ([replace(s, control=c) for s in self.settings], self.named) for c in self.controls
        ]
        return [
            condition
            for settings, counts in asked
            for perturbation in (counts if self.learner.mask else list(counts)[:1])
            for setting in settings
            for condition in self.seeded(setting, perturbation, range(counts[perturbation]))
        ]

    def seeded(
        self, setting: Condition, perturbation: Perturbation, seeds: range
    ) -> list[Condition]:
        """With what the learner has of a perturbation and seeds."""
        mask, has_seeds = self.learner.mask, self.learner.has_seeds(setting)
        return _seeded(setting, perturbation if mask else None, seeds if has_seeds else None)

    @property
    def controls(self) -> list[str]:
        """Only probes on rows have any, and a game's coalitions have none."""
        study = self.study
        names = controls.asked(study.selectivity, study.shuffled, study.mdl)
        return names if self.learner.model and len(self.task.train) > 1 else []

    @property
    def causal(self) -> bool:
        return bool(self.learner.model and self.learner.model.encoder.causal)

    @property
    def games(self) -> list[Game]:
        return games_of(self.study, self.task)

    def coalitions(self, game: Game) -> Coalitions:
        return coalitions_of(game, self.task, self.study, self.causal)

    @cached_property
    def keys(self) -> dict[str, Condition]:
        """Conditions that the learner cannot tell apart have one key."""
        return {key_of(self.task, self.learner, c): c for c in self.conditions}


@lru_cache(maxsize=1 << 16)  # a study's tasks mostly have the same, and so share them
def _seeded(
    setting: Condition, perturbation: Perturbation | None, seeds: range | None
) -> list[Condition]:
    return [replace(setting, perturbation=perturbation, seed=seed) for seed in seeds or [None]]


class Unknown(NamedTuple):
    """A task, and a model that the store lacks. Only a command that reads can have one."""

    study: Study
    task: Task
    name: Name


def load_grids(study: Study, store: Store) -> list[Grid]:
    return pair_up(study, tasks_by_grid(study), Learners(study, store.catalog, False))[0]


def pair_up(
    study: Study,
    tasks: Sequence[Sequence[Task]],
    learners: Learners,
    models: Sequence[Sequence[str]] | None = None,
) -> tuple[list[Grid], list[Unknown]]:
    """Each of the study's grids with each of its tasks and its models, or those given for it."""
    texts = [grid.model for grid in study.grids] if models is None else models
    pairs = [
        (grid, task, name, learner)
        for grid, selected, own_models in zip(study.grids, tasks, texts, strict=True)
        if own_models and (own_tasks := suited(grid, selected))
        for text in own_models
        for name, task, learner in learners.pair(text, own_tasks, partial(_check, grid))
    ]
    peers: dict[tuple[Task, Name], tuple[Study, ...]] = defaultdict(tuple)
    for grid, task, name, _ in pairs:
        if BEST in grid.values("pooling"):
            peers[task, name] += (grid,)
    grids = [Grid(g, task, name, own, peers[task, name]) for g, task, name, own in pairs if own]
    return grids, [Unknown(g, task, name) for g, task, name, own in pairs if not own]


def _check(study: Study, task: Task, name: Name, learner: Learner) -> None:
    """Of several heads, those that suit the task and the learner are enough."""
    grid = Grid(study, task, name, learner)
    if task.pairs and learner.origin:
        _check_judging(grid, learner.origin.encoder.causal)
    refusals = grid.refusals.values()
    reasons = dict.fromkeys(f"--model {name.label}: {why}." for why in refusals if why)
    if all(refusals):
        raise UnsuitedError(next(iter(reasons)))
    for reason in reasons:
        log.warning(f"Skipping a head on {task.name}: {reason}")


def _check_judging(grid: Grid, causal: bool) -> None:
    if not grid.points:
        kind, own = ("causal", "causal") if causal else ("masked", "original, word-l2r")
        raise UnsuitedError(
            f"--model: {grid.label} is a {kind} model. Use --scoring {own} or target, or add auto."
        )
    if hidden := [own.name for own in grid.named if not own.keeps(0)]:
        raise UnsuitedError(
            f"--perturb {hidden[0]} masks the target, so a pair's two sentences would be equal. "
            "Use none, lN, rN, bN, permute or shuffle."
        )


def unknown_models(grids: Sequence[Grid], unknown: Sequence[Unknown]) -> list[str]:
    """Their labels. One with a file for each language may lack only some tasks."""
    known = {grid.label for grid in grids}
    lacking = Counter(label for _, label in dict.fromkeys((u.task, u.name.label) for u in unknown))
    return [
        f"{label} on {counted(n, 'task')}" if label in known else label
        for label, n in lacking.items()
    ]
