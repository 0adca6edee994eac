"""Sweeps and games on tagging tasks."""

import random
import shutil
from pathlib import Path

import pytest
from seqeval import metrics as seqeval
from support import stores

import morphstore
from morphstore.cli import show
from morphstore.encoders.forward import Encoder
from morphstore.run import plan
from morphstore.run.rows import extraction
from morphstore.store.root import Store
from morphstore.study.loading import load_study
from morphstore.study.selection import load_tasks
from morphstore.tasks.read.tagging import write_tagging

PHRASES = [
    [("we", "O")],
    [("go", "O")],
    [("so", "1-LOC")],
    [("to", "B-PER"), ("far", "E-PER")],
    [("by", "B-PER"), ("now", "I-PER"), ("far", "E-PER")],
]


@pytest.fixture
def corpus():
    """Each split's sentences, no two of them alike. They are also in the folder `ner`."""
    chance, splits = random.Random(0), {}
    Path("ner").mkdir()
    for split, count in {"train": 40, "dev": 10, "test": 15}.items():
        splits[split] = [
            [
                *(word for phrase in chance.choices(PHRASES, k=4) for word in phrase),
                (f"{split}{i}", "O"),
            ]
            for i in range(count)
        ]
        write_tagging(Path("ner", f"{split}.tsv"), splits[split])
    return splits


@pytest.mark.parametrize(("extract", "pooling"), [("keep", "first,last"), ("stream", "last")])
def test_each_sentence_is_encoded_once(corpus, quick, monkeypatch, extract, pooling):
    run, sentences = Encoder._run, []

    def spy(self, aligned, batch, depth):
        sentences.extend(batch)
        return run(self, aligned, batch, depth)

    monkeypatch.setattr(Encoder, "_run", spy)
    monkeypatch.setattr(extraction, "_SLAB_ROWS", 25)
    monkeypatch.setattr(plan, "_UNIT_BYTES_PER_WORKER", 1)
    table = morphstore.sweep("ner", **quick, pooling=pooling, extract=extract, backend="cpu")
    assert len(sentences) == 1 + 65  # the first is the model's check when it loads
    assert set(table["train_size"]) == {sum(map(len, corpus["train"]))}


def test_a_probe_learns_the_tags(corpus, quick):
    table = morphstore.sweep("ner", **quick | {"max_epochs": 60}, lr=0.02, layers=0)
    assert table["test_f1"].min() > 0.9


def test_ner_is_scored_over_entities(corpus, quick, task, capsys):
    table = morphstore.sweep(["ner", task], **quick | {"seeds": 1}, lr=0.01)
    (ner,) = load_tasks(load_study("ner", {}))
    (result,) = Store(stores.DEFAULT).ledger.results(ner.digest).values()
    guesses = iter(ner.classes[i].replace("1-", "S-") for i in result.predictions)
    true = [[tag.replace("1-", "S-") for _, tag in sentence] for sentence in corpus["test"]]
    predicted = [[next(guesses) for _ in sentence] for sentence in true]
    for name in ("precision", "recall", "f1"):
        wanted = getattr(seqeval, f"{name}_score")(true, predicted)
        assert 0 < wanted < 1
        assert table[f"test_{name}"][0] == pytest.approx(wanted)
    assert table["test_recall"].isna().tolist() == [False, True]
    show.sweep(table)
    assert f"{100 * table['test_f1'][0]:.1f}" in capsys.readouterr().out


def test_the_majority_finds_no_entity(corpus):
    assert morphstore.sweep("ner", model="majority")["test_f1"].tolist() == [0]


def test_a_tag_that_train_lacks_counts_as_an_error(corpus, quick):
    write_tagging(Path("ner/test.tsv"), [[("we", "1-NEW")]])
    table = morphstore.sweep("ner", **quick | {"max_epochs": 20}, lr=0.02)
    assert table["test_accuracy"].tolist() == [0, 0]


def test_games_and_perturbations_use_one_sample(corpus, quick, notices):
    flags = quick | {"shapley": "sides", "sample": 100}
    table = morphstore.sweep("ner", **flags, perturb="none,permute")
    assert set(zip(table["task"], table["train_size"], strict=True)) == {("ner/sample", 100)}
    assert "test_precision" not in table
    values = morphstore.shapley("ner", **flags)
    gain = values["accuracy_all"][0] - values["accuracy_none"][0]
    assert values["points"].sum() == pytest.approx(100 * gain)
    assert morphstore.sweep("ner", **quick, sample=100, dry_run=True)["probes_to_train"][0] == 0
    assert morphstore.sweep("ner", **quick, perturb="targ")["task"][0] == "ner/sample"
    assert "uses a sample of" in notices.text


def test_an_export_of_a_tagging_task_has_its_samples_and_no_namesakes(corpus, quick):
    for sample in (None, 100, 200):
        morphstore.sweep("ner", **quick, sample=sample)
    wanted = morphstore.results()
    shutil.copytree("ner", "private/ner")
    write_tagging(Path("private/ner/test.tsv"), [[("secret", "O")]])
    morphstore.sweep("private/ner", **quick, sample=100)
    assert morphstore.results("ner").equals(wanted)
    morphstore.store_export("ner", **quick, out="s.zip")
    morphstore.store_import("s.zip", store="copy")
    listed = morphstore.results("copy/studies/s.toml")
    assert listed["task"].nunique() == 3
    assert listed.equals(wanted)
    assert len(Store(Path("copy")).catalog.tasks()) == 3


def test_a_sample_has_every_tag_and_lies_within_a_larger_one(corpus):
    small, large = (load_tasks(load_study("ner", {"sample": size}))[0] for size in (20, 100))
    assert [len(small.train), len(small.dev), len(small.test)] == [20, 2, 2]
    assert {example.label for example in small.train} == {t for p in PHRASES for _, t in p}
    assert set(small.examples) < set(large.examples)


def test_the_store_keeps_each_sentence_once(corpus):
    morphstore.sweep("ner", model="majority", nfc=True)
    (ner,) = load_tasks(load_study("ner", {}))
    stored = Store(stores.DEFAULT).catalog.examples(ner.digest)["words"].drop_null().to_pylist()
    assert stored == [[word for word, _ in s] for split in corpus.values() for s in split]
