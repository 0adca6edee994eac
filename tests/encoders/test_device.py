"""The encoder on a GPU: its calls and waits under fake tensors, and its rows on hardware."""

import gc
import weakref
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import pytest
import torch
import zarr
from numpy.testing import assert_allclose
from support import gpu, models, stores
from support.encoding import encode, encoder_of, resolve_model
from support.fake_tensors import DEVICE, fake_gpu

import morphstore
from morphstore.behaviour import erasers
from morphstore.behaviour.edits import Edit, editing
from morphstore.behaviour.scorer import Scorer
from morphstore.behaviour.scorings import Stimulus
from morphstore.encoders import forward
from morphstore.encoders.names import parse_name
from morphstore.encoders.packed import PackedPass
from morphstore.encoders.requests import Request
from morphstore.run import plan
from morphstore.store.root import Store
from morphstore.transfers import download, upload

WORDS = ("Rome", *("so", "we", "go", "to") * 2)
# Each sentence has a length of its own.
REQUESTS = [
    Request(WORDS[:size][::-1], size - 1, pooling)
    for size in range(1, 10)
    for pooling in ("last", "mean")
]
FAST = [models.save_bert, models.save_roberta, models.save_gpt2, models.save_llama]
PLAIN = [models.save_data2vec, models.save_t5]


@pytest.fixture(autouse=True)
def _several_batches(monkeypatch):
    monkeypatch.setattr(forward, "_GPU_BATCH_TOKENS", 40)


@pytest.mark.parametrize("save", FAST + PLAIN)
def test_a_batch_has_one_wait_and_one_attention_call_for_each_layer(save):
    folder = save(Path("m"))
    expected = encode(encoder_of(folder, plain=True), REQUESTS)
    with fake_gpu() as card:
        encoder = encoder_of(folder, device="cuda")
        assert bool(encoder.fast) == (save in FAST)
        card.forget()
        batches = list(encoder.encode(REQUESTS))
        assert card.waits == ["event"] * len(batches)
        assert card.idle == 1  # at the end: until then, the next batch was queued
        assert card.attention == [False] * (len(batches) * (models.LAYERS - 1))
        for indices, rows in batches:
            assert rows.is_cuda
            assert_allclose(rows.cpu().numpy(), expected[indices], atol=1e-4)
    assert 1 < len(batches) < len(WORDS)


@pytest.mark.parametrize("flags", [{}, {"storage": "int8", "keep_layers": "0,2"}])
def test_storing_the_rows_adds_one_wait_at_the_end(task, bert, flags, monkeypatch):
    flags = flags | {"model": bert, "precision": "float32"}
    monkeypatch.setattr(forward, "_GPU_BATCH_TOKENS", 400)
    morphstore.extract(task, **flags, device="cpu", store="cpu")
    with fake_gpu() as card:
        encode = forward.Encoder.encode
        monkeypatch.setattr(forward.Encoder, "encode", lambda *call: card.forget() or encode(*call))
        morphstore.extract(task, **flags, device="cuda", store="cuda")
    batches = len(card.attention) // (models.LAYERS - 1)
    assert card.waits == ["event"] * (batches + 1)
    assert batches > 2
    assert card.idle <= 1
    (own,), (wanted,) = (stores.segments(Path(name)) for name in ("cuda", "cpu"))
    own, wanted = (zarr.open_array(each / "activations")[:].astype(float) for each in (own, wanted))
    assert np.linalg.norm(own - wanted) < 1e-3 * np.linalg.norm(wanted)


def test_streamed_rows_reach_the_host_and_later_units_while_the_gpu_works(task, quick, monkeypatch):
    flags = quick | {"backend": "cpu", "extract": "stream", "protocol": "paper", "seeds": 1}
    flags |= {"perturb": "none,l2", "layers": "0,2"}
    monkeypatch.setattr(plan, "_UNIT_BYTES_PER_WORKER", 1)
    wanted = morphstore.sweep(task, **flags, device="cpu", store="cpu")
    passes, encode = [], forward.Encoder.encode

    def counted(*call):
        card.forget()
        batches = 0
        for batch in encode(*call):
            batches += 1
            yield batch
        passes.append((batches, list(card.waits), card.idle))

    monkeypatch.setattr(forward.Encoder, "encode", counted)
    with fake_gpu() as card:
        table = morphstore.sweep(task, **flags, device="cuda", store="cuda")
    stores.assert_alike(table, wanted)
    assert len(passes) == 2
    for batches, waits, idle in passes:
        assert batches > 3
        assert (waits, idle <= 1) == (["event"] * batches, True)


