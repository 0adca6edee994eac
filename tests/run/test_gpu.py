"""Whole sweeps on an emulated GPU."""

import gc
import re
from itertools import count

import pytest
import torch
from support import models, stores
from support.tasks import ROWS

import morphstore
from morphstore import InputError, MorphstoreError, StoreError
from morphstore.encoders.packed import PackedPass
from morphstore.probes.cuda.backend import CudaBackend
from morphstore.run import plan
from morphstore.store.rows import TensorRows

VIEW_BYTES = ROWS * models.LAYERS * (2 * 32 + 4)  # padded values, and a scale


@pytest.fixture
def flags(quick, gpu):
    """Four views that train on the uploaded rows themselves."""
    short = {"max_epochs": 1, "seeds": 1, "head": "linear", "protocol": "paper"}
    return quick | short | {"perturb": "none,targ,l1,r1"}


@pytest.mark.parametrize("protocol", ["paper", "auto"])
def test_an_emulated_sweep_agrees_with_the_cpu(task, flags, protocol):
    flags |= {"protocol": protocol}
    cuda, cpu = (morphstore.sweep(task, **flags, backend=name) for name in ("auto", "cpu"))
    assert (set(cuda["backend"]), set(cpu["backend"])) == ({"cuda"}, {"cpu"})
    assert cuda["test_accuracy"].tolist() == pytest.approx(cpu["test_accuracy"].tolist(), abs=0.026)


def test_emulated_streaming_keeps_rows_off_the_host(task, flags, gpu, monkeypatch):
    kept = morphstore.sweep(task, **flags, store="kept")
    gpu.log.clear()
    monkeypatch.delattr(TensorRows, "fetch")
    assert morphstore.sweep(task, **flags, extract="stream").equals(kept)
    assert gpu.logged("upload") == stores.segments() == []


def test_the_next_unit_is_uploaded_while_the_emulated_kernel_runs(task, flags, gpu, monkeypatch):
    wanted = morphstore.sweep(task, **flags, store="whole")
    morphstore.extract(task, **flags)
    gpu.log.clear()
    monkeypatch.setattr(plan, "_UNIT_BYTES_PER_WORKER", 1)
    assert morphstore.sweep(task, **flags).equals(wanted)
    threads = [name.partition("-")[0] for name in gpu.logged("upload")]  # that started the reader
    first_units = threads.count("MainThread")
    assert 0 < first_units < len(threads) / 2
    assert "MainThread" not in threads[first_units:]


def test_units_are_sized_to_the_emulated_devices_memory(task, flags, gpu):
    morphstore.sweep(task, **flags, store="roomy")
    assert gpu.logged("launch") == [2]
    gpu.log.clear()
    gpu.free_memory = lambda: 4 * ROWS * models.LAYERS * models.DIM * 2
    morphstore.sweep(task, **flags)
    assert gpu.logged("launch") == [1, 1, 1, 1]
    gpu.free_memory = lambda: 10
    with pytest.raises(StoreError, match="the cuda backend has 10 bytes free"):
        morphstore.sweep(task, **flags, store="tiny")


@pytest.mark.parametrize("extract", [pytest.param("keep", marks=pytest.mark.full), "stream"])
def test_emulated_memory_that_runs_out_at_any_point_loses_nothing(
    task, flags, gpu, monkeypatch, extract
):
    flags |= {"extract": extract}
    wanted = morphstore.sweep(task, **flags, store="roomy")
    monkeypatch.setattr(plan, "_UNIT_BYTES_PER_WORKER", ROWS * models.LAYERS * models.DIM * 2)
    for stream in (gpu.uploads, gpu.work):
        empty = stream.empty
        for victim in count():
            calls = count()

            def refuse_once(*arguments, calls=calls, victim=victim, empty=empty):
                gpu.capacity = 0 if next(calls) == victim else 1 << 30
                try:
                    return empty(*arguments)
                finally:
                    gpu.capacity = 1 << 30

            gpu.log.clear()
            with monkeypatch.context() as patch:
                patch.setattr(stream, "empty", refuse_once)
                store = f"{stream is gpu.work}{victim}"
                assert morphstore.sweep(task, **flags, store=store).equals(wanted)
            if not gpu.logged("refused"):
                break
        assert victim >= 4


