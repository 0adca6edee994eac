"""The encoder on a GPU: its calls and waits under fake tensors, and its rows on hardware."""

from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from support import gpu, models
from support.encoding import encode, encoder_of
from support.fake_tensors import DEVICE, fake_gpu

from morphstore.encoders import forward
from morphstore.encoders.packed import PackedPass
from morphstore.encoders.requests import Request
from morphstore.transfers import download, upload

WORDS = ("Rome", *("so", "we", "go", "to") * 2)
# Each sentence has a length of its own.
REQUESTS = [
    Request(WORDS[:size], 0, pooling) for size in range(1, 10) for pooling in ("last", "mean")
]
PACKED = [models.save_bert, models.save_roberta]
PLAIN = [models.save_data2vec, models.save_gpt2, models.save_llama, models.save_t5]


@pytest.fixture(autouse=True)
def _several_batches(monkeypatch):
    monkeypatch.setattr(forward, "_GPU_BATCH_TOKENS", 40)


@pytest.mark.parametrize("save", PACKED + PLAIN)
def test_a_batch_has_one_wait_and_one_attention_call_for_each_layer(save):
    folder = save(Path("m"))
    expected = encode(encoder_of(folder, plain=True), REQUESTS)
    with fake_gpu() as card:
        encoder = encoder_of(folder, device="cuda")
        assert isinstance(encoder.forward, PackedPass) == (save in PACKED)
        card.forget()
        batches = list(encoder.encode(REQUESTS))
        assert card.waits == ["event"] * len(batches)
        assert card.idle == 1  # at the end: until then, the next batch was queued
        assert card.attention == [False] * (len(batches) * (models.LAYERS - 1))
        for indices, rows in batches:
            assert rows.is_cuda
            assert_allclose(rows.cpu().numpy(), expected[indices], atol=1e-4)
    assert 1 < len(batches) < len(WORDS)


@pytest.mark.parametrize(
    ("act", "waits"),
    [
        (lambda x: x.sum().item(), 1),
        (lambda x: x.cpu(), 1),
        (lambda x: x[[0, 1]], 1),
        (lambda x: x[x > 0], 1),
        (lambda x: torch.ones(2).to(x.device), 1),
        (lambda x: download(x + 1)(), 1),
        (lambda x: download(x + upload(np.ones(3), x.device)), 0),
    ],
)
def test_the_count_sees_each_way_to_wait(act, waits):
    with fake_gpu() as card:
        act(upload(np.arange(3.0), DEVICE))
    assert len(card.waits) == waits


@pytest.mark.skipif(not gpu.present(), reason="there is no GPU")
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("save", PACKED + PLAIN)
def test_hardware_gives_the_cpus_rows_and_waits_only_for_events(save, precision):
    folder = save(Path("m"))
    expected = encode(encoder_of(folder, plain=True), REQUESTS)
    encoder = encoder_of(folder, precision, device="cuda")
    assert isinstance(encoder.forward, PackedPass) == (save in PACKED)
    torch.cuda.set_sync_debug_mode("error")
    try:
        batches = list(encoder.encode(REQUESTS))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    order, rows = np.concatenate([b[0] for b in batches]), torch.cat([b[1] for b in batches])
    error = np.linalg.norm(rows.cpu().numpy() - expected[order]) / np.linalg.norm(expected)
    assert error < (1e-4 if precision == "float32" else 0.05)
