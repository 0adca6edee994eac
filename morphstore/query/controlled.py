"""The measures that a condition's controls give, with their intervals."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from morphstore.intervals import student, within
from morphstore.intervals.student import Estimate
from morphstore.learners import controls
from morphstore.query.tallies import share
from morphstore.store.ledger import Result
from morphstore.tasks.task import Task

Runs = Mapping[int, tuple[Result, Mapping[str, Result]]]  # by seed: a probe, and its controls


def estimates(runs: Runs, task: Task, train_size: int) -> dict[str, Estimate]:
    """Accuracies are in percent. Those of the train split, and codes, vary with the seed alone."""
    values: dict[str, dict[int, float]] = defaultdict(dict)
    for seed, (plain, own) in runs.items():
        for name, value in controls.measures(plain, own, task, train_size).items():
            values[name][seed] = 100 * value if name in controls.ACCURACIES else value
    found = {name: student.over_seeds([*own.values()]) for name, own in values.items()}

    if seeds := [*values["selectivity"]]:
        labels = [controls.form_labels(task, train_size, seed)[-len(task.test) :] for seed in seeds]
        guessed = np.array([runs[seed][1]["forms"].predictions for seed in seeds])
        answered = np.array([runs[seed][0].predictions for seed in seeds])
        control = share(task, guessed == labels, seeds)
        found["control_accuracy"] = within.score(control)
        found["selectivity"] = within.difference(
            share(task, answered == task.test_labels, seeds), control
        )
        seen = controls.has_seen_form(task, train_size)
        found["seen_forms"] = within.score(share(task, seen[None], ()))
    if seeds := [*values["shuffled_accuracy"]]:
        guessed = np.array([runs[seed][1]["shuffled"].predictions for seed in seeds])
        found["shuffled_accuracy"] = within.score(share(task, guessed == task.test_labels, seeds))
    return found
