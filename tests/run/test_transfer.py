from pathlib import Path

import pandas as pd
import pytest
from support.languages import SIZES, Bag, learning, write_language

import morphstore
from morphstore.api.reports import contents
from morphstore.probes import small


@pytest.fixture
def tasks():
    """Bb has Aa's determiners and a third gender, and Cc has them the other way round."""
    for seed, (name, determiners) in enumerate(
        {
            "gender_noun/Aa": {"Fem": "to", "Masc": "by"},
            "gender_noun/Bb": {"Com": "at", "Fem": "to", "Masc": "by", "Neut": "of"},
            "gender_noun/Cc": {"Fem": "by", "Masc": "to"},
            "gender_noun/Dd": {"Com": "by", "Other": "to"},
            "gender_adj/Aa": {"Fem": "to", "Masc": "by"},
        }.items()
    ):
        write_language(Path("tasks", name), determiners, seed)
    return Path("tasks")


def test_a_probe_carries_over_as_far_as_the_languages_agree(tasks, notices):
    encoder = Bag()
    table = morphstore.transfer(tasks, **learning(encoder), out="t.csv")
    assert "Leaving out gender_adj/Aa, gender_noun/Dd" in notices.text
    assert encoder.rows <= 3 * sum(SIZES.values()) + 3
    matrix = table.pivot(index="source_language", columns="target_language", values="score")
    assert (matrix / 100).round().to_numpy().tolist() == [[1, 1, 0], [1, 1, 0], [0, 0, 1]]
    pair = table.set_index(["source_language", "target_language"]).loc["Aa", "Bb"]
    assert (pair["labels"], pair["test_examples"], pair["majority"]) == (2, 50, 50)
    assert pair["low"] <= pair["score"] <= pair["high"]
    assert len(pd.read_csv("t.csv")) == 9

    own = morphstore.sweep("stored:", **learning(encoder)).groupby("language")["test_accuracy"]
    assert (100 * own.mean()).tolist() == pytest.approx(matrix.to_numpy().diagonal())


def test_shards_and_an_export_give_the_report_the_same_matrix(tasks):
    flags = learning(Bag()) | {"language": "Aa,Bb,Cc", "pos": "noun"}
    wanted = morphstore.transfer(tasks, **flags, store="alone")
    assert sum(len(morphstore.transfer(tasks, **flags, shard=f"{n}/4")) for n in range(4)) == 9
    morphstore.store_export(tasks, **flags, out="study.zip")
    morphstore.store_import("study.zip", store="laptop")
    assert morphstore.tables("laptop/studies/study.toml")["transfer"].equals(wanted)
    assert "transfer1" in morphstore.figures(tasks, **flags)


def test_the_pooling_is_the_source_s_and_baselines_cross_too(three, quick):
    flags = quick | {"model": [quick["model"], "majority"], "pooling": "best", "train_size": 40}
    assert len(morphstore.transfer(three, **flags)) == 18
    assert len(morphstore.tables(three, **flags)["transfer"]) == 18
    with pytest.raises(morphstore.InputError, match="Transfer needs two tasks"):
        morphstore.transfer(three, **flags, language="Aa")


def test_a_cell_comes_once_and_only_for_a_model_that_has_crossed(tasks):
    flags = {"max_epochs": 1, "language": "Aa,Cc", "pos": "noun"}
    first, second = Bag(), Bag("other")
    Path("s.toml").write_text('tasks = "tasks"\n[[grid]]\nseeds = 3\n[[grid]]\nseeds = 2')
    table = morphstore.transfer("s.toml", model=first, **flags)
    assert table.equals(morphstore.transfer(tasks, model=first, seeds=3, **flags))
    morphstore.sweep(tasks, model=second, seeds=3, **flags)
    assert morphstore.tables(tasks, model=[first, second], seeds=3, **flags)["transfer"].equals(
        table
    )


def test_a_report_has_a_pair_that_is_small_though_its_source_is_not(tasks, monkeypatch):
    """Bb is not small, but cut to the labels of Aa it is."""
    monkeypatch.setattr(small, "PAPER_TRAIN", SIZES["train"])
    monkeypatch.setattr(small, "PAPER_DEV", 1)
    flags = {"model": Bag(), "seeds": 1, "max_epochs": 1, "language": "Aa,Bb", "pos": "noun"}

    def findings(**more):
        sections = contents(tasks, flags | more).sections
        return " ".join(next(each for each in sections if each.name == "transfer").findings)

    morphstore.transfer(tasks, **flags, protocol="paper")
    assert "of 2 pairs" in findings() == findings(protocol="paper")
    assert "of 1 pair" in findings(protocol="auto")
