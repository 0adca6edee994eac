"""Intervals hold the truth, and tests find little in noise: tools/calibration.py's simulations.

`make test-full` holds each cell of its table to the bounds. The quick run has too few replications
for that, so a cell may stray by its own sampling error, and all kinds together may not.
"""

from functools import cache

import calibration
import numpy as np
import pytest
from calibration import COVERAGE, FALSE_POSITIVES, USUAL, WORLDLESS, WORLDS
from support.suite import FULL

BETWEEN = "Seeds ±1"


def cells(trials):
    for trial in trials.values():
        for world in ["Seeds ±0"] if trial in WORLDLESS else WORLDS:
            # One world lies between two others, so only the slowest trial takes it, and no other.
            slow = trials is COVERAGE and (world == BETWEEN) != (trial is calibration.task_mean)
            marks = [pytest.mark.full] if slow else []
            yield pytest.param(trial, world, id=f"{trial.__name__}, {world}", marks=marks)


@cache
def measured(trial, world):
    """The rate, and how far it may stray: 2.58 standard errors of a rate of 7%."""
    count, slack = (calibration.COUNT, 0) if FULL else (180, 2.58 * np.sqrt(7 * 93 / 180))
    return calibration.rate(trial, WORLDS[world], count), slack


@pytest.mark.parametrize(("trial", "world"), [*cells(COVERAGE)])
def test_coverage(trial, world):
    rate, slack = measured(trial, world)
    assert 93 - slack <= rate <= (97.5 + slack if world in USUAL else 100)


@pytest.mark.parametrize("world", [world for world in WORLDS if FULL or world != BETWEEN])
def test_coverage_of_all_kinds_together(world):
    run = [cell.values for cell in cells(COVERAGE) if FULL or not cell.marks]
    rates = [measured(trial, own)[0] for trial, own in run if own == world]
    assert 93 <= np.mean(rates) <= (97.5 if world in USUAL else 100)


@pytest.mark.covering
@pytest.mark.parametrize(("trial", "world"), [*cells(FALSE_POSITIVES)])
def test_false_positives(trial, world):
    rate, slack = measured(trial, world)
    assert rate <= 7 + slack
