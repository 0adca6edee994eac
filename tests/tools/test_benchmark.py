"""The benchmark's own arithmetic. Nothing here is timed against a target."""

from pathlib import Path

import benchmark
import ledgers
import numpy as np
import pytest
from benchmarks import english, int8_accuracy, loops, planning, sampling, timing
from support import models
from support.encoding import encode, encoder_of

import morphstore
from morphstore.encoders.requests import Request, Requests
from morphstore.games.shapley import shapley_values
from morphstore.store.segment import Segment
from morphstore.tasks.read.tsv import read_examples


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


@pytest.mark.parametrize(("save", "causal"), [(models.save_bert, False), (models.save_gpt2, True)])
def test_the_loop_gives_morphstores_rows_and_runs_few_other_tokens(save, causal, task):
    examples, model = read_examples(task / "train.tsv"), str(save(Path("m")))
    loop, ran = loops.Loop(model, "float32", causal), []
    loop.network.get_input_embeddings().register_forward_hook(
        lambda *c: ran.append(c[1][0].numel())
    )
    encoder = encoder_of(model)
    requests = [Request(e.words, e.anchor, "last") for e in examples]
    assert np.allclose(loop.encode(examples, 32), encode(encoder, requests), atol=1e-4)
    ids, positions, _ = encoder.aligner.align(Requests.of(requests))
    needed = (positions + 1 if causal else ids.sizes).sum()
    assert loop.tokens(examples) == needed <= sum(ran) < 1.1 * needed


@pytest.mark.parametrize("best", [1, 4, 16, 128])
def test_the_loop_gets_its_best_batch(best):
    assert loops.best_batch(lambda size: abs(size - best), 16) == best


def test_one_slow_timing_does_not_cost_the_loop_its_best_batch():
    spell = iter([100])
    assert loops.best_batch(lambda size: abs(size - 16) + next(spell, 0), 16) == 16


def test_a_ratio_is_given_without_start_up_only_if_that_leaves_enough():
    assert english.ratios((22, 8), (2, 4), "{:.2f}") == "2.75 (5.00 without start-up)"
    assert english.ratios((22, 4.4), (2, 4), "{:.2f}") == "5.00 (nearly all start-up)"


def test_int8_s_accuracy_is_read_from_the_store_where_it_can_be(task, bert, monkeypatch, capsys):
    flags = {"model": bert, "protocol": "paper", "nfc": False, "seeds": 1, "max_epochs": 2}
    true, rounded = (
        100 * morphstore.sweep(task, precision=own, store="kept", **flags)["test_accuracy"].mean()
        for own in ("float32", "int8")
    )
    monkeypatch.setattr(int8_accuracy, "MBERT", flags.pop("model"))
    monkeypatch.setattr(int8_accuracy, "_PAPER", flags | {"extract": "never"})
    monkeypatch.setattr(int8_accuracy, "_TASKS", [task.name])
    int8_accuracy.measure(timing.Options(task.parent, Path("kept"), 1))
    assert (
        f"{rounded - true:+.2f} points  from {true:.2f} to {rounded:.2f}" in capsys.readouterr().out
    )
