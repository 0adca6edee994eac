import json
import pickle
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from support import models, stores
from support.tasks import ROWS, toy_task, write_task

import morphstore
from morphstore import InputError, StoreError, machine
from morphstore.run import plan
from morphstore.store.features import Lookup
from morphstore.store.root import Store
from morphstore.study.grid import load_grids
from morphstore.study.loading import load_study


@pytest.fixture
def small_units(monkeypatch):
    monkeypatch.setattr(plan, "_UNIT_BYTES_PER_WORKER", 1)


def test_the_table_has_a_row_per_probe_and_the_documented_columns(task, quick):
    table = morphstore.sweep(task, **quick, layers="each,mix")
    assert " ".join(table.columns) == (
        "task language pos feature model perturbation pooling layers head train_size seed "
        "dev_accuracy test_accuracy test_f1 epochs backend test_accuracy_low test_accuracy_high"
    )
    assert table["layers"].tolist() == ["0", "0", "1", "1", "2", "2", "mix", "mix"]
    described = [
        "case_noun/Toy",
        "Toy",
        "NOUN",
        "Case",
        "tiny",
        "none",
        "last",
        "0",
        "mlp50",
        60,
        0,
    ]
    assert table.iloc[0, :11].tolist() == described
    varied = morphstore.sweep(task, **quick, lr=[0.1, 0.01], dropout=0)
    assert set(varied) - set(table) == {"lr"}


def test_probes_find_the_cue_only_where_it_is(task, thorough):
    flags = thorough | {"perturb": "keep:01000,keep:0", "layers": "0,mix"}
    means = (
        morphstore.sweep(task, **flags).groupby(["perturbation", "layers"])["test_accuracy"].mean()
    )
    assert means.pop(("keep:01000", "mix")) > 0.9
    assert means.max() < 0.7


def test_the_backends_agree(task, quick):
    cpu, torch = (morphstore.sweep(task, **quick, backend=name) for name in ("cpu", "torch"))
    assert (set(cpu["backend"]), set(torch["backend"])) == ({"cpu"}, {"torch"})
    assert cpu["test_accuracy"].tolist() == pytest.approx(
        torch["test_accuracy"].tolist(), abs=0.026
    )


def test_a_result_explains_itself(task, quick):
    table = morphstore.sweep(task, **quick | {"seeds": 1})
    (row,) = pq.read_table(next(stores.DEFAULT.glob("ledger/*/*.parquet"))).to_pylist()
    toy = toy_task()
    assert np.mean(row["predictions"] == toy.labels[-40:]) == table["test_accuracy"][0]
    assert sum(row["layer_weights"]) == pytest.approx(1)
    assert json.loads(row["settings"])["layers"] == list(range(models.LAYERS))
    examples = Store(stores.DEFAULT).catalog.examples(json.loads(row["settings"])["task"])
    assert examples["words"].to_pylist() == [list(example.words) for example in toy.examples]


def test_majority_needs_no_model_and_ignores_probe_settings(task):
    table = morphstore.sweep(
        task, model="majority", layers="each", perturb="paper", shapley="sides"
    )
    assert table["test_accuracy"].tolist() == [0.5]
    assert table[["perturbation", "layers", "head", "seed"]].isna().all(axis=None)


def test_streaming_and_small_units_change_no_result(task, quick, encoded, request):
    flags = quick | {"perturb": "none,l1,permute", "pooling": "first,last", "layers": "2"}
    kept = morphstore.sweep(task, **flags, store="kept")
    request.getfixturevalue("small_units")
    planned = morphstore.sweep(task, **flags, extract="stream", dry_run=True)
    encoded.clear()
    assert morphstore.sweep(task, **flags, extract="stream").equals(kept)
    assert not stores.segments()
    assert (planned["rows_to_encode"][0], planned["disk_bytes"][0]) == (len(encoded), 0)


def test_never_refuses_until_the_rows_are_extracted(task, quick, encoded):
    with pytest.raises(StoreError, match=f"lacks {ROWS} rows.*\n  morphstore extract"):
        morphstore.sweep(task, **quick, extract="never")
    assert morphstore.extract(task, **quick)["rows_to_encode"].tolist() == [ROWS]
    assert len(morphstore.sweep(task, **quick, extract="never")) == 2
    assert len(encoded) == ROWS


