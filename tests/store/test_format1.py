"""format1/ holds a store of format 1, and the tables that it gave. Never write it again.

It has the rows and results of a tiny random model, and one generated segment with scales.
"""

import errno
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import zarr
from numpy.testing import assert_array_equal
from support import stores
from support.tasks import ROWS

import morphstore
from morphstore.store.folder import Folder
from morphstore.store.root import Store

ROOT = Path("store.zarr")


@pytest.fixture(autouse=True)
def _copy(_own_folder):
    shutil.copytree(Path(__file__).with_name("format1"), ".", dirs_exist_ok=True)


def test_every_record_verifies():
    checks = morphstore.store_verify(ROOT)
    assert set(checks["status"]) == {"ok"}
    assert set(checks["kind"]) == {"name", "encoder", "shelf", "segment", "ledger part", "task"}


@pytest.mark.parametrize("verb", ["sweep", "shapley"])
def test_its_results_are_found_and_give_the_same_tables(verb):
    before = stores.snapshot(ROOT)
    getattr(morphstore, verb)("study.toml", protocol="paper", out="now.csv")
    then = pd.read_csv(f"{verb}.csv")
    then = then.drop(columns=then.filter(regex="_low|_high|seed_error").columns)  # not stored
    pd.testing.assert_frame_equal(pd.read_csv("now.csv")[then.columns], then)
    assert stores.snapshot(ROOT) == before


def test_its_rows_are_found_and_train_to_the_same_scores():
    shutil.rmtree(ROOT / "ledger")
    flags = {"protocol": "paper", "extract": "never", "backend": "torch"}
    scores = morphstore.sweep("study.toml", **flags)["test_accuracy"]
    wanted = pd.read_csv("sweep.csv")["test_accuracy"]
    assert scores.tolist() == pytest.approx(wanted.tolist(), abs=0.026)  # one of 40 examples


def test_its_scales_and_examples_are_read():
    store = Store(ROOT)
    (encoder,) = (each for each in store.catalog.encoders() if each.name == "made-up")
    (path,) = ROOT.glob(f"features/{encoder.fingerprint}/*/*.zarr")
    group = zarr.open_group(path, mode="r")
    rows = stores.get(store, group["key"][:], encoder=encoder)
    assert_array_equal(rows.values, group["activations"][:])
    assert_array_equal(rows.scales, group["scale"][:])
    assert len(store.catalog.examples(next(ROOT.glob("tasks/*")).name)) == ROWS


def test_its_export_opens_by_its_own_study_file():
    morphstore.store_import("export.zip", store="other")
    then, now = pd.read_csv("sweep.csv"), morphstore.sweep("other/studies/export.toml")
    assert now["test_accuracy"].tolist() == pytest.approx(then["test_accuracy"].tolist())


@pytest.mark.parametrize("source", ["store", "export"])
def test_results_lists_every_result_with_no_flags_and_writes_nothing(source):
    if source == "export":
        shutil.rmtree(ROOT)
        morphstore.store_import("export.zip", store=ROOT)
    before = stores.snapshot(ROOT)
    morphstore.results(store=ROOT, out="now.csv")
    assert stores.snapshot(ROOT) == before
    then, now = pd.read_csv("sweep.csv"), pd.read_csv("now.csv")
    then = then.drop(columns=[*then.filter(regex="_low|_high").columns, "model"])
    order = ["perturbation", "layers", "seed"]
    then, now = (t[then.columns].sort_values(order, ignore_index=True) for t in (then, now))
    pd.testing.assert_frame_equal(now, then)


def test_its_columns_are_those_of_the_json_that_each_key_hashes():
    ledger = Store(ROOT).ledger
    rows = ledger.table(next(ROOT.glob("ledger/*")).name).to_pylist()
    assert len(rows) == len(pd.read_csv("sweep.csv"))
    for row in rows:
        settings, learner = json.loads(row["settings"]), json.loads(row["learner"])
        cells = row | learner | {"task": settings["task"], "protocol": int(row["protocol"])}
        assert {name: cells[name] for name in settings} == settings
        assert learner.keys() in ({"encoder"}, {"baseline"})


@pytest.mark.parametrize("write", ["rows", "results", "repair"])
def test_it_is_upgraded_by_its_first_write_and_loses_nothing(write):
    morphstore.store_verify(ROOT)
    assert (Store(ROOT).format, list(ROOT.glob("features/*/zarr.json"))) == (1, [])
    before = morphstore.results(store=ROOT, seeds=1)
    if write == "rows":
        stores.put(Store(ROOT), *stores.generated(2))
    elif write == "results":
        morphstore.sweep("study.toml", model="majority", train_size=7)
    else:
        morphstore.store_verify(ROOT, repair=True)
    assert (Store(ROOT).format, len(stores.walked(ROOT))) == (3, 2 + (write == "rows"))
    after = morphstore.results(store=ROOT, seeds=1).query("train_size != 7")
    pd.testing.assert_frame_equal(after.reset_index(drop=True), before)
    assert set(morphstore.store_verify(ROOT)["status"]) == {"ok"}


def test_a_finished_sweep_reads_it_though_it_cannot_be_written(monkeypatch):
    def refuse(*arguments, **keywords):
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(Folder, "write", refuse)
    labelled = ["tiny=example/tiny-bert", "majority"]  # a new label is something to record
    now = morphstore.sweep("study.toml", protocol="paper", model=labelled)
    assert now["test_accuracy"].tolist() == pytest.approx(
        list(pd.read_csv("sweep.csv")["test_accuracy"])
    )
    with pytest.raises(morphstore.StoreError, match="Cannot write to the store"):
        morphstore.sweep("study.toml", model="majority", train_size=7)
