"""The measures that a condition's controls give, with their intervals."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from morphstore.intervals import student, within
from morphstore.intervals.student import Estimate
from morphstore.learners import controls
from morphstore.query.probes import Probes
from morphstore.query.series import Runs
from morphstore.query.tallies import share


def estimates(probes: Probes) -> dict[str, Estimate]:
    """Accuracies are in percent. Those of the train split, and codes, vary with the seed alone."""
    task, size = probes.series.grid.task, probes.series.setting.train_size
    values: dict[str, dict[int, float]] = defaultdict(dict)
    for seed in probes.seeds if probes.controls else ():
        for name, value in probes.measures(seed).items():
            values[name][seed] = 100 * value if name in controls.ACCURACIES else value
    found = {name: student.over_seeds([*own.values()]) for name, own in values.items()}

    def answers(runs: Runs, seeds: list[int]) -> NDArray[np.int32]:
        return probes.series.results.predictions([runs[seed] for seed in seeds])

    if seeds := [*values["selectivity"]]:
        labels = [controls.form_labels(task, size, seed)[-len(task.test) :] for seed in seeds]
        control = share(task, answers(probes.controls["forms"], seeds) == labels, seeds)
        found["control_accuracy"] = within.score(control)
        found["selectivity"] = within.difference(
            share(task, answers(probes.runs, seeds) == task.test_labels, seeds), control
        )
        found["seen_forms"] = within.score(
            share(task, controls.has_seen_form(task, size)[None], ())
        )
    if seeds := [*values["shuffled_accuracy"]]:
        guessed = answers(probes.controls["shuffled"], seeds)
        found["shuffled_accuracy"] = within.score(share(task, guessed == task.test_labels, seeds))
    return found
