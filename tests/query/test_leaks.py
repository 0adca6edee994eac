"""A task with one split copied into another gets no score, and can still be looked at and kept."""

import shutil
import unicodedata
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from support.tasks import find_tasks, toy_task, write_task

import morphstore
from morphstore import InputError
from morphstore.study import selection
from morphstore.tasks import examples
from morphstore.tasks.flaws import leaked
from morphstore.tasks.read.tsv import write_examples
from morphstore.tasks.task import SPLITS

MAJORITY = {"model": "majority"}


@pytest.fixture
def copied():
    folder = write_task(Path("tasks/copied"))
    shutil.copy(folder / "train.tsv", folder / "test.tsv")
    return folder


@pytest.mark.parametrize(
    "verb", ["sweep", "shapley", "compare", "transfer", "predict", "report", "extract"]
)
def test_every_verb_refuses_a_test_file_that_is_a_copy_of_train(copied, verb):
    flags = {"report": {"out": "report"}, "compare": {"against": "chlstm"}}.get(verb, {})
    with pytest.raises(InputError, match="copied: 60 of 60 test examples are in train too"):
        getattr(morphstore, verb)(copied, **MAJORITY, **flags)


def test_audit_shows_the_copy(copied):
    row = morphstore.audit(copied).iloc[0]
    assert (row["leaks"], row["shared_train_test"]) == (60, 60)


@pytest.mark.parametrize("nfc", [True, False])
@pytest.mark.parametrize(("split", "other"), [("test", "train"), ("test", "dev"), ("dev", "train")])
def test_a_copy_in_another_case_and_form_is_refused_from_any_source(split, other, nfc):
    words = {name: [f"é{name}{n}" for n in range(4)] for name in SPLITS}
    words[split] = [unicodedata.normalize("NFD", word.upper()) for word in words[other]]
    rows = [(f"{w} !", w, 0, "XY"[n % 2], s) for s in SPLITS for n, w in enumerate(words[s])]
    frame = pd.DataFrame(rows, columns=["sentence", "target", "index", "label", "split"])
    frame.to_csv("table.csv")
    for folder, line in {"plain": "{0}\t{1}\t{2}\t{3}\n", "tagged": "{1}\t{3}\n!\tZ\n\n"}.items():
        Path(folder).mkdir()
        for name in SPLITS:
            Path(folder, name).write_text("".join(line.format(*r) for r in rows if r[4] == name))
    for source in (frame, "table.csv", "plain", "tagged"):
        with pytest.raises(InputError, match=rf"(\d) of \1 {split} examples are in {other} too"):
            morphstore.sweep(source, **MAJORITY, nfc=nfc, sample=2)
        assert morphstore.audit(source, nfc=nfc)[f"shared_{other}_{split}"][0] >= 4


@pytest.mark.parametrize("count", [0, 7, 20])
def test_a_smaller_leak_is_counted_without_building_words(count, monkeypatch):
    whole = toy_task()
    shouted = [e._replace(words=tuple(map(str.upper, e.words))) for e in whole.train[:count]]
    # The same target in another sentence is no leak.
    moved = whole.train[30]._replace(words=(*whole.train[30].words, "too"))
    test = (*shouted, moved, *whole.test[count + 1 :])
    write_examples(write_task(Path("t")) / "test.tsv", test)
    assert len(morphstore.sweep("t", **MAJORITY)) == 1
    monkeypatch.delattr(examples, "_cut")
    assert leaked(find_tasks([Path("t")])[0].read()) == count
    assert leaked(replace(whole, test=test)) == count


def test_a_store_that_holds_such_a_task_still_opens(copied, quick, monkeypatch, notices):
    write_task(Path("tasks/sound"), seed=1)
    with monkeypatch.context() as earlier:
        earlier.setattr(selection, "copied_split", lambda _: None)
        morphstore.sweep("tasks", **quick)
    assert morphstore.sweep("stored:", **quick)["task"].unique().tolist() == ["sound"]
    assert "Leaving out copied: 60 of 60" in notices.text
    with pytest.raises(InputError, match="copied: 60 of 60"):
        morphstore.sweep("stored:copied", **quick)
    assert morphstore.audit("stored:copied")["leaks"][0] == 60
    assert "copied" in morphstore.store_ls(by_task=True)["task"].tolist()
    assert len(morphstore.store_export("tasks", **quick, out="study.zip")) == 2
    morphstore.store_export(out="all.zip")
    assert set(morphstore.store_import("all.zip", store="other.zarr")["task"]) == {
        "copied",
        "sound",
    }
    assert morphstore.store_prune(task="copied")["rows"].sum() > 0
