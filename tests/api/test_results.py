import re
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import studies
from support.tasks import SIZES, toy_splits

import morphstore
from morphstore import InputError, StoreError

CONDITION = ["task", "model", "perturbation", "pooling", "layers", "head", "train_size", "seed"]


def ordered(table, columns=None):
    table = table.sort_values(CONDITION, ignore_index=True)[columns or list(table.columns)]
    return table.astype(object).where(table.notna(), None)


@pytest.fixture(scope="module")
def sweeps(tmp_path_factory):
    """The folder of several sweeps, and the tables that they gave."""
    with chdir(folder := tmp_path_factory.mktemp("sweeps")), pytest.MonkeyPatch.context() as patch:
        for name in ("MORPHSTORE_STORE", "MORPHSTORE_BASE"):
            patch.delenv(name, raising=False)
        return folder, sweep_several()


@pytest.fixture
def swept():
    return sweep_several()


def sweep_several():
    tasks = studies.write_tasks(languages=["Dutch", "Polish"])
    base, large = studies.write_models()
    sweeps = [
        {"model": [base, large, "majority"], "seeds": 3, "shapley": "sides"},
        {"model": base, "seeds": 2, "layers": "each,concat", "pooling": "first"},
        {"model": large, "seeds": 2, "train_size": 60, "lr": 0.01, "perturb": "l2"},
        {"model": "chlstm", "seeds": 2},
    ]
    for flags in sweeps:
        studies.fill(tasks, **flags)
    return pd.concat([morphstore.sweep(tasks, **flags) for flags in sweeps], ignore_index=True)


def test_with_no_flags_it_lists_every_sweep_and_needs_no_task_or_model(swept):
    for folder in ("tasks", "base", "large"):
        shutil.rmtree(folder)
    table = morphstore.results()
    pd.testing.assert_frame_equal(ordered(table, list(swept.columns)), ordered(swept))
    assert table["model"].unique().tolist() == ["base", "large", "majority", "chlstm"]
    assert table.groupby("lr")["train_size"].max().to_dict() == {0.001: 240, 0.01: 60}
    assert set(table["protocol"].dropna()) == {"small"}


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        ({"language": "Polish"}, "language == 'Polish'"),
        ({"model": "large"}, "model == 'large'"),
        ({"model": "chlstm,majority"}, "model in ['chlstm', 'majority']"),
        ({"layers": "2,concat"}, "layers in ['2', 'concat']"),
        ({"layers": "5,mix"}, "layers == 'mix'"),
        ({"layers": "each"}, "layers in ['0', '1', '2', '3']"),
        ({"pooling": "first", "seeds": 1}, "pooling == 'first' and seed == 0"),
        ({"perturb": "l2,targ"}, "perturbation in ['l2', 'targ']"),
        ({"lr": 0.01}, "train_size == 60"),
        ({"train_size": 60}, "train_size == 60"),
    ],
)
def test_flags_only_filter(sweeps, monkeypatch, flags, kept):
    folder, swept = sweeps
    monkeypatch.chdir(folder)
    wanted = ordered(swept.query(kept), [*CONDITION, "test_accuracy"])
    found = ordered(morphstore.results("tasks", **flags), list(wanted.columns))
    pd.testing.assert_frame_equal(found, wanted)


def test_what_the_ledger_lacks_is_named(swept, notices):
    with pytest.raises(
        StoreError, match=r"has no such results.*\n  morphstore sweep .*--head linear"
    ):
        morphstore.results("tasks", model="base=base", head="linear")
    with pytest.raises(InputError, match="The store has no tasks"):
        morphstore.results(store="elsewhere")
    studies.write_tasks(languages=["Czech"])
    assert len(morphstore.results("tasks")) == len(swept)
    assert re.search("no such results for .*case_noun/Czech", notices.text)


