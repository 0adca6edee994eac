"""The emulation and the conformance suite notice a broken kernel."""

import pytest
from probes import test_conformance as suite
from support import runner
from support.problems import SHAPES
from support.trainers import Trainer, emulated_under_asan

pytestmark = pytest.mark.skipif(not runner.EMULATES_CUDA, reason="the emulation needs Linux")

BARRIERS = [
    f"{path.name}:{number}"
    for path in sorted(runner.ROOT.glob("csrc/cuda/kernel/*.h"))
    for number, line in enumerate(path.read_text().splitlines(), 1)
    if line.strip() in ("block_sync();", "warp_sync();")
]


def climb():
    # In a process of its own, as a race can crash.
    trainer = Trainer(emulated_under_asan, "cuda")
    suite.test_each_gradient(trainer, SHAPES["plain"], extra=1)
    suite.test_ten_adam_steps(trainer, SHAPES["plain"])
    suite.test_stopping_epoch(trainer, seed=0)
    suite.test_same_bits_at_any_thread_count_and_beside_any_probe(trainer)


def test_the_emulated_kernel_passes_with_a_fault_that_names_no_barrier(monkeypatch):
    monkeypatch.setenv("MORPHSTORE_FAULT", "train.h:1")
    climb()
    assert BARRIERS


@pytest.mark.parametrize("barrier", BARRIERS)
def test_the_emulated_kernel_fails_without_a_barrier(barrier, monkeypatch):
    runner.command("asan")
    monkeypatch.setenv("MORPHSTORE_FAULT", barrier)
    with pytest.raises(AssertionError):
        climb()


@pytest.mark.parametrize("product", ["f16", "bf16"])
def test_the_emulated_kernel_fails_with_two_fragment_lanes_swapped(product, monkeypatch):
    monkeypatch.setenv("MORPHSTORE_FAULT", product)
    with pytest.raises(AssertionError, match=r"\+-"):
        climb()
