"""Nothing is encoded or trained twice, and nothing stale is served."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import models, stores
from support.tasks import ROWS

import morphstore


@pytest.fixture
def first(task, quick, encoded):
    results = morphstore.sweep(task, **quick)
    assert len(encoded) == ROWS
    encoded.clear()
    return results


def needs(task, **flags):
    plan = morphstore.sweep(task, dry_run=True, **flags)
    return plan["rows_to_encode"].sum(), plan["probes_to_train"].sum()


def test_a_repeated_sweep_writes_nothing(task, quick, first):
    before = stores.snapshot()
    assert morphstore.sweep(task, **quick).equals(first)
    assert stores.snapshot() == before


def test_new_probe_settings_import_neither_torch_nor_transformers(task, quick, first):
    flags = quick | {"seeds": 3, "head": "linear", "layers": "each,concat", "train_size": 20}
    flags["device"] = "cpu"
    del flags["precision"]
    script = (
        f"import morphstore, sys; print(len(morphstore.sweep({str(task)!r}, **{flags!r})), "
        "{'torch', 'transformers', 'huggingface_hub'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "12 set()\n"


@pytest.mark.parametrize(
    "change",
    [
        {"head": "mlp100"},
        {"layers": 1},
        {"layers": "concat"},
        {"train_size": 30},
        {"dropout": 0},
        {"lr": 0.01},
        {"batch_size": 7},
        {"max_epochs": 4},
        {"backend": "torch"},
        {"seeds": 4},
    ],
)
def test_each_probe_setting_gets_new_results_from_the_old_rows(task, quick, first, change):
    assert needs(task, **quick | change) == (0, 2)


@pytest.mark.parametrize(
    "change", [{"pooling": "first"}, {"perturb": "l1"}, {"precision": "bfloat16"}]
)
def test_each_encoding_setting_gets_new_rows(task, quick, first, change):
    assert needs(task, **quick | change) == (ROWS, 2)


@pytest.mark.parametrize("change", [{"backend": "cpu"}, {"threads": 1}, {"train_size": 1000}])
def test_settings_that_change_no_result_reuse_it(task, quick, first, change):
    assert needs(task, **quick | change) == (0, 0)


def test_a_moved_task_model_and_store_reuse_everything(task, quick, first, bert):
    task.rename("renamed")
    stores.DEFAULT.rename("elsewhere")
    shutil.copytree(bert, "copy")
    assert needs("renamed", **quick | {"model": "copy", "store": "elsewhere"}) == (0, 0)


def test_warm_work_needs_no_model(task, quick, bert):
    shutil.copytree(bert, "gone")
    morphstore.extract(task, **quick | {"model": "gone"})
    shutil.rmtree("gone")
    assert len(morphstore.sweep(task, **quick | {"model": "gone"})) == 2
    with pytest.raises(morphstore.ModelError, match="is gone or has changed"):
        morphstore.sweep(task, **quick | {"model": "gone", "perturb": "targ"})


def test_two_models_never_share_a_result_even_in_one_folder(task, quick):
    flags = quick | {"model": models.save_bert(Path("m"), seed=1)}
    morphstore.sweep(task, **flags)
    models.save_bert(Path("m"), seed=2)
    assert needs(task, **flags) == (ROWS, 2)


def test_edited_labels_get_new_results_from_the_old_rows(task, quick, first, encoded):
    text = (task / "test.tsv").read_text()
    swapped = text.replace("Dat", "@").replace("Ins", "Dat").replace("@", "Ins")
    (task / "test.tsv").write_text(swapped)
    assert needs(task, **quick) == (0, 2)
    scores = morphstore.sweep(task, **quick)["test_accuracy"]
    assert scores.tolist() == pytest.approx((1 - first["test_accuracy"]).tolist())
    assert not encoded


def test_an_added_sentence_is_the_only_one_encoded(task, quick, first, encoded):
    with (task / "dev.tsv").open("a") as file:
        file.write("to Rome\tRome\t1\tDat\n")
    morphstore.sweep(task, **quick)
    assert [request.words for request in encoded] == [("to", "Rome")]


def test_a_coalition_reuses_the_perturbation_that_it_equals(task, quick, encoded):
    flags = quick | {"seeds": 1}
    morphstore.sweep(task, **flags, shapley="window:2")
    assert len(encoded) == len(set(encoded)) < 0.7 * 32 * ROWS
    assert needs(task, **flags, perturb="none,targ,l1,r1,b1", shapley="sides") == (0, 0)


def test_the_german_coalitions_share_rows(data, quick):
    flags = {"model": quick["model"], "precision": "float32", "shapley": "positions"}
    rows, probes = needs(data / "probes" / "case_noun" / "German", **flags)
    assert rows <= 0.7 * 512 * 2400
    assert probes == 566
