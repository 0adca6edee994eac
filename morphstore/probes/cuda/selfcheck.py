"""Comparing the kernel with the torch backend, on first use of a GPU model, driver and build.

Emulation cannot see a wrong lane layout, a race that needs real hardware, or a compiler's fault.
"""

import hashlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from morphstore import hashing, machine
from morphstore.probes.cuda.backend import CudaBackend
from morphstore.probes.reference import train_probe
from morphstore.probes.spec import Outcome, Pool, Probe, ProbeSpec, Split
from morphstore.store.rows import TensorRows

# Relative to a vector's length. 16-bit operands account for under a fifth of this, and two swapped
# lanes for over five times it.
_LIMIT = 0.03
_COMPARED = ("test_logits", "moments", "dev_loss", "layer_weights")


def mismatch(backend: CudaBackend) -> str | None:
    """Only a pass is remembered, so a failure is tried again in every process."""
    receipt = _receipt(backend)
    with suppress(OSError):
        if receipt.exists():
            return None
    if problem := compare(backend):
        return problem
    with suppress(OSError):  # with a read-only home, every process checks
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.touch()
    return None


def compare(backend: CudaBackend) -> str | None:
    """How the kernel differs from the torch backend on float16 or int8 rows, if it does."""
    pool, probes = _problem()
    rounded = TensorRows.of(torch.from_numpy(pool.values), "int8").on_host()
    as_int8 = Pool(rounded.values, rounded.scales)
    return _compare_on(backend, pool, probes) or _compare_on(backend, as_int8, probes[-2:])


def _compare_on(backend: CudaBackend, pool: Pool, probes: list[Probe]) -> str | None:
    # More probes than blocks, so that every block runs and some take a second probe.
    copies = max(2, backend.workers // len(probes) + 1)
    outcomes: dict[int, Outcome] = {}
    backend.train(pool, probes * copies, outcomes.__setitem__)
    for index, probe in enumerate(probes):
        wanted = train_probe(pool, probe, torch.device("cpu"))
        for name in _COMPARED:
            first, *others = (
                getattr(outcomes[i], name) for i in range(index, len(outcomes), len(probes))
            )
            truth = getattr(wanted, name)
            same_shape = first.shape == truth.shape
            error = np.linalg.norm(first - truth) / np.linalg.norm(truth) if same_shape else np.inf
            if not error <= _LIMIT:
                return f"{name} of head {probe.spec.head} differ from torch's by {error:.0%}"
            if not all(np.array_equal(first, other) for other in others):
                return f"{name} of head {probe.spec.head} differ between equal probes"
    return None


def _problem() -> tuple[Pool, list[Probe]]:
    """Every loop of the kernel runs more than once, and most end on a part of their step."""
    chance = np.random.default_rng(0)
    layers, dim, classes = 18, 201, 3
    labels = (np.arange(48) % classes).astype(np.int32)
    values = chance.normal(size=(len(labels), layers, dim))
    values += 0.2 * chance.normal(size=(classes, layers, dim))[labels]
    parts = np.split(np.arange(len(labels), dtype=np.int32), [36, 42])
    train, dev, test = (Split(rows, labels[rows]) for rows in parts)
    spec = ProbeSpec(tuple(range(layers)), batch_size=20, max_epochs=2)
    specs = [
        spec,
        replace(spec, head="mlp100", layers=(5,)),
        replace(spec, head="linear", layers=(2, 7)),
        replace(spec, head="linear", layers=(2, 7), concat=True),
    ]
    probes = [Probe(spec, classes, train, dev, test, details=True) for spec in specs]
    rows = np.resize(test.rows, 140)  # more than a block multiplies at once
    probes[-1] = replace(probes[-1], test=Split(rows, labels[rows]))
    scales = chance.uniform(0.5, 2, values.shape[:2]).astype(np.float32)
    return Pool(values.astype(np.float16), scales), probes


def _receipt(backend: CudaBackend) -> Path:
    kernel = backend.gpu.kernel
    build = hashlib.sha256(Path(str(kernel.__file__)).read_bytes()).hexdigest()
    name = hashing.digest([backend.gpu.name, kernel.driver_version(), build])
    return machine.cache_folder() / "self-check" / name
