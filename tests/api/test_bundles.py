import shutil
import zipfile
from pathlib import Path

import ledgers
import pytest
from support import stores, studies

import morphstore
from morphstore import InputError, StoreError
from morphstore.encoders.traits import Traits
from morphstore.store.root import Store


@pytest.fixture
def cluster():
    tasks = studies.write_tasks(languages=["German", "Polish"])
    flags = {"model": studies.write_models(), "seeds": 2, "store": "cluster"}
    studies.fill(tasks, **flags)
    return tasks, flags


def contents(store):
    return {path: path.read_bytes() for path in Path(store).rglob("*") if path.is_file()}


def test_a_laptop_needs_nothing_but_the_export(task, quick, bert):
    model = shutil.copytree(bert, Path("tiny").absolute())
    flags = quick | {"model": f"{model},chlstm,majority", "max_epochs": 1, "store": "cluster"}
    flags |= {"pooling": "best", "shapley": "sides", "perturb": "none,l2"}
    morphstore.sweep(task, **flags)
    morphstore.sweep(task, **flags | {"head": "linear", "shapley": [], "pooling": "first,last"})
    morphstore.tokenizers(task, **flags)
    expected, values = morphstore.tables(task, **flags), morphstore.shapley(task, **flags)
    assert expected.keys() >= {"tokenizers", "head_differences", "shapley_sides_profile"}
    morphstore.store_export(task, **flags, out="my study.zip")
    assert not [name for name in zipfile.ZipFile("my study.zip").namelist() if "features" in name]
    for folder in (task, model, "cluster"):
        shutil.rmtree(folder)

    morphstore.store_import("my study.zip")
    study = stores.DEFAULT / "studies" / "my-study.toml"
    tables = morphstore.tables(study)
    assert [name for name in expected if not tables[name].equals(expected[name])] == []
    assert morphstore.shapley(study).equals(values)
    assert set(morphstore.store_verify()["status"]) == {"ok"}


def test_an_export_has_only_the_study_s_tasks_and_models(cluster):
    tasks, flags = cluster
    table = morphstore.store_export(
        tasks, **flags | {"model": flags["model"][0]}, language="Polish", out="a.zip"
    )
    assert table[["task", "results"]].to_numpy().tolist() == [["case_noun/Polish", 2]]
    assert morphstore.store_import("a.zip")["added"].tolist() == [2]
    assert len(Store(stores.DEFAULT).catalog.encoders()) == 1
    assert morphstore.store_export(store="cluster", out="a.zip")["results"].tolist() == [4, 4]
    assert morphstore.store_import("a.zip")["added"].tolist() == [4, 2]


def test_halves_of_a_game_merge_and_a_second_import_changes_nothing(cluster):
    tasks, flags = cluster
    studies.fill(tasks, **flags, perturb="targ,keep:0,keep:010")
    studies.fill(tasks, **flags | {"store": "other"}, perturb="keep:100,keep:001,keep:110,keep:011")
    morphstore.store_export(tasks, **flags, out="half.zip")
    morphstore.store_import("half.zip")
    with pytest.raises(StoreError, match="lacks results for 16 coalitions"):
        morphstore.shapley(tasks, **flags | {"store": None}, shapley="sides")
    morphstore.store_import("other")
    assert len(morphstore.shapley("stored:", **flags | {"store": None}, shapley="sides")) == 12
    before = contents(stores.DEFAULT)
    for source in ("half.zip", "other", stores.DEFAULT):
        assert not morphstore.store_import(source)["added"].any()
    assert contents(stores.DEFAULT) == before


def test_stores_that_exchange_results_agree_and_the_one_that_changes_says_so(cluster, notices):
    tasks, flags = cluster
    ledgers.fill(tasks, lambda grid, condition: 0.5, **flags | {"store": "later"})
    expected = morphstore.compare(tasks, **flags)
    morphstore.store_import("later", store="cluster")
    assert "now count" not in notices.text
    morphstore.store_import("cluster", store="later")
    assert "case_noun/German: both stores had 4 results that differ" in notices.text
    for store in ("cluster", "later"):
        assert morphstore.compare(tasks, **flags | {"store": store}).equals(expected)


def test_an_import_changes_neither_a_name_s_revision_nor_the_precision(
    cluster, monkeypatch, notices
):
    tasks, _ = cluster
    traits = Traits(layers=3, dim=8, causal=False, uneven=False, own_mask=True)
    monkeypatch.setattr("morphstore.encoders.resolution._examined", lambda own, *_: (own, traits))
    flags = {"model": "org/model", "seeds": 1}
    for store, commit, precision, score in [
        ("a", "a", "float32", 1.0),
        ("b", "b", "float32", 0.0),
        ("c", "b", "bfloat16", 0.5),
    ]:
        monkeypatch.setattr("morphstore.hub.current_commit", lambda *_, c=commit, **__: c * 40)
        ledgers.fill(
            tasks, lambda *_, score=score: score, **flags, store=store, precision=precision
        )
        morphstore.store_export(tasks, **flags, store=store, out=f"{store}.zip")
    own = morphstore.compare(tasks, **flags, store="c")
    for name, score in (("a", 100), ("b", 0)):
        morphstore.store_import(f"{name}.zip", store="c")
        imported = morphstore.compare(f"c/studies/{name}.toml")
        assert (set(imported["model"]), set(imported["score"])) == ({"org/model"}, {score})
    assert "org/model is revision bbbbbbbb in this store" in notices.text
    assert morphstore.compare(tasks, **flags, store="c").equals(own)


def test_a_damaged_source_adds_nothing(cluster):
    morphstore.store_export(store="cluster", out="all.zip")
    data = Path("all.zip").read_bytes()
    for broken in (data[:-40], data[:900] + bytes(50) + data[950:], b""):
        Path("broken.zip").write_bytes(broken)
        with pytest.raises(InputError, match=r"broken\.zip: cannot unpack it"):
            morphstore.store_import("broken.zip")
    max(Path("cluster").glob("ledger/*/*.parquet")).write_bytes(b"cut")
    shutil.make_archive("repacked", "zip", ".", "cluster")
    for source in ("cluster", "repacked.zip"):
        with pytest.raises(StoreError, match=f"^{source}/ledger/.* so nothing was imported"):
            morphstore.store_import(source)
    assert not stores.DEFAULT.exists()


def test_mistakes_lose_nothing(cluster):
    tasks, flags = cluster
    shutil.make_archive("tasks", "zip", "tasks")
    before = contents(".")
    for source, cause in (
        ("tasks.zip", "holds no store"),
        ("tasks", "holds no store"),
        ("x", "no such file"),
    ):
        with pytest.raises(InputError, match=cause):
            morphstore.store_import(source)
    for out, cause in (
        ("tasks.zip", "would be lost"),
        ("a.csv", "ends in .zip"),
        ("x/a.zip", "cannot write"),
    ):
        with pytest.raises(InputError, match=cause):
            morphstore.store_export(tasks, **flags, out=out)
    with pytest.raises(InputError, match="--model: this needs a study"):
        morphstore.store_export(**flags, out="a.zip")
    with pytest.raises(StoreError, match="no results for these tasks and models"):
        morphstore.store_export(tasks, store="cluster", model="chlstm", out="a.zip")
    assert contents(".") == before