def test_a_unit_that_leaves_the_emulated_kernel_no_room_is_freed_and_halved(
    task, flags, gpu, request
):
    wanted = morphstore.sweep(task, **flags, store="roomy")
    gpu.free_memory = lambda: 1 << 30  # another process takes it after the plan is made
    gpu.capacity = 4 * VIEW_BYTES  # the rows that views share leave less than a workspace
    gpu.log.clear()
    gc.disable()  # the rows must go as soon as the error is handled
    request.addfinalizer(gc.enable)
    assert morphstore.sweep(task, **flags).equals(wanted)
    assert gpu.logged("refused")[:2] == ["one probe", "one probe"]
    assert len(gpu.logged("launch")) > 1
    gpu.capacity = VIEW_BYTES - 1
    with pytest.raises(MorphstoreError, match="too little free memory for the rows"):
        morphstore.sweep(task, **flags, store="tiny")


def test_a_small_task_whose_z_scores_do_not_fit_beside_its_rows_goes_on_with_fewer(
    task, flags, gpu
):
    flags |= {"protocol": "auto"}
    wanted = morphstore.sweep(task, **flags, store="roomy")
    gpu.free_memory = lambda: 1 << 30
    gpu.capacity = 6 * VIEW_BYTES
    assert morphstore.sweep(task, **flags).equals(wanted)
    assert "the rows" in gpu.logged("refused")


@pytest.mark.parametrize("message", ["CUDA out of memory", "CUBLAS_STATUS_ALLOC_FAILED"])
def test_an_emulated_encoder_that_runs_out_of_memory_halves_its_batch(
    task, quick, monkeypatch, message
):
    wanted, run = morphstore.sweep(task, **quick, store="roomy"), PackedPass.__call__
    tokens, limit = [], 200

    def cramped(self, batch, depth):
        tokens.append(len(batch.sentences.values))
        if tokens[-1] > limit:
            raise RuntimeError(message)
        return run(self, batch, depth)

    monkeypatch.setattr(PackedPass, "__call__", cramped)
    assert morphstore.sweep(task, **quick).equals(wanted)
    assert 1 <= sum(size > limit for size in tokens) <= 8
    limit = 1
    with pytest.raises(MorphstoreError, match="too little free memory for encoding a sentence"):
        morphstore.extract(task, **quick, store="tiny")


def test_ctrl_c_in_an_emulated_sweep_keeps_results_and_frees_the_device(
    task, flags, gpu, monkeypatch
):
    morphstore.extract(task, **flags)
    monkeypatch.setattr(plan, "_UNIT_BYTES_PER_WORKER", 1)
    train = CudaBackend.train

    def interrupted(*arguments):
        train(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(CudaBackend, "train", interrupted)
        with pytest.raises(KeyboardInterrupt):
            morphstore.sweep(task, **flags)
    assert morphstore.sweep(task, **flags, dry_run=True)["probes_to_train"][0] == 3
    gpu.uploads.mark()()
    assert not gpu.held


def test_a_failed_emulated_self_check_is_said_once_and_torch_trains(
    task, quick, checked_gpu, notices, monkeypatch
):
    monkeypatch.setenv("MORPHSTORE_FAULT", "f16")
    monkeypatch.setattr(plan, "_UNIT_BYTES_PER_WORKER", 1)
    table = morphstore.sweep(task, **quick, perturb="none,targ", backend="cuda")
    assert set(table["backend"]) == {"torch"}
    assert len(re.findall("failed its self-check", notices.text)) == 1


def test_emulated_results_can_be_read_where_there_is_no_gpu(task, flags):
    flags |= {"backend": "cuda"}
    table = morphstore.sweep(task, **flags)
    assert morphstore.sweep(task, **flags, device="cpu").equals(table)
    with pytest.raises(InputError, match="cuda cannot run here"):
        morphstore.sweep(task, **flags | {"seeds": 2}, device="cpu")


def test_own_arrays_train_on_the_emulated_gpu_if_they_fit(gpu, notices):
    rows = torch.randn(60, 2, 5, generator=torch.Generator().manual_seed(0)).numpy()
    split = ["train"] * 40 + ["dev"] * 10 + ["test"] * 10
    for backend in ("cuda", "cpu"):
        table = morphstore.train_probes(
            rows, rows[:, 1, 0] > 0, split, layers=1, head="linear", lr=0.1, seeds=1
        )
        assert table["backend"].tolist() == [backend]
        assert table["test_accuracy"][0] >= 0.9
        gpu.capacity = 1000
    assert "do not fit the GPU" in notices.text
