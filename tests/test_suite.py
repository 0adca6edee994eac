"""The quick run's sample leaves no value out."""

from itertools import combinations, product

import pytest
from support.suite import covering

CASES = list(product(range(7), "abcde", (False, True)))

SUITE = """
import pytest

absent = pytest.param("absent", marks=pytest.mark.skipif(True, reason="no such processor"))

@pytest.mark.covering
@pytest.mark.parametrize("build", ["a", "b", absent])
@pytest.mark.parametrize("shape", [[1], [2], [3], [4]])
def test_sampled(build, shape):
    pass

@pytest.mark.full
def test_slow():
    pass
"""


@pytest.mark.parametrize(("strength", "most"), [(1, 7), (2, 7 * 5 + 2)])
def test_a_sample_is_small_and_has_each_value_or_pair(strength, most):
    sample = [CASES[index] for index in covering(CASES, strength, seed="a test")]
    assert len(sample) <= most
    for places in combinations(range(3), strength):
        wanted, got = ({tuple(c[p] for p in places) for c in own} for own in (CASES, sample))
        assert got == wanted


@pytest.mark.parametrize(("full", "passed", "deselected"), [(False, 4, 5), (True, 9, 0)])
def test_the_markers_choose_what_runs(pytester, monkeypatch, full, passed, deselected):
    monkeypatch.setattr("support.suite.FULL", full)
    pytester.makepyfile(SUITE)
    done = pytester.runpytest_inprocess("--disable-plugin-autoload", "-p", "support.suite")
    done.assert_outcomes(passed=passed, deselected=deselected, skipped=4)
