"""Probes on an encoder's rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from morphstore.encoders.identity import Model
from morphstore.errors import InputError
from morphstore.learners import controls
from morphstore.learners.conditions import SETTINGS, Condition
from morphstore.learners.learner import HEAD_SETTINGS, Finished, Learner, Need, Supply, scored
from morphstore.learners.trees import train_trees
from morphstore.metrics import Metric, of_labels
from morphstore.probes import small
from morphstore.probes.backends import Choice, choose_backend
from morphstore.probes.scaling import layer_scales, standardize
from morphstore.probes.spec import (
    Backend,
    Outcome,
    Pool,
    Probe,
    ProbeSpec,
    Split,
    layers_read,
)
from morphstore.store.ledger import Result
from morphstore.store.rows import Indices, Rows
from morphstore.tasks.task import Task
from morphstore.views.keys import View

# Those that the kernels take as they are.
SPEC_SETTINGS = [f.name for f in fields(ProbeSpec) if f.name in SETTINGS and f.name != "layers"]


@dataclass(frozen=True, kw_only=True, eq=False)
class ProbeLearner(Learner):
    about = "pretrained"
    settings: ClassVar[tuple[str, ...]] = ("pooling", "layers", *HEAD_SETTINGS)
    predicts = None
    seeded = True
    mask = "one mask token"

    model: Model = field()
    backend: str = "auto"
    standardize: bool = False

    @property
    def identity(self) -> dict[str, Any]:
        return {"encoder": self.model.encoder.fingerprint}

    def completed(self, condition: Condition) -> Condition:
        """A small task trains on z-scores, which need no factor for each layer."""
        return replace(
            condition,
            standardize=self.standardize if condition.is_network and not condition.small else None,
            keep_layers=self.model.kept if isinstance(condition.layers, str) else None,
        )

    def need(self, condition: Condition) -> Need:
        return Need(self.as_run(condition).view, layers_read(condition.layers, self.model.layers))

    def choice(self, head: str | None) -> Choice:
        return choose_backend(self.backend, self.device, self.threads, str(head))

    def required_backend(self, head: str | None) -> str | None:
        if self.backend == "auto":
            return None
        try:
            return self.choice(head).backend.name
        except InputError:  # it cannot train here, but its results can still be read
            return self.backend

    def run(
        self, task: Task, conditions: Sequence[Condition], supply: Supply | None, finished: Finished
    ) -> None:
        """The conditions' heads must have one backend."""
        assert supply is not None
        backend = self.choice(conditions[0].head).backend
        if task.is_tree:
            needs = {condition: self.need(condition) for condition in conditions}
            with closing(train_trees(task, needs, supply, backend.workers)) as trained:
                for each in trained:
                    finished(each.condition, each.result)
            return
        for own, rows in self.supplies(task, conditions, supply):
            self._train(task, own, rows, backend, finished)

    def supplies(
        self, task: Task, conditions: Sequence[Condition], supply: Supply
    ) -> Iterator[tuple[list[Condition], Supply]]:
        """Conditions with the rows that they train on: those supplied, or their z-scores.

        Those are a copy for each view and train size, so only a pool's worth are made at a time.
        """
        if plain := [condition for condition in conditions if not condition.small]:
            yield plain, supply
        by_size: dict[int, dict[View, list[Condition]]] = defaultdict(lambda: defaultdict(list))
        for condition in conditions:
            if condition.small:
                by_size[condition.train_size][self.need(condition).view].append(condition)
        for size, by_view in by_size.items():
            examples, views = np.concatenate(task.splits(size)), list(by_view)
            at_once = max(1, len(supply.pool.values) // len(examples))
            for start in range(0, len(views), at_once):
                part = views[start : start + at_once]
                scores = _z_scores(supply, part, examples, size, self.threads)
                yield [condition for view in part for condition in by_view[view]], scores

    def _train(
        self,
        task: Task,
        conditions: Sequence[Condition],
        supply: Supply,
        backend: Backend,
        finished: Finished,
    ) -> None:
        groups = self.probes(task, conditions, supply)
        owners = [(n, place) for n, group in enumerate(groups) for place in range(len(group))]
        done: dict[int, dict[int, Outcome]] = defaultdict(dict)

        def report(index: int, outcome: Outcome) -> None:
            number, place = owners[index]
            done[number][place] = outcome
            if len(done[number]) == len(groups[number]):
                by_place = done.pop(number)
                outcomes = [by_place[place] for place in sorted(by_place)]
                condition = conditions[number]
                finished(condition, _result(task, condition, groups[number], outcomes, backend))

        supply.train(backend, supply.pool, [probe for group in groups for probe in group], report)

    def probes(
        self, task: Task, conditions: Sequence[Condition], supply: Supply
    ) -> list[list[Probe]]:
        """Each condition's probes. Only an online code has more than one."""
        splits: dict[tuple[View, int], list[Split]] = {}  # shared, so that a GPU gets one copy
        scales: dict[tuple[bytes, tuple[int, ...]], NDArray[np.float32]] = {}

        def standardized(probe: Probe) -> Probe:
            if (key := (probe.train.rows.tobytes(), probe.spec.layers)) not in scales:
                scales[key] = layer_scales(supply.pool, probe.train.rows, probe.spec.layers)
            return replace(probe, layer_scales=scales[key])

        groups = []
        for condition in conditions:
            need, size = self.need(condition), condition.train_size
            if (need.view, size) not in splits:
                rows = supply.rows[need.view].astype(np.int32)
                splits[need.view, size] = [
                    Split(rows[s], task.targets[s]) for s in task.splits(size)
                ]
            spec = spec_of(condition, tuple(supply.layers.index(layer) for layer in need.layers))
            train, dev, test = splits[need.view, size]
            group = [Probe(spec, 0 if task.numeric else len(task.classes), train, dev, test)]
            if condition.control:
                group = controls.probes_for(condition, group[0], task)
            if condition.small:
                group = list(map(small.in_one_run, group))
            elif condition.standardize:
                group = list(map(standardized, group))
            groups.append(group)
        return groups


def _z_scores(
    supply: Supply, views: Sequence[View], examples: Indices, size: int, threads: int | None
) -> Supply:
    """A pool with each view's examples in turn, of which the first `size` are train's."""
    count, shape = len(examples), supply.pool.values.shape[1:]
    values = Rows.empty(len(views) * count, *shape).values
    rows, standards = {}, {}
    for number, view in enumerate(views):
        start, own = number * count, supply.rows[view]
        out = values[start : start + count]
        standards[view] = standardize(supply.pool, own[examples], slice(size), out, threads)
        rows[view] = np.full(len(own), -1)
        rows[view][examples] = start + np.arange(count)
    return replace(supply, pool=Pool(values), rows=rows, standards=standards)


def _result(
    task: Task,
    condition: Condition,
    probes: Sequence[Probe],
    outcomes: Sequence[Outcome],
    backend: Backend,
) -> Result:
    """A condition's result. The task's test examples are the last that its last probe scored."""
    last, test = probes[-1], slice(-len(task.test), None)
    outcome = replace(outcomes[-1], predictions=outcomes[-1].predictions[test])
    probe = replace(last, test=Split(last.test.rows[test], last.test.labels[test]))
    result = result_of(probe, outcome, backend, None if condition.control else task.metric)
    if condition.control is None or controls.CONTROLS[condition.control].score != "code":
        return result
    scores = {**result.metrics, "codelength": controls.codelength(probes, outcomes, condition)}
    return replace(result, metrics=scores, seconds=sum(each.seconds for each in outcomes))


def spec_of(condition: Condition, layers: tuple[int, ...]) -> ProbeSpec:
    settings = {name: getattr(condition, name) for name in (*SPEC_SETTINGS, "seed")}
    settings = {name: value for name, value in settings.items() if value is not None}
    return ProbeSpec(layers, concat=condition.layers == "concat", **settings)


def result_of(
    probe: Probe, outcome: Outcome, backend: Backend, metric: Metric | None = None
) -> Result:
    """With no metric, it has the scores on the probe's own labels."""
    facts: dict[str, Any] = {}
    if outcome.dev_predictions is None:
        dev = int(outcome.dev_correct[outcome.best_epoch - 1]) / len(probe.dev.labels)
        facts = {
            "layer_weights": None if probe.spec.concat else outcome.layer_weights.tolist(),
            "epochs": outcome.epochs * probe.joined_epochs,
            "best_epoch": outcome.best_epoch * probe.joined_epochs,
        }
    else:
        on_dev = of_labels(probe.dev.labels)
        dev = on_dev.scores(outcome.dev_predictions)[on_dev.column]
    result = scored(
        metric or of_labels(probe.test.labels),
        dev,
        outcome.predictions,
        **facts,
        backend=backend.name,
        build=backend.build,
        seconds=outcome.seconds,
    )
    if outcome.penalty is None:
        return result
    return replace(result, metrics={**result.metrics, "penalty": outcome.penalty})
