"""Named weights give the logits of the backend that trained them."""

import numpy as np
import pytest
from support import oracle

from morphstore import _core
from morphstore.probes.backends import TorchBackend, choose_backend
from morphstore.probes.cpu import CpuBackend
from morphstore.probes.spec import HEADS, Pool, Probe, ProbeSpec, Split
from morphstore.probes.weights import weights_of
from morphstore.store.rows import Rows

BUILDS = [name for name, runs in _core.builds().items() if runs]
NATIVE_HEADS = [name for name, head in HEADS.items() if not head.deep]


def check(backend, head, concat):
    chance = np.random.default_rng(0)
    scales = 2 ** chance.integers(2, size=(48, 3))
    rows = Rows(chance.normal(size=(48, 3, 40)).astype(np.float16), scales.astype(np.float32))
    split = Split(np.arange(48, dtype=np.int32), chance.integers(3, size=48, dtype=np.int32))
    spec = ProbeSpec((0, 1, 2), concat, head, lr=0.02, max_epochs=2)
    probe, outcomes = Probe(spec, 3, split, split, split, details=True), {}
    backend.train(Pool(rows.values, rows.scales), [probe], outcomes.__setitem__)
    logits = weights_of(probe, outcomes[0], 40, backend).logits(rows)
    # The tolerance of float32 for every build: a missed rounding to 16 bits is far beyond it.
    oracle.assert_near(logits, outcomes[0].test_logits, oracle.tolerance(None), "logits")
    assert logits.argmax(1).tolist() == outcomes[0].predictions.tolist()


@pytest.mark.parametrize("concat", [False, True])
@pytest.mark.parametrize("head", NATIVE_HEADS)
@pytest.mark.parametrize("build", BUILDS)
def test_cpu(build, head, concat):
    check(CpuBackend(1, build), head, concat)


@pytest.mark.parametrize("head", HEADS)
def test_torch(head):
    check(TorchBackend(device="cpu"), head, concat=False)


@pytest.mark.parametrize(("head", "concat"), [("mlp50", False), ("linear", True)])
def test_emulated_cuda(gpu, head, concat):
    backend = choose_backend("cuda", "auto", None).backend
    assert backend.name == "cuda"
    check(backend, head, concat)
