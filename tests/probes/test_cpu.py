"""The native backend's edges. Its arithmetic is in test_conformance.py."""

import os
import platform
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from support import oracle, runner
from support.problems import Shape, problem
from support.trainers import outcomes_of

from morphstore import InputError, _core
from morphstore.probes.cpu import CpuBackend
from morphstore.probes.spec import Pool, Split


def test_a_strided_pool_is_read_in_place():
    pool, probe = problem(Shape(), train=30, max_epochs=2)
    wide = np.full((len(pool.values), 6, 70), np.nan, np.float16)
    view = wide[::-1, ::2, 3:67]
    view[:] = pool.values
    plain, strided = (outcomes_of(CpuBackend(), p, [probe])[0] for p in (pool, Pool(view)))
    assert np.array_equal(plain.weights, strided.weights)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dev": Split(np.int32([50]), np.int32([0]))}, "rows that are"),
        ({"dev": Split(np.int32([-1]), np.int32([0]))}, "rows that are"),
        ({"test": Split(np.int32([0]), np.int32([4]))}, "labels that are"),
        ({"train": Split(np.int32([]), np.int32([]))}, "non-empty"),
        ({"train": Split(np.int32([0, 1]), np.int32([0]))}, "one label for each row"),
        ({"layer_scales": np.float32([1])}, "3 scales"),
    ],
)
def test_the_binding_refuses_what_would_read_out_of_bounds(change, message):
    pool, probe = problem(Shape(), train=30)
    with pytest.raises(ValueError, match=message):
        outcomes_of(CpuBackend(), pool, [replace(probe, **change)])


@pytest.mark.parametrize(
    ("both", "second", "shared"),
    [
        ({}, {"head": "linear", "lr": 0.1}, True),
        ({}, {"seed": 1}, False),
        ({"concat": True}, {}, False),
        ({"layers": (1,)}, {}, False),
    ],
)
def test_probes_with_the_same_batches_take_turns_and_each_reports_as_it_ends(both, second, shared):
    pool, long = problem(Shape(), train=30, max_epochs=5, **both)
    short, ended = replace(long, spec=replace(long.spec, max_epochs=1, **second)), {}
    CpuBackend(1).train(pool, [long, short], ended.__setitem__)
    assert list(ended) == ([1, 0] if shared else [0, 1])
    assert all(outcome.seconds > 0 for outcome in ended.values())


def test_ctrl_c_stops_the_call():
    pool, probe = problem(Shape(), train=500, max_epochs=10)
    finished = []

    def interrupt(index, outcome):
        if not finished:
            os.kill(os.getpid(), signal.SIGINT)
        finished.append(index)

    with pytest.raises(KeyboardInterrupt):
        CpuBackend(2).train(pool, [probe] * 5000, interrupt)
    assert len(finished) < 5000


@pytest.mark.parametrize("kind", ["asan", "tsan"])
def test_cancelling_is_clean_under_sanitizers(kind):
    pool, probe = problem(Shape(), train=20, max_epochs=3)
    done = runner.start(kind, ["cancel", "portable", 4], runner.call_arrays(pool, [probe] * 20))
    assert (done.returncode, done.stderr) == (3, b"cancelled")


def test_the_environment_can_name_a_build(monkeypatch):
    assert CpuBackend().build == next(name for name, runs in _core.builds().items() if runs)
    monkeypatch.setenv("MORPHSTORE_KERNEL", "portable")
    assert CpuBackend().build == "portable"
    monkeypatch.setenv("MORPHSTORE_KERNEL", "mmx")
    with pytest.raises(InputError, match=r"MORPHSTORE_KERNEL.*portable"):
        CpuBackend()


def test_a_split_is_scored_in_pieces_as_it_would_be_whole():
    pool, probe = problem(Shape(), train=30, test=600, max_epochs=1)
    probe = replace(probe, dev=probe.test)
    last = replace(probe, test=Split(probe.test.rows[250:], probe.test.labels[250:]))
    whole, end, plain = outcomes_of(
        CpuBackend(), pool, [probe, last, replace(probe, details=False)]
    )
    assert np.array_equal(whole.test_logits[250:], end.test_logits)
    assert np.array_equal(whole.test_logits.argmax(axis=1), plain.predictions)
    assert np.array_equal(whole.test_loss[250:], end.test_loss)
    assert plain.dev_loss[0] == pytest.approx(plain.test_loss.mean())
    assert plain.dev_correct[0] == np.sum(plain.predictions == probe.test.labels) > 0


def test_many_classes_take_logits_whose_exponentials_would_overflow():
    pool, probe = problem(Shape(classes=263, batch=128), train=128, head="linear", max_epochs=1)
    gain = 500
    probe = replace(probe, layer_scales=np.full(3, gain, np.float32))
    (got,), wanted = outcomes_of(CpuBackend(), pool, [probe]), oracle.expected(pool, probe, None)
    assert wanted.test_logits.max(axis=1).min() > 200
    # A logit's rounding grows with the gain, and is a probability's relative error.
    oracle.assert_near(got.moments, wanted.moments, gain * oracle.FLOAT32 * 8, "moments")


@pytest.mark.parametrize(("free", "threads"), [(1 << 30, 8), (15 << 20, 3), (0, 1)])
def test_large_probes_get_no_more_threads_than_fit_in_memory(monkeypatch, free, threads):
    pool, probe = problem(Shape(classes=1500), train=30, head="linear")  # 2.3 MB for a thread
    asked = []
    monkeypatch.setattr("morphstore.machine.free_memory", lambda: free)
    monkeypatch.setattr(_core, "train", lambda *arguments: asked.append(arguments[3]))
    CpuBackend(8).train(pool, [replace(probe, classes=2), probe], print)
    assert asked == [threads]


@pytest.mark.skipif(sys.platform != "linux", reason="reads ELF symbols")
def test_no_build_shares_code_with_another():
    """The linker keeps one copy of a weak function, and it might hold unsupported instructions."""
    runner.need("nm", "reading symbols")
    objects = list((runner.command("tsan")[-1].parent).rglob("isa/*.o"))
    int8 = {"x86_64": ["avx2", "vnni"], "aarch64": ["dot_product"]}.get(platform.machine(), [])
    builds = [*_core.builds(), *(f"int8_{name}" for name in ("portable", *int8))]
    assert sorted(path.name.split(".")[0] for path in objects) == sorted(builds)
    for path in objects:
        lines = subprocess.check_output(["nm", "-C", path], text=True).splitlines()
        own = f"morphstore::cpu::{path.name.split('.')[0]}::"
        assert [line for line in lines if " W " in line and own not in line] == []