def test_results_of_every_protocol_precision_and_standardising_are_told_apart():
    tasks, (base, _) = studies.write_tasks(languages=["Dutch"]), studies.write_models()
    paper = {"protocol": "paper"}
    for flags in ({}, paper, paper | {"standardize": True}, {"keep_layers": "0,2"}):
        studies.fill(tasks, model=base, seeds=1, **flags)
    studies.fill(tasks, model=base, seeds=1, precision="bfloat16")
    table = morphstore.results()
    shown = table[["protocol", "standardize", "keep_layers", "precision"]].astype(object)
    assert shown.where(shown.notna(), "").to_numpy().tolist() == [
        ["small", "", "all", "float32"],
        ["paper", False, "all", "float32"],
        ["paper", True, "all", "float32"],
        ["small", "", "0,2", "float32"],
        ["small", "", "all", "bfloat16"],
    ]
    assert [bool(re.fullmatch(r"base \(\w{8}\)", m)) for m in table["model"].unique()] == [True] * 2
    named = [
        paper,
        {"standardize": True, **paper},
        {"keep_layers": "0,2"},
        {"precision": "bfloat16"},
    ]
    assert [len(morphstore.results(**flags)) for flags in named] == [2, 1, 1, 1]


def test_two_sets_of_kept_layers_are_never_one_line(run):
    tasks, (base, _) = studies.write_tasks(languages=["Dutch"]), studies.write_models()
    for kept in ((), "0,2"):
        studies.fill(tasks, model=base, seeds=2, keep_layers=kept)
    assert re.findall(r"^(all|0,2) +2 ", run("results").out, re.M) == ["all", "0,2"]
    assert set(morphstore.results(by="label")["keep_layers"]) == {"all", "0,2"}


def test_a_model_has_all_its_variants_and_answers_to_every_label_that_it_had():
    tasks, (base, large) = studies.write_tasks(languages=["Dutch"]), studies.write_models()
    studies.fill(tasks, model=[base, large], seeds=1)
    studies.fill(tasks, model=base, seeds=1, precision="bfloat16", storage="int8")
    table = morphstore.results(model=Path("base").absolute())
    assert sorted(table["storage"]) == ["float16", "int8"]
    assert table["model"].nunique() == 2
    assert len(morphstore.results(model="./base", storage="int8")) == 1
    shown = morphstore.results(storage="int8")["model"].item()
    assert morphstore.results(model=shown)["storage"].tolist() == ["int8"]
    for label in ("first", "second"):  # sweeps that train nothing
        morphstore.sweep(tasks, model=f"{label}=large", seeds=1)
    assert morphstore.results(model="first")["model"].tolist() == ["first"]
    assert "second" in set(morphstore.results()["model"])


def test_a_study_file_lists_what_its_sweep_gave():
    studies.write_tasks(languages=["Dutch"])
    models = [studies.write_models()[0], "majority"]
    Path("s.toml").write_text(f"tasks = 'tasks'\nmodel = {models}\nperturb = 'targ'\nseeds = 2")
    studies.fill("s.toml")
    probes = morphstore.sweep("s.toml")
    assert morphstore.results("s.toml")[probes.columns].equals(probes)


def test_controls_samples_and_transfer_pairs_are_listed(three, quick):
    controlled = morphstore.sweep(three, language="Aa", selectivity=True, mdl=True, **quick)
    morphstore.transfer(three, language="Aa,Bb", **quick)
    table = morphstore.results()
    assert table["task"].nunique() == 4
    own = table[table["task"] == "case_noun/Aa"].reset_index(drop=True)
    pd.testing.assert_frame_equal(own[controlled.columns], controlled)


@pytest.fixture
def table():
    """The cue decides the label only in the `easy` examples."""
    rows = [
        {"sentence": " ".join(e.words), "index": e.anchor, "label": e.label, "split": split}
        for split, examples in toy_splits().items()
        for e in examples
    ]
    table = pd.DataFrame(rows).assign(frequency=lambda own: own.index * 10, kind="easy")
    hard = table.index[-SIZES["test"] :: 4]
    table.loc[hard, "kind"] = "hard"
    table.loc[hard, "label"] = table["label"][hard].map({"Dat": "Ins", "Ins": "Dat"})
    table.to_csv("toy.csv", index=False)
    return table


def test_examples_have_their_outcomes_and_the_tables_own_columns(table, thorough):
    probes = morphstore.sweep("toy.csv", **thorough)
    examples, test = morphstore.results(examples=True), table[table["split"] == "test"]
    assert " ".join(examples.columns) == (
        "task model perturbation pooling layers head train_size sentence target label prediction "
        "correct length position frequency kind pieces"
    )
    for ours, theirs in {"sentence": "sentence", "position": "index", "kind": "kind"}.items():
        assert examples[ours].tolist() == test[theirs].tolist()
    assert examples["correct"].mean() == pytest.approx(probes["test_accuracy"].mean())
    sure = examples[examples["correct"].isin([0, 1])]
    assert ((sure["prediction"] == sure["label"]) == sure["correct"]).all()
    assert len(sure) > len(examples) / 2


