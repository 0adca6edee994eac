"""A base store, and a store that a group writes to."""

import errno
import os
from pathlib import Path

import pytest
from support import stores
from support.tasks import ROWS

import morphstore

LAB = Path("lab.zarr")


def test_a_base_supplies_rows_and_results_and_is_never_written(task, quick, encoded):
    morphstore.sweep(task, **quick, store=LAB)
    before, wider = stores.snapshot(LAB), quick | {"seeds": 3, "perturb": "none,l1"}
    wanted = morphstore.sweep(task, **wider, store="alone")
    encoded.clear()
    assert morphstore.sweep(task, **wider | {"precision": "auto"}, base=LAB).equals(wanted)
    assert len(encoded) == ROWS
    assert morphstore.store_ls()["rows"].tolist() == [ROWS, 4]

    morphstore.store_prune(max_size="0")
    morphstore.store_export(task, **wider, base=LAB, out="all.zip")
    assert morphstore.store_import("all.zip", store="laptop")["results"].tolist() == [6]
    assert stores.snapshot(LAB) == before


def test_a_base_alone_gives_shapley_values_and_tasks(task, quick, monkeypatch):
    flags = quick | {"shapley": "sides"}
    morphstore.sweep(task, **flags, store=LAB)
    wanted = morphstore.shapley(task, **flags, store=LAB)
    monkeypatch.setenv("MORPHSTORE_BASE", str(LAB))
    assert morphstore.shapley("stored:", **flags).equals(wanted)
    assert not stores.DEFAULT.exists()
    with pytest.raises(morphstore.StoreError, match="lacks results"):
        morphstore.shapley(task, **flags, base="")


def test_advice_keeps_the_base_and_damage_names_it(task, quick):
    with pytest.raises(morphstore.StoreError, match="--base: there is no store at typo"):
        morphstore.sweep(task, **quick, base="typo")
    morphstore.extract(task, **quick, store=LAB)
    with pytest.raises(morphstore.StoreError, match=f"morphstore sweep .*--base {LAB}"):
        morphstore.shapley(task, **quick, base=LAB)
    stores.flip(stores.shard(stores.segments(LAB)[0]), 0)
    with pytest.raises(morphstore.DamageError, match=f"--repair --store {LAB}"):
        morphstore.sweep(task, **quick, base=LAB)


@pytest.mark.parametrize("mask", [0o002, 0o077])
def test_every_file_and_folder_takes_the_umask(task, quick, mask):
    before = os.umask(mask)
    try:
        morphstore.sweep(task, **quick | {"precision": "auto"}, shard="1/1")
        stores.flip(stores.shard(stores.segments()[0]))
        morphstore.store_verify(repair=True)
    finally:
        os.umask(before)
    modes = {(p.is_dir(), p.stat().st_mode & 0o777) for p in stores.DEFAULT.rglob("*")}
    assert modes == {(True, 0o777 & ~mask), (False, 0o666 & ~mask)}


def test_a_file_that_nfs_calls_stale_is_gone_and_not_damaged(task, quick, monkeypatch):
    wanted = morphstore.sweep(task, **quick, store="alone")
    morphstore.extract(task, **quick)
    (segment,), open_file = stores.segments(), Path.open

    def pruned_elsewhere(path, *arguments, **options):
        if path == stores.shard(segment):
            segment.with_suffix(".json").unlink()
            raise OSError(errno.ESTALE, os.strerror(errno.ESTALE))
        return open_file(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", pruned_elsewhere)
    assert morphstore.sweep(task, **quick).equals(wanted)
    assert not segment.with_suffix(".json").exists()
