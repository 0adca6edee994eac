"""Reading rows in either layout, in stretches, and no more bytes than are asked for."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal
from support import stores
from support.stores import SENTENCES

from morphstore import DamageError
from morphstore.store import bucket, shard
from morphstore.store.files import DataFile
from morphstore.store.root import Store
from morphstore.store.rows import Rows
from morphstore.store.segment import Origin

ENCODER = replace(stores.ENCODER, layers=7)


def write(store, count, encoder=ENCODER, layers=range(7)):
    chance = np.random.default_rng(count)
    keys = chance.integers(2**64, size=(count, 2), dtype=np.uint64)
    values = chance.integers(-127, 128, (count, len(layers), encoder.dim)).astype(encoder.storage)
    rows = Rows(values, chance.uniform(1, 2, values.shape[:2]).astype(np.float32))
    with store.features.writer(encoder, SENTENCES, layers) as writer:
        writer.append(keys, rows, [Origin("a", 0, "last")] * count)
    return keys, rows


@pytest.mark.parametrize("storage", ["float16", "int8"])
@pytest.mark.parametrize("held", [[4], [1, 2, 5], list(range(7))])
def test_any_rows_and_layers_come_back_in_stretches(storage, held, monkeypatch):
    store, chance = stores.new_store(), np.random.default_rng(0)
    encoder = replace(ENCODER, identity=ENCODER.identity | {"storage": storage})
    keys, rows = write(store, 300, encoder, held)
    assert_array_equal(zarr.open_group(stores.segments()[0], mode="r")["activations"], rows.values)
    for _ in range(20):
        monkeypatch.setattr(shard, "_STRETCH_BYTES", int(chance.integers(1, 10_000)))
        some = chance.choice(300, chance.integers(1, 600))
        columns = chance.permutation(len(held))[: chance.integers(1, len(held) + 1)]
        back = stores.get(store, keys[some], [held[n] for n in columns], encoder=encoder)
        assert_array_equal(back.values, rows.values[some][:, columns])
        assert_array_equal(back.scales, rows.scales[some][:, columns])


def test_a_repeated_row_does_not_stand_in_for_one_that_is_skipped():
    keys, rows = write(store := stores.new_store(), 5)
    back = stores.get(store, keys[[0, 0, 2]], range(7), encoder=ENCODER)
    assert_array_equal(back.values, rows.values[[0, 0, 2]])


def test_one_layer_reads_its_own_bytes(place, monkeypatch):
    keys, rows = write(store := stores.new_store(place), 640)
    sizes, pread, get = [], os.pread, bucket.Bucket._get

    def ranged(self, path, **options):
        data = get(self, path, **options)
        sizes.extend([len(data)] if options else [])
        return data

    monkeypatch.setattr(os, "pread", lambda *words: sizes.append(words[1]) or pread(*words))
    monkeypatch.setattr(bucket.Bucket, "_get", ranged)
    for layers in ([3], [0, 6], list(range(7))):
        sizes.clear()
        back = stores.get(store, keys, layers, encoder=ENCODER)
        assert_array_equal(back.values, rows.values[:, layers])
        assert sum(sizes) == back.values.nbytes + 4 * 10 * len(layers)


def test_a_layer_that_is_read_alone_is_checked_and_others_are_not_in_its_way():
    keys, rows = write(store := stores.new_store(), 64)
    stores.flip(stores.shard(stores.segments()[0]), 3 * (64 * ENCODER.row_bytes(1) + 4))
    assert_array_equal(stores.get(store, keys, [2], encoder=ENCODER).values, rows.values[:, [2]])
    with pytest.raises(DamageError, match="fails its checksum at byte 3084"):
        stores.get(store, keys, [3], encoder=ENCODER)


@pytest.mark.parametrize("layers", [[2, 3, 4], range(7)])
def test_a_run_of_chunks_passes_in_one_step_unless_any_part_is_wrong(layers, monkeypatch):
    keys, _ = write(store := stores.new_store(), 64)
    (stretch,) = store.features.lookup(ENCODER, SENTENCES, keys, layers).stretches()
    with monkeypatch.context() as patch:
        patch.delattr(DataFile, "_check")
        stretch.read()
    path, size = stores.shard(stores.segments()[0]), 64 * ENCODER.row_bytes(1) + 4
    whole = np.frombuffer(path.read_bytes(), np.uint8)
    for part in (slice(None), slice(-4), slice(-4, None), slice(7, 8)):
        for swap in (True, False):
            data = whole.copy()
            chunks = data[: 7 * size].reshape(7, size)
            chunks[[2, 4], part] = chunks[[4, 2], part] if swap else chunks[[2, 4], part] ^ 1
            path.write_bytes(data)
            with pytest.raises(DamageError, match="fails its checksum"):
                stretch.read()


def test_a_system_that_reads_in_pieces_loses_nothing(monkeypatch):
    keys, rows = write(store := stores.new_store(), 70)
    pread = os.pread
    monkeypatch.setattr(os, "pread", lambda file, size, at: pread(file, min(size, 1000), at))
    assert_array_equal(stores.get(store, keys, range(7), encoder=ENCODER).values, rows.values)


@pytest.mark.parametrize("layers", [(1,), (2, 0), (0, 1), (0, 1, 2)])
def test_old_and_new_segments_serve_one_lookup(place, layers):
    old = Path(shutil.copytree(Path(__file__).with_name("format2.zarr"), "old"))
    files = Store(place).files
    for path, data in stores.snapshot(old).items():
        files.write(files.root / path.relative_to(old), data)
    store, parts = Store(place), [stores.generated(2), stores.generated(70, seed=1)]
    assert store.format == 2
    stores.put(store, *parts[1])
    keys, rows = map(np.concatenate, zip(*parts, strict=True))
    assert_array_equal(stores.get(store, keys, layers).values, np.float16(rows[:, layers]))
    assert Store(place).format == 3