def test_by_a_column_gives_the_score_of_its_examples_with_an_interval(table, thorough):
    probes = morphstore.sweep("toy.csv", **thorough)
    kinds = morphstore.results(by="kind").set_index("kind")
    assert kinds["examples"].to_dict() == {"easy": 30, "hard": 10}
    assert kinds["high"]["hard"] < kinds["low"]["easy"]
    examples = morphstore.results(examples=True)
    assert kinds["score"].tolist() == pytest.approx(
        examples.groupby("kind")["correct"].mean().tolist()
    )

    table.assign(same=1, kind=table["kind"].where(table["kind"] == "hard")).to_csv(
        "toy.csv", index=False
    )
    (whole,) = morphstore.results("toy.csv", by="same").to_dict("records")  # no new sweep is needed
    assert [whole["low"], whole["high"]] == pytest.approx(
        probes[["test_accuracy_low", "test_accuracy_high"]].iloc[0].tolist()
    )
    assert morphstore.results("toy.csv", by="kind")["kind"].isna().tolist() == [False, True]
    assert morphstore.results(by="kind,label")["examples"].sum() == SIZES["test"]


def test_numbers_are_binned_in_order_with_equal_counts(table, quick):
    morphstore.sweep("toy.csv", **quick)
    bins = morphstore.results(by="frequency")
    assert bins["frequency"].tolist() == [f"{n} to {n + 40}" for n in range(800, 1200, 50)]
    assert set(bins["examples"]) == {5}
    rare = table.assign(depth=[1, 2, 3, 4] * 29 + [4, 4, 5, 9])
    assert morphstore.results(rare, by="depth")["depth"].tolist() == ["1", "2", "3", "4", "5 to 9"]
    rare = table.assign(depth=[1, 2, 3, 4] * 29 + [4, 4, 4, 0])
    assert morphstore.results(rare, by="depth")["depth"].tolist() == ["0 to 1", "2", "3", "4"]
    assert morphstore.results(by="position")["position"].tolist() == [1, 2, 3]
    with pytest.raises(InputError, match=r"no task has a column freq\. They have .*frequency"):
        morphstore.results(by="freq")


def test_an_export_has_the_columns_of_the_last_sweep_and_no_others(table):
    morphstore.sweep("toy.csv", model="majority")
    table.drop(columns="kind").to_csv("toy.csv", index=False)
    morphstore.sweep("toy.csv", model="majority")
    morphstore.store_export(out="all.zip")
    morphstore.store_import("all.zip", store="other")
    (part,) = Path("other").glob("statistics/*/*/*.parquet")
    assert list(pd.read_parquet(part)["columns"][0]) == ["frequency"]
    assert len(morphstore.results(store="other", by="frequency")) == 8


def test_a_table_that_has_lost_all_its_columns_has_none_in_the_store(table):
    morphstore.sweep("toy.csv", model="majority")
    table.drop(columns=["kind", "frequency"]).to_csv("toy.csv", index=False)
    assert "kind" not in morphstore.results("toy.csv", examples=True)
    morphstore.sweep("toy.csv", model="majority")
    assert "kind" not in morphstore.results(examples=True)


def test_columns_of_any_name_and_kind_go_into_one_file(table, notices):
    table.assign(
        layers=1, own_layers=2, kind=table["kind"].replace({"hard": "none", "easy": ""})
    ).to_csv("toy.csv", index=False)
    table[1:].assign(frequency="often").drop(columns="kind").to_csv("other.csv", index=False)
    tasks, flags = ["toy.csv", "other.csv"], {"model": "majority", "train_size": "20,40"}
    morphstore.sweep(tasks, **flags)
    morphstore.results(examples=True, out="e.parquet")
    saved = pd.read_parquet("e.parquet")
    assert {"often", "800"} < set(saved["frequency"])
    assert saved[["own_own_layers", "own_layers"]].max().tolist() == [1, 2]
    groups = morphstore.compare(tasks, **flags, against="train_size=20", by="kind").query(
        "scope == 'kind'"
    )
    assert dict(zip(groups["group"], groups["examples"], strict=True)) == {
        "none": 10,
        "(no value)": 30,
    }
    assert "Leaving out other, with no kind" in notices.text


