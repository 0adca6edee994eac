"""The emulation and the conformance suite notice a broken kernel."""

import re
from dataclasses import replace

import pytest
from probes import test_conformance as suite
from support import gpu, runner
from support.problems import SHAPES, Shape, problem
from support.trainers import EMULATED, outcomes_of

from morphstore import MorphstoreError

# Each barrier's place, as MORPHSTORE_FAULT names it, and its comment.
BARRIERS = {
    f"{path.name}:{number}": found[1]
    for path in sorted(runner.ROOT.glob("csrc/cuda/kernel/*.h"))
    for number, line in enumerate(path.read_text().splitlines(), 1)
    if (found := re.search(r"\b(?:block|warp)_sync\(\);(.*)", line))
}
ARRAYS = re.findall(r'visit\("(\w+)"', (runner.ROOT / "csrc/cuda/workspace.h").read_text())


@pytest.fixture
def train_with(monkeypatch):
    """Trains probes that between them need every barrier, and reach the end of every array."""
    backend = gpu.emulated_backend()
    shape = Shape(layers=17, dim=32, classes=8, batch=32)
    pool, single = problem(shape, train=33, dev=129, max_epochs=1, layers=(0,), head="linear")
    spec = replace(single.spec, layers=tuple(range(17)), head="mlp100", max_epochs=2)
    mix = replace(single, spec=spec, dev=single.test)
    tags = replace(single, classes=257, dev=single.test, spec=replace(single.spec, batch_size=16))

    def train(fault):
        monkeypatch.setenv("MORPHSTORE_FAULT", fault)
        return outcomes_of(backend, pool, [single, mix, tags])

    return train


def test_the_emulated_kernel_passes_with_a_fault_that_names_nothing(train_with):
    assert [outcome.epochs for outcome in train_with("train.h:1")] == [1, 2, 1]
    assert BARRIERS
    assert ARRAYS


@pytest.mark.parametrize("barrier", BARRIERS)
def test_the_emulated_kernel_fails_without_a_barrier(train_with, barrier):
    with pytest.raises(MorphstoreError, match=r"a race with|a read before any write"):
        train_with(barrier)


def test_a_shuffle_orders_no_emulated_memory(train_with):
    """Without this barrier, shuffles still lie between one row's reads and the next's writes."""
    (barrier,) = (place for place, comment in BARRIERS.items() if "row's Z" in comment)
    with pytest.raises(MorphstoreError, match=r"a race with a read: .* of `projected`"):
        train_with(barrier)


@pytest.mark.parametrize("array", ARRAYS)
def test_the_emulated_kernel_fails_one_element_past_an_array(train_with, array):
    with pytest.raises(MorphstoreError, match=rf"out of bounds: .* of `{array}`"):
        train_with(array)


@pytest.mark.parametrize("shape", ["plain", "1-layer"])
@pytest.mark.parametrize("product", ["f16", "bf16"])
def test_the_emulated_kernel_fails_with_two_fragment_lanes_swapped(product, shape, monkeypatch):
    monkeypatch.setenv("MORPHSTORE_FAULT", product)
    with pytest.raises(AssertionError, match=r"\+-"):
        suite.test_each_gradient(EMULATED, SHAPES[shape], extra=1)
