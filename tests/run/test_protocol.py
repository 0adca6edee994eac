"""--protocol: small tasks learn, the papers' sizes keep their keys, and readers name the flag."""

import json
import unicodedata
import zlib
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import morphstore
from morphstore import StoreError
from morphstore.study.grid import load_grids
from morphstore.study.loading import load_study
from morphstore.tasks.examples import Example
from morphstore.tasks.read.tsv import read_examples, write_examples


class Offset:
    """As in a real model, all rows share a large vector, and many features hold a little cue."""

    name, causal = "offset", False

    def encode(self, sentences, targets):
        return [self.row(words[target]) for words, target in zip(sentences, targets, strict=True)]

    @staticmethod
    def row(word):
        noise = np.random.default_rng(zlib.crc32(str(word).encode())).normal(size=(2, 48))
        return 20 + noise + 0.45 * str(word).endswith("s") * np.resize([1, -1], 48)


def write(train, dev, test=(100, 100), folder="task", stem="w"):
    """Each split has its counts of singular and of plural words."""
    Path(folder).mkdir()
    for split, counts in {"train": train, "dev": dev, "test": test}.items():
        examples = [
            Example(("a", f"{stem}{split}{n}{ending}"), 1, label)
            for count, ending, label in zip(counts, ("", "s"), ("Sing", "Plur"), strict=True)
            for n in range(count)
        ]
        write_examples(Path(folder, f"{split}.tsv"), examples)
    return Path(folder)


def regression(task):
    train, test = (
        ([Offset.row(e.words[1]).mean(0) for e in own], [e.label for e in own])
        for own in (read_examples(task / f"{split}.tsv") for split in ("train", "test"))
    )
    return make_pipeline(StandardScaler(), LogisticRegression()).fit(*train).score(*test)


def accuracy(task, **flags):
    return morphstore.sweep(task, model=Offset(), **{"seeds": 3} | flags)["test_accuracy"].mean()


@pytest.mark.parametrize(
    ("train", "dev"), [((15, 15), (2, 1)), ((30, 30), (3, 3)), ((180, 20), (18, 2))], ids=str
)
def test_a_small_or_unbalanced_task_learns_as_logistic_regression_does(train, dev):
    task = write(train, dev)
    assert accuracy(task) > regression(task) - 0.03 > accuracy(task, protocol="paper") + 0.1


def test_a_large_task_with_six_dev_examples_learns_too():
    task = write((1000, 1000), (3, 3))
    assert accuracy(task, seeds=1) > regression(task) - 0.02


def test_every_backend_trains_the_same_small_probe(gpu):
    task = write((15, 15), (2, 1))
    flags = {"seeds": 1, "max_epochs": 10, "lr": 0.01}
    scores = [accuracy(task, backend=name, **flags) for name in ("torch", "cpu", "cuda")]
    assert scores == pytest.approx([scores[0]] * 3, abs=0.011)
    assert scores[0] > 0.9


def test_neither_dev_nor_test_nor_other_probes_change_what_a_small_probe_learns():
    def predictions(task, **flags):
        errors = morphstore.predict(task, model=Offset(), max_epochs=15, **flags)
        return set(errors.query("train_size == 20 and layers == '1'")["target"])

    alone = predictions(write((20, 20), (1, 1), folder="a"), train_size=20, layers=1)
    other = write((20, 20), (40, 3), (100, 300), folder="b")
    among = predictions(other, train_size="10,20,40", layers="each,mix")
    assert alone
    assert alone == {word for word in among if int(word.strip("wtes")) < 100}


@pytest.mark.parametrize(
    ("flags", "epochs"),
    [({}, 200), ({"max_epochs": 7}, 7), ({"batch_size": 10}, 54), ({"batch_size": 1}, 20)],
)
def test_a_small_task_takes_320_steps_within_the_limits_on_epochs(flags, epochs):
    table = morphstore.sweep(write((30, 30), (3, 3)), model=Offset(), seeds=1, **flags)
    assert table["epochs"].tolist() == [epochs]


def test_the_protocols_share_keys_from_the_papers_sizes_on(bert):
    def shared(task, **flags):
        flags |= {"model": [bert, f"finetune:{bert}", "chlstm"], "mdl": True, "seeds": 1}
        auto, paper = (
            {key for grid in load_grids(study, study.open_store()) for key in grid.keys}
            for study in (load_study(task, flags | {"protocol": p}) for p in ("auto", "paper"))
        )
        return len(auto & paper) / len(paper)

    whole = write((1900, 100), (100, 100))
    assert shared(whole) == 1
    assert shared(whole, train_size=1999) == 0
    assert shared(write((1000, 1000), (100, 99), folder="less")) == 0


def test_a_small_task_s_code_is_short_for_true_labels_and_never_far_above_uniform():
    task = write((30, 30), (3, 3))
    table = morphstore.sweep(task, model=Offset(), seeds=3, mdl=True, shuffled=True)
    assert table["compression"].min() > 2
    assert table["shuffled_compression"].between(0.85, 1.1).all()


def test_an_exported_small_probe_carries_its_standardisation():
    task = write((15, 15), (2, 1))
    flags = {"model": Offset(), "layers": 1, "max_epochs": 30}
    summary = morphstore.predict(task, export="probe", **flags)
    about = json.loads(Path("probe/probe.json").read_text())
    assert (about["format"], about["training"]["protocol"]) == (3, "small")
    table = morphstore.predict("probe", input=task / "test.tsv", model=Offset())
    right = (table["prediction"] == table["label"]).mean()
    assert (
        0.6
        < right
        == summary["test_accuracy"][0]
        == accuracy(task, seeds=1, layers=1, max_epochs=30)
    )


@pytest.mark.covering
@pytest.mark.parametrize("verb", [morphstore.shapley, morphstore.compare])
@pytest.mark.parametrize(
    ("swept", "read", "named"),
    [
        ({"protocol": "paper"}, {}, "--protocol paper"),
        ({}, {"protocol": "paper"}, "--protocol auto"),
        ({"protocol": "paper", "nfc": False}, {}, "--protocol paper --no-nfc"),
    ],
)
def test_a_reader_names_the_flags_that_find_the_results(verb, swept, read, named):
    task = write((4, 4), (2, 2), (4, 4), stem=unicodedata.normalize("NFD", "é"))
    flags = {"model": Offset(), "shapley": "sides", "seeds": 1, "max_epochs": 1}
    morphstore.sweep(task, **flags, **swept)
    with pytest.raises(StoreError, match=f"It has results that {named} reads"):
        verb(task, **flags, **read)
    with pytest.raises(StoreError, match="lacks") as refusal:
        verb(task, **flags | {"lr": 0.5}, **read)
    assert "It has results" not in str(refusal.value)


def test_a_report_finds_either_protocol_and_never_mixes_them(notices):
    task = write((4, 4), (2, 2), (4, 4), stem=unicodedata.normalize("NFD", "é"))
    flags = {"model": Offset(), "seeds": 1, "max_epochs": 1}
    morphstore.sweep(task, **flags, protocol="paper", head="mlp50,linear", nfc=False)
    with pytest.raises(StoreError, match="It has results that --no-nfc reads"):
        morphstore.tables(task, **flags)
    assert "head_differences" in morphstore.tables()
    morphstore.sweep(task, **flags, nfc=False)
    assert "head_differences" not in morphstore.tables()
    assert "leaves out the results that --protocol paper reads" in notices.text
    assert "head_differences" in morphstore.tables(protocol="paper")
