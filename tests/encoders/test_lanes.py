import threading

import pytest
import torch
from numpy.testing import assert_allclose
from support.encoding import encode, encoder_of
from support.tasks import toy_task

from morphstore.encoders import forward
from morphstore.encoders.lanes import side_by_side
from morphstore.encoders.packed import PackedPass
from morphstore.encoders.requests import Request


@pytest.fixture
def four_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    after = torch.get_num_threads()
    torch.set_num_threads(before)
    assert after == 4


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
    requests = [Request(e.words, e.target, "mean") for e in toy_task().train]
    fast, run, names = encoder_of(bert), PackedPass.__call__, set()

    def spy(*arguments):
        names.add(threading.current_thread().name.partition("_")[0])
        return run(*arguments)

    monkeypatch.setattr(PackedPass, "__call__", spy)
    expected = encode(encoder_of(bert, plain=True), requests)
    assert_allclose(encode(fast, requests), expected, atol=1e-4)
    assert names == {"morphstore-encoder"}