def test_a_dry_run_changes_nothing_and_succeeds_where_a_sweep_would_not_fit(
    task, quick, monkeypatch
):
    monkeypatch.setattr(machine, "free_disk", lambda path: 10)
    planned = morphstore.sweep(task, **quick, dry_run=True)
    assert planned["disk_bytes"].tolist() == [ROWS * models.LAYERS * models.DIM * 2]
    with pytest.raises(StoreError, match=r"10 bytes free.*--extract stream"):
        morphstore.sweep(task, **quick)
    monkeypatch.setattr(machine, "free_memory", lambda: 10)
    with pytest.raises(StoreError, match="of memory"):
        morphstore.sweep(task, **quick, extract="stream")
    assert not stores.DEFAULT.exists()


def test_a_reader_that_loses_a_segment_plans_again(task, quick, monkeypatch, encoded):
    wanted, read = morphstore.sweep(task, **quick, store="other"), Lookup.stretches

    def prune_then_read(lookup):
        if not lookup.segments:
            return read(lookup)
        monkeypatch.setattr(Lookup, "stretches", read)
        lookup.segments[0].files.unpublish(lookup.segments[0].path)
        return read(lookup)

    monkeypatch.setattr(Lookup, "stretches", prune_then_read)
    assert morphstore.sweep(task, **quick).equals(wanted)
    assert len(encoded) == 3 * ROWS


def test_units_are_plain_data_that_cover_the_grid_once(task, quick, small_units):
    store = Store(stores.DEFAULT)
    grids = load_grids(load_study(task, quick | {"perturb": "paper"}), store)
    units = pickle.loads(pickle.dumps(plan.plan_sweep(grids, store)[0].units))
    assert len(units) == 6
    assert Counter(c for unit in units for c in unit.conditions) == Counter(grids[0].conditions)


def test_two_copies_of_a_task_train_once(task, quick):
    shutil.copytree(task, task.parent / "Copy")
    assert len(morphstore.sweep(task.parent, **quick)) == 4
    assert morphstore.store_ls()["rows"].tolist() == [ROWS, 2]


def test_a_filter_says_which_tasks_it_cannot_judge(task, notices):
    write_task(Path("mine"), seed=1)
    assert len(morphstore.sweep(".", model="majority", language="toy")) == 1
    assert "leaving out 1 task whose language is unknown" in notices.text


def test_filters_choose_tasks(task):
    write_task(Path("tense_verb/Other"), seed=1)
    assert morphstore.sweep(".", model="majority", pos="verb")["task"].tolist() == [
        "tense_verb/Other"
    ]
    with pytest.raises(InputError, match=r"--language: no task has Tay\. Choose from Other, Toy"):
        morphstore.sweep(".", model="majority", language="Tay")


def test_a_layer_that_the_model_lacks_is_refused(task, quick):
    with pytest.raises(InputError, match=r"no layer 3\. Choose from 0 to 2"):
        morphstore.sweep(task, **quick, layers=3)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("r.csv", pd.read_csv),
        ("r.parquet", pd.read_parquet),
        ("r.jsonl", lambda path: pd.read_json(path, lines=True)),
    ],
)
def test_out_writes_the_table(task, quick, name, read):
    table = morphstore.sweep(task, **quick, out=name)
    pd.testing.assert_frame_equal(read(name), table, check_dtype=False)


def test_a_name_stays_text_in_a_spreadsheet(task):
    task.rename("=1+1")
    morphstore.sweep("=1+1", model="majority", out="r.csv")
    assert Path("r.csv").read_text().splitlines()[1].startswith("'=1+1,")


def test_a_precision_that_fails_is_not_what_auto_means_afterwards(task, quick, monkeypatch):
    def overflow(*arguments, **keywords):
        raise morphstore.ModelError("infinite")

    with monkeypatch.context() as patch:
        patch.setattr("morphstore.encoders.forward.Encoder._run", overflow)
        with pytest.raises(morphstore.ModelError):
            morphstore.sweep(task, **quick | {"precision": "float16"})
    morphstore.sweep(task, **quick)
    assert morphstore.store_ls()["precision"].dropna().tolist() == ["float32"]


@pytest.mark.parametrize("typed", ["nb", "norwegian bokmål", "Norwegian_Bokmal"])
def test_a_language_is_selected_however_it_is_typed(typed):
    for language in ("Norwegian_Bokmal", "Norwegian_Nynorsk"):
        write_task(Path("case_noun", language))
    table = morphstore.sweep("case_noun", model="majority", language=typed)
    assert table["language"].tolist() == ["Norwegian_Bokmal"]
