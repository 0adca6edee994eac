import multiprocessing
import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import xarray
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from support import stores
from support.stores import ENCODER, SENTENCES, generated, get, new_store, put

import morphstore
from morphstore import DamageError, machine
from morphstore.store import features
from morphstore.store.files import VanishedError
from morphstore.store.segment import Origin

CHUNK = 64 * ENCODER.row_bytes(1) + 4
BAND = ENCODER.layers * CHUNK


@pytest.fixture
def store():
    return new_store()


@pytest.mark.parametrize("count", [1, 63, 64, 65, 200])
def test_rows_come_back_in_any_order_and_layers(store, count):
    keys, rows = generated(count + 10)
    put(store, keys[:count], rows[:count])
    put(store, keys[count:], rows[count:])
    order = np.random.default_rng(0).integers(len(keys), size=2 * count)
    assert_array_equal(get(store, keys[order], (2, 0)).values, np.float16(rows[order][:, [2, 0]]))
    assert_array_equal(get(store, keys).values, np.float16(rows))


@pytest.mark.skipif(not hasattr(os, "posix_fadvise"), reason="the system takes no advice")
@pytest.mark.parametrize("crowded", [False, True])
def test_only_rows_that_would_crowd_memory_leave_the_cache(store, monkeypatch, crowded):
    keys, activations = generated(128)
    put(store, keys, activations)
    size = stores.shard(stores.segments()[0]).stat().st_size
    monkeypatch.setattr(machine, "free_memory", lambda: size * (1 if crowded else 3))
    ends = []
    monkeypatch.setattr(os, "posix_fadvise", lambda file, start, end, advice: ends.append(end))
    assert_array_equal(get(store, keys).values, activations.astype(np.float16))
    assert ends == ([BAND, 2 * BAND] if crowded else [])


def test_values_beyond_float16_get_a_scale(store):
    keys, rows = generated(5)
    rows[3, 1] *= 1e7
    put(store, keys, rows)
    back = get(store, keys)
    assert_allclose(back.values * back.scales[:, :, None], rows, rtol=2**-11)
    assert np.argwhere(back.scales != 1).tolist() == [[3, 1]]


@pytest.mark.parametrize("count", [3, 130])
def test_stock_zarr_and_xarray_open_a_segment(store, count):
    keys, rows = generated(count)
    put(store, keys, rows)
    (path,) = stores.segments()
    group = zarr.open_group(path, mode="r")
    assert_array_equal(group["activations"][:], np.float16(rows))
    assert_array_equal(group["key"][:], keys)
    dataset = xarray.open_zarr(path, consolidated=False, chunks=None)
    assert dataset["activations"].dims == ("row", "layer", "dim")
    assert_array_equal(dataset["activations"].sel(layer=2), np.float16(rows[:, 2]))
    assert (str(dataset["sentence"].values[1]), int(dataset["word"][1])) == ("sentence 1 é", 1)


def test_a_lookup_sees_only_its_encoder_its_layers_and_shelves_that_share_a_sentence(store):
    keys, rows = generated(4)
    put(store, keys, rows)

    def missing(encoder=ENCODER, sentences=(3, 9), layers=(0,)):
        return len(store.features.lookup(encoder, np.uint64(sentences), keys, layers).missing)

    assert missing() == 0
    assert missing(sentences=(8, 9)) == missing(layers=(0, 3)) == 4
    assert missing(replace(ENCODER, identity={"weights": "other"})) == 4


def test_a_shelf_that_lost_its_record_still_serves_other_tasks(store):
    keys, rows = generated(4)
    put(store, keys, rows)
    next(store.root.glob("features/*/[0-9a-f]*.json")).unlink()
    assert_array_equal(get(new_store(), keys, sentences=np.uint64([3, 9])).values, np.float16(rows))


def test_a_segment_closes_at_its_size(store, monkeypatch):
    keys, rows = generated(100)
    monkeypatch.setattr(features, "_SEGMENT_BYTES", 40 * ENCODER.row_bytes())
    with store.features.writer(ENCODER, SENTENCES) as writer:
        for part in np.split(np.arange(100), 5):
            writer.append(keys[part], stores.stored_form(rows[part]), [Origin("a", 0, "last")] * 20)
        assert len(store.features.lookup(ENCODER, SENTENCES, keys, (0,)).missing) == 20
    assert len(stores.segments()) == 3
    assert_array_equal(get(store, keys).values, np.float16(rows))


def test_every_file_is_synced_before_the_record_appears(store, monkeypatch):
    synced, fsync = set(), os.fsync

    def spy(descriptor):
        if not list(store.root.glob("features/*/*/[0-9a-f]*.json")):
            synced.add(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", spy)
    put(store, *generated(70))
    (path,) = stores.segments()
    assert {p.stat().st_ino for p in (path, path.parent, *path.rglob("*"))} <= synced


def test_writers_in_several_processes_lose_nothing(store):
    parts = [generated(70, seed) for seed in range(4)]
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(put, [store] * 4, *zip(*parts, strict=True)))
    for keys, rows in parts:
        assert_array_equal(get(store, keys).values, np.float16(rows))


def _swap(path, size):
    data = path.read_bytes()
    path.write_bytes(data[size : 2 * size] + data[:size] + data[2 * size :])


DAMAGE = {
    "missing": lambda path, other: path.unlink(),
    "empty": lambda path, other: path.write_bytes(b""),
    "cut": lambda path, other: path.write_bytes(path.read_bytes()[:-1]),
    "flipped": lambda path, other: stores.flip(path, 100),
    "swapped layers": lambda path, other: _swap(path, CHUNK),
    "swapped bands": lambda path, other: _swap(path, BAND),
    "another segment's": lambda path, other: shutil.copy(other, path),
    "flipped key": lambda path, other: stores.flip(path.parents[1] / "key" / "c.0.0"),
    "flipped record": lambda path, other: stores.flip(path.parents[1].with_suffix(".json")),
    "another record": lambda path, other: shutil.copy(
        other.parents[1].with_suffix(".json"), path.parents[1].with_suffix(".json")
    ),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_damage_is_an_error_that_names_the_repair(store, damage):
    keys, rows = generated(260)
    put(store, keys[:130], rows[:130])
    put(store, keys[130:], rows[130:])
    damage(*map(stores.shard, stores.segments()))
    with pytest.raises(DamageError, match=r"verify --repair --store morphstore\.zarr"):
        get(store, keys)
    assert "damaged" in morphstore.store_verify()["status"].tolist()


def test_a_segment_that_was_unpublished_is_no_damage(store):
    keys, rows = generated(5)
    put(store, keys, rows)
    lookup = store.features.lookup(ENCODER, SENTENCES, keys, (0,))
    store.files.unpublish(lookup.segments[0].path)
    with pytest.raises(VanishedError):
        list(lookup.read())
    assert len(store.features.lookup(ENCODER, SENTENCES, keys, (0,)).missing) == 5
