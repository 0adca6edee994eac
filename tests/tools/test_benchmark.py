"""The benchmark's own arithmetic. Nothing here is timed against a target."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from benchmarks import sampling, timing

import morphstore
from morphstore.games.shapley import shapley_values


def test_sides_take_turns_and_each_gets_its_median():
    clock = iter([1, 10, 9, 30, 2, 20])
    assert timing.in_turns(dict.fromkeys("ab", clock.__next__), 3) == {"a": 2, "b": 20}


def test_a_resampled_game_has_the_values_of_a_sampled_sweep(task, quick):
    flags = quick | {"shapley": "window:2", "seeds": 1}
    morphstore.sweep(task, **flags)
    game = sampling.exact_game(task, flags)
    exact = morphstore.shapley(task, **flags)["points"]
    assert shapley_values(game).points[:, 0] == pytest.approx(exact.to_numpy())

    (digest,) = Path("morphstore.zarr/ledger").iterdir()
    resampled = sampling.sampled(game, 20, int(digest.name[:8], 16))
    swept = morphstore.shapley(task, **flags, coalitions=20)["points"]
    assert shapley_values(resampled).points[:, 0] == pytest.approx(swept.to_numpy())
    assert not np.allclose(swept, exact)


@pytest.mark.parametrize(("part", "cause"), [("cold", "needs --tasks"), ("hot", "is no part")])
def test_a_part_that_cannot_run_is_refused(part, cause):
    script = Path(timing.__file__).parent.with_name("benchmark.py")
    done = subprocess.run([sys.executable, script, part], capture_output=True, text=True)
    assert done.returncode == 2
    assert f"{part} {cause}" in done.stderr
