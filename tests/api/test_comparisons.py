from pathlib import Path

import pandas as pd
import pytest
from support import studies

import morphstore
from morphstore import InputError, StoreError


@pytest.fixture
def study():
    tasks = studies.write_tasks(languages=["Dutch", "German", "Polish"])
    flags = {"model": studies.write_models(), "seeds": 2}
    studies.fill(tasks, **flags)
    return tasks, flags


def test_tasks_then_groups_then_overall(study):
    tasks, flags = study
    table = morphstore.compare(tasks, **flags, by="family", out="table.csv")
    assert " ".join(table.columns) == (
        "model against scope group tasks languages score score_against difference low high p "
        "p_corrected won lost tied clearly_won clearly_lost"
    )
    assert table["scope"].tolist() == ["task"] * 3 + ["family"] * 2 + ["all"]
    means = 100 * morphstore.sweep(tasks, **flags).pivot_table("test_accuracy", "task", "model")
    assert table["difference"][:3].tolist() == pytest.approx(list(means["large"] - means["base"]))
    assert table["p_corrected"].tolist() == pytest.approx(
        (table["p"] * [3, 3, 3, 2, 2, 1]).clip(0, 1).tolist()
    )
    assert table["p"][4] == table["p"][2]  # Slavic is Polish alone
    assert len(pd.read_csv("table.csv")) == 6


def test_against_takes_a_label_a_model_of_the_study_or_another(study):
    tasks, flags = study
    base, large = flags["model"]
    expected = morphstore.compare(tasks, **flags, against="large")
    assert set(expected["model"]) == {"base"}
    assert morphstore.compare(tasks, **flags, against=large.removeprefix("large=")).equals(expected)
    assert morphstore.compare(tasks, seeds=2, model=base, against=large).equals(expected)


def test_the_majority_baseline_needs_no_sweep_and_has_its_expected_score_on_a_tie(study):
    tasks, flags = study
    table = morphstore.compare(tasks, seeds=2, model=flags["model"][0], seed_test=True)
    assert (table["against"] == "majority").all()
    assert table["score_against"].tolist() == [25] * 4
    assert table["p_seeds"].notna().tolist() == [True, True, True, False]


def test_of_several_settings_the_paper_s_is_compared_and_named(study, notices):
    tasks, flags = study
    varied = {
        "layers": "1,mix",
        "perturb": "targ,none",
        "train_size": "50,240",
        "head": "linear,mlp50",
    }
    assert morphstore.compare(tasks, **flags, **varied).equals(morphstore.compare(tasks, **flags))
    assert "base: pooling last, layers mix, head mlp50, train size 240." in notices.text


def test_with_each_layer_every_one_that_both_models_have_is_tested(study):
    tasks, flags = study
    studies.fill(tasks, **flags, layers="each")
    table = morphstore.compare(tasks, **flags, layers="mix,each", against="base,majority")
    overall = table[table["scope"] == "all"].groupby(["model", "against"])["layers"].agg(" ".join)
    assert overall["large", "base"] == overall["majority", "base"] == "mix 0 1 2 3"
    assert overall["large", "majority"] == "mix 0 1 2 3 4 5 6"
    own, alone = table.query("layers == '3'")[:3], morphstore.compare(tasks, **flags, layers=3)[:3]
    assert own["p"].tolist() == alone["p"].tolist()
    tests = (table["scope"] == "task").sum()
    assert own["p_corrected"].tolist() == pytest.approx((tests * own["p"]).clip(0, 1).tolist())


@pytest.mark.parametrize(
    ("asked", "against", "column", "differences"),
    [
        ({"layers": "0,2"}, "layers=2", "layers", {"0": -8}),
        ({"layers": "each"}, "layers=mix", "layers", {"0": -8, "1": -4, "2": 0, "3": -4}),
        ({"pooling": "first", "head": "linear"}, "pooling=last", "pooling", {"first": -10}),
        ({"perturb": "targ"}, "perturb=none", "perturbation", {"targ": -10}),
        ({}, "train-size=24", "train_size", {"all": 9}),
    ],
)
def test_any_two_values_of_a_setting_are_compared(study, asked, against, column, differences):
    tasks, flags = study
    flags |= {"model": flags["model"][0], **asked}
    name, value = against.replace("-", "_").split("=")
    studies.fill(tasks, **flags)
    studies.fill(tasks, **flags | {name: value})
    table = morphstore.compare(tasks, against=against, **flags)
    assert set(table["against"]) == {f"{name}={value}"}
    overall = table[table["scope"] == "all"].set_index(column)["difference"]
    assert overall.to_dict() == pytest.approx(differences, abs=2.5)
    base = morphstore.sweep(tasks, **flags | {name: value})["test_accuracy"].mean()
    assert table["score_against"].iloc[-1] == pytest.approx(100 * base)


def test_a_setting_that_cannot_be_compared_is_refused(study):
    tasks, flags = study
    for against, message in {
        "layers=mix": "no other value than mix",
        "layers=each": "several values",
        "head=lineer": "--against head: 'lineer' is no head",
        "optimizer=adam": "applies to none",
        "protocol=paper": "protocol has one value in a study",
        "layers=2,base": "must stand alone",
    }.items():
        with pytest.raises(InputError, match=message):
            morphstore.compare(tasks, **flags, against=against)
    with pytest.raises(StoreError, match=r"12 probes.*\n.*\n  morphstore sweep .*--layers 2"):
        morphstore.compare(tasks, **flags, against="layers=2")


def test_mistakes(study):
    tasks, flags = study
    with pytest.raises(StoreError, match=r"results of 6 probes.*\n  morphstore sweep .*--seeds 3"):
        morphstore.compare(tasks, **flags | {"seeds": 3})
    with pytest.raises(StoreError, match="Did you mean --against large"):
        morphstore.compare(tasks, **flags, against="lagre")
    with pytest.raises(StoreError, match="sweep tasks --seeds 2 --model chlstm"):
        morphstore.compare(tasks, **flags, against="chlstm")
    with pytest.raises(InputError, match="another model labelled 'base'"):
        morphstore.compare(tasks, **flags, against="base=chlstm")
    with pytest.raises(InputError, match="no other model"):
        morphstore.compare(tasks, model="majority")
    with pytest.raises(InputError, match="--by"):
        morphstore.compare(tasks, **flags, by="colour")


def test_entities_are_compared_by_f1(quick):
    Path("ner").mkdir()
    sentence = "a\tB-PER\nb\tE-PER\nc\tO\n{}\t1-LOC\n\n"
    for split, places in {"train": "abcdefg", "dev": "hijklmn", "test": "opqrstu"}.items():
        Path("ner", f"{split}.tsv").write_text("".join(map(sentence.format, places)))
    swept = morphstore.sweep("ner", **quick | {"max_epochs": 8, "lr": 0.02})
    table = morphstore.compare("ner", **quick | {"max_epochs": 8, "lr": 0.02})
    assert swept["test_f1"].mean() != swept["test_accuracy"].mean()
    assert table["score"][0] == pytest.approx(100 * swept["test_f1"].mean())
    assert table["low"][0] < table["difference"][0] < table["high"][0]
