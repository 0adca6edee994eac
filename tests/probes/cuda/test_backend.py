"""Launches, memory and Ctrl-C. The kernel's arithmetic is in test_conformance.py."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from support.gpu import LazyStream, emulated_backend
from support.problems import Shape, problem
from support.trainers import outcomes_of

from morphstore import MorphstoreError
from morphstore.errors import NoRoomError
from morphstore.probes.cuda import backend as cuda
from morphstore.probes.spec import Pool
from morphstore.store.rows import TensorRows


@pytest.fixture
def backend(monkeypatch):
    """Each launch has one probe for each of two blocks."""
    monkeypatch.setattr(cuda, "_BLOCK_WORK", 1)
    return emulated_backend()


def seeds(count):
    pool, probe = problem(Shape(dim=20), train=13, max_epochs=1)
    return pool, [replace(probe, spec=replace(probe.spec, seed=seed)) for seed in range(count)]


def weights(outcomes):
    return [outcome.weights.tobytes() for outcome in outcomes]


def test_emulated_launches_are_cut_by_their_work(backend, monkeypatch):
    pool, probes = seeds(9)
    monkeypatch.setattr(cuda, "_BLOCK_WORK", 3 * 13 * 20)
    assert [len(part) for part in backend._cut(pool, probes)] == [6, 3]
    joined = [replace(probe, spec=replace(probe.spec, concat=True)) for probe in probes]
    assert [len(part) for part in backend._cut(pool, joined)] == [2, 2, 2, 3]
    tags = [replace(probe, classes=1500) for probe in probes]
    assert [len(part) for part in backend._cut(pool, tags)] == [2, 2, 2, 3]


def test_an_emulated_launch_is_queued_before_the_last_is_reported(backend):
    pool, probes = seeds(6)
    queued = []
    backend.train(pool, probes, lambda *_: queued.append(len(backend.gpu.logged("launch"))))
    assert queued == [2, 2, 3, 3, 3, 3]


def test_ctrl_c_keeps_the_emulated_launches_under_way_and_starts_no_more(backend):
    pool, probes = seeds(12)
    finished = []

    def interrupt(index, outcome):
        finished.append(index)
        if index == 0:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        backend.train(pool, probes, interrupt)
    assert finished == [0, 1, 2, 3]


def test_short_emulated_memory_runs_fewer_blocks_for_the_same_bits(backend):
    pool, probes = seeds(8)
    probes = [replace(probe, details=False) for probe in probes]
    pool, wide = backend.upload(pool), replace(backend, workers=8)
    wanted = outcomes_of(wide, pool, probes)
    batch = backend.gpu.kernel.Batch(pool, probes)
    held = sum(backend.gpu.held.values())
    backend.gpu.capacity = held + batch.bytes + 3 * batch.block_bytes
    got = outcomes_of(wide, pool, probes)
    assert backend.gpu.logged("launch") == [8, 2]
    assert [o.test_loss.tolist() for o in got] == [o.test_loss.tolist() for o in wanted]

    backend.gpu.capacity = held + batch.bytes + batch.block_bytes - 1
    with pytest.raises(NoRoomError, match="too little free memory for one probe"):
        outcomes_of(wide, pool, probes)


def test_rows_reach_the_emulated_device_alike_from_the_host_and_from_an_encoder(backend):
    activations = torch.randn(6, 2, 33, generator=torch.Generator().manual_seed(0))
    activations[4, 1] *= 1e6
    rows = TensorRows.of(activations)
    buffer = backend.buffer(12, 2, 33)
    buffer.put(6, rows)
    buffer.put(0, rows.on_host())
    pool = buffer.pool()
    assert pool.values.equal(rows.values.repeat(2, 1, 1))
    assert pool.scales.equal(rows.scales.repeat(2, 1))
    assert not pool.values.as_strided((12, 2, 31), (128, 64, 1), 33).any()


def test_float32_rows_beyond_float16_train_on_the_emulated_device(backend):
    pool, probes = seeds(1)
    small = [replace(probes[0], layer_scales=np.full(3, 2.0**-20, np.float32))]
    huge = Pool(pool.values.astype(np.float32) * 2.0**20)
    assert weights(outcomes_of(backend, huge, small)) == weights(outcomes_of(backend, pool, probes))


def test_the_emulated_binding_refuses_a_pool_that_is_not_padded(backend):
    pool, probes = seeds(1)
    unpadded = Pool(torch.tensor(pool.values), torch.ones(pool.values.shape[:2]))
    with pytest.raises(ValueError, match="padded"):
        outcomes_of(backend, unpadded, probes)


def test_a_fault_of_the_emulated_device_gets_one_message(backend, monkeypatch):
    def fault(*arguments):
        raise RuntimeError("CUDA error: an illegal memory access\nCompile with...")

    monkeypatch.setattr(LazyStream, "launch", fault)
    with pytest.raises(MorphstoreError, match=r"GPU failed \(CUDA .* access\)\..*--backend cpu"):
        outcomes_of(backend, *seeds(1))