def test_a_baseline_has_no_pieces_and_is_left_out(task, quick, notices):
    morphstore.sweep(task, **quick | {"model": [quick["model"], "majority"]})
    assert set(morphstore.results(by="pieces")["model"]) == {"tiny"}
    assert "no pieces for case_noun/Toy with majority" in notices.text
    with pytest.raises(InputError, match="subwords only for a model with a tokenizer"):
        morphstore.results(model="majority", by="pieces")


def test_shapley_values_by_a_column_average_to_the_whole(table, thorough):
    study = thorough | {"shapley": "sides"}
    morphstore.sweep("toy.csv", **study)
    whole, kinds = (morphstore.shapley("toy.csv", by=by, **study) for by in (None, "kind"))
    means = kinds.groupby("player", sort=False)[["points", "examples"]].apply(
        lambda own: np.average(own["points"], weights=own["examples"])
    )
    assert means.tolist() == pytest.approx(whole["points"].tolist())
    left = kinds[kinds["player"] == "left"].set_index("kind")["points"]
    assert left["hard"] < 0 < left["easy"]


def test_compare_by_a_column_pairs_the_same_examples(table, thorough):
    morphstore.sweep("toy.csv", **thorough)
    found = morphstore.compare("toy.csv", by="kind,frequency", **thorough)
    assert found["scope"].tolist() == ["task", *["kind"] * 2, *["frequency"] * 8, "all"]
    assert found["group"][1:5].tolist() == ["easy", "hard", "800 to 840", "850 to 890"]
    assert found["score"][1:3].tolist() == pytest.approx(
        list(100 * morphstore.results(by="kind")["score"])
    )
    assert np.average(found["difference"][1:3], weights=found["examples"][1:3]) == pytest.approx(
        found["difference"][0]
    )


def test_the_command_prints_percent_and_writes_fractions(swept, run):
    done = run("results", "--language", "Dutch", "--out", "r.csv")
    written = pd.read_csv("r.csv")
    mean = written.query("model == 'chlstm'")["test_accuracy"].mean()
    assert re.search(rf"^chlstm +none .* {100 * mean:.1f} +\[[\d.]+, [\d.]+\]$", done.out, re.M)
    assert "keep:" not in done.out
    assert written["perturbation"].str.startswith("keep:").sum() == 2 * 6 * 3
    assert run("results", "--language", "Dutch").out == done.out
    by = run("results", "--model", "chlstm", "--by", "length").out
    assert re.search(r"case_noun/Polish +3 to \d+ +\d+ +\d\d\.\d +\[", by)
    lines = run("results", "--model", "chlstm", "--language", "Dutch", "--examples").out
    assert len(lines.splitlines()) == 2 + studies.SIZES[2]


def test_a_report_with_no_flags_is_of_all_that_the_store_holds(swept):
    flags = {"model": ["base=base", "large=large"], "seeds": 3, "shapley": "sides"}
    values = morphstore.shapley("tasks", **flags)
    shutil.rmtree("tasks")
    tables = morphstore.tables()
    assert tables["accuracy_by_task"]["model"].unique().tolist() == swept["model"].unique().tolist()
    assert tables["shapley_sides_by_task"]["points"].tolist() == pytest.approx(
        list(values["points"])
    )
    assert set(tables["layer_curves"]["layer"]) == {0, 1, 2, 3}
    assert set(tables["difference_by_task"]["against"]) == {"base"}
    only = morphstore.tables(model="large", language="Dutch")
    assert only["accuracy_by_task"][["task", "model"]].to_numpy().tolist() == [
        ["case_noun/Dutch", "large"]
    ]
    assert "layer_curves" not in only


def test_a_report_finds_a_users_game_and_the_flags_of_its_sweep(run):
    tasks, (base, _) = studies.write_tasks(languages=["Dutch"]), studies.write_models()
    studies.fill(tasks, model=base, seeds=2, train_size=100, shapley="window:3", coalitions=32)
    assert run("report").status == 0
    assert Path("report/tables/shapley_window_3_by_task.csv").exists()
    page = Path("report/index.html").read_text()
    (command,) = re.findall(r"morphstore sweep [^<]*--layers mix,each[^<]*", page)
    assert all(flag in command for flag in ("--seeds 2", "--train-size 100", "--model base="))
