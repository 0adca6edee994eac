import os
import time

import pytest
from support import stores
from support.tasks import ROWS

import morphstore


@pytest.fixture
def results(task, quick):
    return morphstore.sweep(task, **quick)


def test_ls_counts_rows_and_results(results):
    listed = morphstore.store_ls()
    assert listed[["kind", "rows", "parts"]].to_numpy().tolist() == [
        ["features", ROWS, 1],
        ["results", 2, 1],
    ]
    files = stores.snapshot(stores.segments()[0]).values()
    assert listed["bytes"][0] == sum(map(len, files))
    assert listed["name"][1] == "case_noun/Toy"


def test_verify_notices_a_flipped_bit_in_every_file(results):
    assert set(morphstore.store_verify()["status"]) == {"ok"}
    before = stores.snapshot()
    for path in before.keys() - {stores.DEFAULT / "zarr.json"}:
        stores.flip(path)
        assert morphstore.store_verify()["status"].tolist().count("damaged") == 1, path
        stores.flip(path)
    assert stores.snapshot() == before


def test_after_a_repair_only_the_damaged_rows_are_encoded_again(task, quick, results, encoded):
    (first,) = stores.segments()
    morphstore.extract(task, **quick, perturb="l1")
    stores.flip(stores.shard(first), 0)
    damaged = stores.shard(first).read_bytes()
    wider = quick | {"seeds": 3, "perturb": "none,l1"}
    with pytest.raises(morphstore.DamageError):
        morphstore.sweep(task, **wider)

    assert morphstore.store_verify(repair=True)["status"].tolist().count("set aside") == 1
    assert [stores.shard(p).read_bytes() for p in stores.segments(stores.DEFAULT / "damaged")] == [
        damaged
    ]
    encoded.clear()
    assert stores.begins_with(morphstore.sweep(task, **wider), results)
    assert len(encoded) == ROWS
    assert not any(None in request.words for request in encoded)


@pytest.mark.parametrize(
    "pattern",
    [
        "names/*",
        "encoders/*",
        "features/*/[0-9a-f]*.json",
        "ledger/*/*.parquet",
        "tasks/*/*.parquet",
    ],
)
def test_other_records_are_repaired_with_no_encoding(task, quick, results, encoded, pattern):
    (path,) = stores.DEFAULT.glob(pattern)
    stores.flip(path)
    morphstore.store_verify(repair=True)
    assert stores.begins_with(morphstore.sweep(task, **quick | {"seeds": 3}), results)
    assert not encoded
    assert set(morphstore.store_verify()["status"]) == {"ok"}


def test_unpublished_data_is_collected_only_after_a_day():
    store = stores.new_store()
    for seed in range(3):
        stores.put(store, *stores.generated(2, seed))
    published, fresh, abandoned = stores.segments()
    for path in (fresh, abandoned):
        path.with_suffix(".json").unlink()
    for segment, hours in ((published, 25), (fresh, 23), (abandoned, 25)):
        for path in (segment, *segment.rglob("*")):
            os.utime(path, (time.time() - hours * 3600,) * 2)
    morphstore.store_verify()
    assert len(stores.segments()) == 3
    morphstore.store_verify(repair=True)
    assert stores.segments() == [published, fresh]


@pytest.mark.parametrize("verb", [morphstore.store_ls, morphstore.store_verify])
def test_a_mistyped_store_is_an_error(verb):
    with pytest.raises(morphstore.StoreError, match="no store at typo"):
        verb("typo")


def test_results_that_lost_their_record_are_reported_and_never_deleted(results, notices):
    (part,) = stores.DEFAULT.glob("ledger/*/*.parquet")
    part.with_suffix(".json").unlink()
    os.utime(part, (0, 0))
    morphstore.store_verify()
    assert f"{part} has no record, and is ignored" in notices.text
    morphstore.store_verify(repair=True)
    assert [path.name for path in stores.DEFAULT.rglob("damaged/**/*.parquet")] == [part.name]


def test_auto_precision_finds_rows_whose_encoder_record_was_damaged(
    task, quick, results, monkeypatch
):
    monkeypatch.setattr("morphstore.encoders.precision.fastest_precision", lambda _: "bfloat16")
    stores.flip(next(stores.DEFAULT.glob("encoders/*")))
    morphstore.store_verify(repair=True)
    plan = morphstore.sweep(task, **quick | {"precision": "auto"}, dry_run=True)
    assert plan["probes_to_train"].tolist() == [0]