def test_a_batch_that_has_no_room_is_freed_before_its_halves_run(no_waits, monkeypatch, request):
    """Python 3.12 ties an error's frames into a cycle if a `contextmanager` raises another."""
    encoder = encoder_of(models.save_bert(Path("m")), device="cuda")
    run, failed = PackedPass.__call__, []

    def cramped(self, batch, depth):
        if not failed:
            activations = torch.empty(1, device="cuda")
            failed.append(weakref.ref(activations))
            raise torch.OutOfMemoryError("CUDA out of memory")
        assert failed[0]() is None
        return run(self, batch, depth)

    monkeypatch.setattr(PackedPass, "__call__", cramped)
    gc.disable()
    request.addfinalizer(gc.enable)
    with no_waits():
        indices = [indices for indices, _ in encoder.encode(REQUESTS)]
    assert sorted(np.concatenate(indices)) == list(range(len(REQUESTS)))


def test_a_model_that_fails_is_named_and_leaves_torch_as_it_was(monkeypatch):
    with fake_gpu():
        encoder = encoder_of(models.save_bert(Path("m")), device="cuda")
        monkeypatch.setattr(PackedPass, "__call__", lambda *call: [][0])
        with pytest.raises(morphstore.ModelError, match=r"m failed to run \(list index"):
            list(encoder.encode(REQUESTS))
    assert torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize(
    ("act", "waits"),
    [
        (lambda x: x.sum().item(), 1),
        (lambda x: x.cpu(), 1),
        (lambda x: x[[0, 1]], 1),
        (lambda x: x[x > 0], 1),
        (lambda x: torch.ones(2).to(x.device), 1),
        (lambda x: x + x.new_tensor([1, 2, 3]), 1),
        (lambda x: download(x + 1)(), 1),
        (lambda x: download(x + upload(np.ones(3), x.device)), 0),
    ],
)
def test_the_count_sees_each_way_to_wait(act, waits):
    with fake_gpu() as card:
        act(upload(np.arange(3.0), DEVICE))
    assert len(card.waits) == waits


@pytest.fixture(params=gpu.EACH_GPU)
def no_waits(request):
    """A context in which only an event may be waited for."""
    with fake_gpu() if request.param == "simulated" else nullcontext() as card:

        @contextmanager
        def checked():
            card.forget() if card else torch.cuda.set_sync_debug_mode("error")
            try:
                yield
            finally:
                if not card:
                    torch.cuda.set_sync_debug_mode("default")
            assert not card or set(card.waits) == {"event"}

        yield checked


@pytest.mark.covering
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("save", [models.save_bert, models.save_modernbert, models.save_gpt2])
def test_a_gpu_gives_the_cpus_rows(no_waits, save, precision):
    folder = save(Path("m"))
    expected = encode(encoder_of(folder, plain=True), REQUESTS)
    encoder = encoder_of(folder, precision, device="cuda")
    assert bool(encoder.fast) == (save in FAST)
    with no_waits():
        indices, batches = zip(*encoder.encode(REQUESTS), strict=True)
    error = torch.cat(batches).cpu().numpy() - expected[np.concatenate(indices)]
    limit = {"float32": 1e-4, "bfloat16": 0.05}[precision]
    assert np.linalg.norm(error) < limit * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("save", "scoring"), [(models.save_bert, "original"), (models.save_gpt2, "causal")]
)
def test_a_gpu_gives_the_cpus_scores_under_an_eraser(no_waits, save, scoring):
    name, catalog = parse_name(str(save(Path("m")))), Store(stores.DEFAULT).catalog
    model = resolve_model(name, "float32", "cpu", catalog)
    cpu, cuda = Scorer(model, "cpu"), Scorer(model, "cuda")
    rows = np.random.default_rng(0).normal(size=(40, model.encoder.dim))
    edit = Edit(1, erasers.fit(rows, np.arange(40) % 4)[0])
    sentences = cpu.tokens([Stimulus(WORDS[:size]) for size in (2, 4, 5)])
    expected = cpu.scores(sentences, scoring, edit)
    assert not np.allclose(expected, cpu.scores(sentences, scoring), rtol=0, atol=1e-3)
    with editing(cuda._encoder, edit, cuda._sample, "m"), no_waits():  # finding the layer waits
        scores = cuda.scores(sentences, scoring)
    assert_allclose(scores, expected, rtol=0, atol=1e-3)
