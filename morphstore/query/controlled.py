"""The measures that a condition's controls give, with their intervals."""

from collections import defaultdict

import numpy as np

from morphstore.intervals import student, within
from morphstore.intervals.conditions import Tally
from morphstore.intervals.student import Estimate
from morphstore.learners import controls
from morphstore.metrics import of_labels
from morphstore.query.probes import Probes
from morphstore.query.series import Runs
from morphstore.query.tallies import share, tally


def estimates(probes: Probes) -> dict[str, Estimate]:
    """Accuracies are in percent. Those of the train split, and codes, vary with the seed alone."""
    task, size = probes.series.grid.task, probes.series.setting.train_size
    values: dict[str, dict[int, float]] = defaultdict(dict)
    for seed in probes.control_seeds if probes.controls else ():
        for name, value in probes.measures(seed).items():
            values[name][seed] = 100 * value if name in controls.ACCURACIES else value
    found = {name: student.over_seeds([*own.values()]) for name, own in values.items()}

    def tallied(runs: Runs, seeds: list[int]) -> Tally:
        outcomes = probes.series.results.predictions([runs[s] for s in seeds] or [runs[None]])
        return tally(task, task.metric.plain, outcomes, seeds)

    if seeds := [*values["selectivity"]]:
        control = _control_task(probes, seeds)
        found["control_accuracy"] = within.score(control)
        true = tallied(probes.runs, seeds if probes.seeds else [])
        found["selectivity"] = within.difference(true, control)
        found["seen_forms"] = within.score(share(task, controls.has_seen_form(task, size)))
    if seeds := [*values["shuffled_accuracy"]]:
        found["shuffled_accuracy"] = within.score(tallied(probes.controls["shuffled"], seeds))
    return found


def _control_task(probes: Probes, seeds: list[int]) -> Tally:
    """Each seed has labels of its own."""
    series = probes.series
    task, each = series.grid.task, []
    for seed in seeds:
        labels = controls.form_labels(task, series.setting.train_size, seed)[-len(task.test) :]
        outcomes = series.results.predictions([probes.controls["forms"][seed]])
        each.append(tally(task, of_labels(labels), outcomes))
    hits, totals = np.vstack([own.hits for own in each]), np.vstack([own.totals for own in each])
    return Tally.of(
        hits, totals if np.ptp(totals, axis=0).any() else totals[0], seeds, each[0].floor
    )
