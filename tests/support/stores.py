"""Stores of generated rows, and ways to look at a store from outside."""

import warnings
from pathlib import Path

import numpy as np
import torch

from morphstore.store.catalog import EncoderRecord
from morphstore.store.root import Store
from morphstore.store.rows import Rows, TensorRows
from morphstore.store.segment import Origin

ENCODER = EncoderRecord(
    {"weights": "made up", "precision": "float32", "storage": "float16"},
    "made-up",
    3,
    8,
    False,
    0.0,
)
SENTENCES = np.array([1, 2, 3], np.uint64)
DEFAULT = Path("morphstore.zarr")
_INTERVAL = ["test_accuracy_low", "test_accuracy_high"]  # which follows from the scores


def new_store(root=DEFAULT):
    store = Store(root)
    store.create()
    store.catalog.add_encoder(ENCODER)
    return store


def generated(count, seed=0):
    chance = np.random.default_rng(seed)
    keys = chance.integers(2**64, size=(count, 2), dtype=np.uint64)
    return keys, chance.normal(size=(count, ENCODER.layers, ENCODER.dim)).astype(np.float32)


def stored_form(activations):
    return TensorRows.of(torch.from_numpy(activations)).on_host()


def put(store, keys, activations, sentences=SENTENCES):
    origins = [Origin(f"sentence {i} é", i % 2, "last") for i in range(len(keys))]
    with store.features.writer(ENCODER, sentences) as writer:
        writer.append(keys, stored_form(activations), origins)


def get(store, keys, layers=(0, 1, 2), sentences=SENTENCES, encoder=ENCODER):
    lookup = store.features.lookup(encoder, sentences, keys, layers)
    assert not len(lookup.missing)
    rows = Rows.empty(len(keys), len(layers), encoder.dim, lookup.segments[0].record["storage"])
    for places, block in lookup.read():
        rows[places] = block
    return rows


def segments(root=DEFAULT):
    return sorted(root.glob("features/*/*/*.zarr"))


def walked(root=DEFAULT):
    """The segments that stock zarr finds from the root."""
    import zarr

    with warnings.catch_warnings(action="ignore"):  # of each record that it passes
        members = zarr.open(root, mode="r").members(max_depth=None)
    return sorted((root / name).parent for name, _ in members if name.endswith("/activations"))


def shard(segment):
    return segment / "activations" / "c.0.0.0"


def snapshot(root=DEFAULT):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def flip(path, at=None):
    data = bytearray(path.read_bytes())
    data[len(data) // 2 if at is None else at] ^= 1
    path.write_bytes(data)


def assert_alike(table, wanted):
    """Two sweeps of toy tasks, whose rows may have been encoded in other batches.

    That moves a value by a rounding at most, which may tip one example: of 20 in dev, 40 in test.
    """
    scores = ["dev_accuracy", "test_accuracy", "test_f1", *_INTERVAL]
    assert table.drop(columns=scores).equals(wanted.drop(columns=scores))
    assert (table["dev_accuracy"] - wanted["dev_accuracy"]).abs().max() <= 1.001 / 20
    assert (table["test_accuracy"] - wanted["test_accuracy"]).abs().max() <= 1.001 / 40


def begins_with(more, fewer):
    """Whether a sweep with more seeds kept the probes of one with fewer. Its intervals differ."""
    kept = fewer.columns.drop(_INTERVAL)
    return more[kept][: len(fewer)].equals(fewer[kept])
