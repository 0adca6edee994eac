import string
import threading
import time

import pytest
import torch
from numpy.testing import assert_allclose
from support.encoding import encode, encoder_of
from support.tasks import ROWS, toy_task

import morphstore
from morphstore import _core
from morphstore.encoders import forward
from morphstore.encoders.lanes import side_by_side, threads_limited
from morphstore.encoders.packed import PackedPass
from morphstore.encoders.requests import Request
from morphstore.probes.host import HostBuffer


@pytest.fixture
def four_threads():
    with threads_limited(4):
        yield
        assert torch.get_num_threads() == 4


pytestmark = pytest.mark.usefixtures("four_threads")


@pytest.mark.parametrize(("jobs", "lanes"), [(0, 1), (5, 1), (6, 2), (10, 2), (12, 4), (40, 4)])
def test_lanes_run_at_once_and_share_out_the_threads(jobs, lanes):
    together = threading.Barrier(lanes, timeout=30)

    def run(job):
        together.wait()
        return job, torch.get_num_threads()

    assert list(side_by_side(run, range(jobs))) == [(job, 4 // lanes) for job in range(jobs)]


def test_an_error_comes_in_its_turn_and_ends_the_lanes():
    results = side_by_side(lambda job: 1 / job, [1, 2, 0, *range(1, 30)])
    assert [next(results), next(results)] == [1, 0.5]
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert not [thread for thread in threading.enumerate() if "encoder" in thread.name]


def test_rows_are_those_of_the_plain_pass(bert, monkeypatch):
    monkeypatch.setattr(forward, "_CPU_BATCH_TOKENS", 20)
    requests = [Request(e.words, e.anchor, "mean") for e in toy_task().train]
    fast, run, names = encoder_of(bert), PackedPass.__call__, set()

    def spy(*arguments):
        names.add(threading.current_thread().name.partition("_")[0])
        return run(*arguments)

    monkeypatch.setattr(PackedPass, "__call__", spy)
    expected = encode(encoder_of(bert, plain=True), requests)
    assert_allclose(encode(fast, requests), expected, atol=1e-4)
    assert names == {"morphstore-encoder"}


def test_each_lane_ends_on_small_batches(bert, monkeypatch):
    monkeypatch.setattr(forward, "_CPU_BATCH_TOKENS", 18)
    requests = [Request((letter,), 0, "last") for letter in string.ascii_letters[:36]]
    sizes = [len(rows) for rows, _ in encoder_of(bert).encode(requests)]
    assert sizes == [6] * 2 + [2] * 12


def test_the_attention_of_a_lane_is_checked_when_the_model_loads(bert, monkeypatch):
    monkeypatch.setattr(_core, "attend", lambda queries, *others: queries)
    assert not isinstance(encoder_of(bert).forward, PackedPass)


def test_ctrl_c_between_batches_ends_the_lanes_though_its_traceback_is_kept(
    task, quick, monkeypatch
):
    run, batches = PackedPass.__call__, []

    def slow(*arguments):
        batches.append(time.sleep(0.02))
        return run(*arguments)

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(forward, "_CPU_BATCH_TOKENS", 1)
    monkeypatch.setattr(PackedPass, "__call__", slow)
    monkeypatch.setattr(HostBuffer, "put", interrupt)
    with pytest.raises(KeyboardInterrupt) as kept:
        morphstore.sweep(task, **quick | {"extract": "stream", "threads": 4})
    assert kept.tb
    assert not [thread for thread in threading.enumerate() if "encoder" in thread.name]
    assert len(batches) < ROWS / 2
