"""The benchmark's own arithmetic. Nothing here is timed against a target."""

from pathlib import Path

import benchmark
import ledgers
import numpy as np
import pytest
from benchmarks import planning, sampling, timing

import morphstore
from morphstore.games.shapley import shapley_values
from morphstore.store.segment import Segment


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
def test_a_part_that_cannot_run_is_refused(part, cause, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["benchmark.py", part])
    with pytest.raises(SystemExit):
        benchmark.main()
    assert f"{part} {cause}" in capsys.readouterr().err


def test_planning_finds_the_generated_rows_and_reads_only_their_own_keys(three, bert, monkeypatch):
    flags = {"model": bert, "shapley": "sides", "precision": "float32"}
    written = planning.write_rows(three, flags, 1000)
    plan = morphstore.sweep(three, **flags, dry_run=True)
    assert plan["rows"].sum() - plan["rows_to_encode"].sum() >= written >= 1000

    opened, own = [], Segment.open
    monkeypatch.setattr(Segment, "open", lambda *place: opened.append(place) or own(*place))
    other = ledgers.write_task(Path("other", "task"), (20, 8, 8))
    morphstore.sweep(other, **flags, dry_run=True)
    assert not opened
    morphstore.sweep(three, **flags, dry_run=True)
    assert opened
