import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file
from scipy import stats
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import languages, models, spans, tasks

import morphstore
from morphstore import InputError, ModelError
from morphstore.probes.ridge import PENALTIES


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return models.save_bag_of_words(tmp_path_factory.mktemp("models") / "bag")


@pytest.fixture
def study(bag):
    return {"model": f"bag={bag}", "precision": "float32"}


def test_ridge_runs_once_for_all_seeds_and_rates_beside_a_network(task, study, run):
    asked = study | {"head": "mlp50,ridge", "seeds": 2, "lr": "0.01,0.02", "max_epochs": 2}
    table = morphstore.sweep(task, **asked)
    assert table["head"].value_counts().to_dict() == {"mlp50": 4, "ridge": 1}
    (row,) = table[table["head"] == "ridge"].to_dict("records")
    assert row["test_accuracy"] == row["dev_accuracy"] == 1
    assert row["test_accuracy_low"] < 1
    assert table.loc[table["head"] == "ridge", ["seed", "lr", "epochs"]].isna().all(axis=None)
    assert table["penalty"].notna().sum() == 1
    other = {"head": "ridge", "protocol": "paper", "dropout": 0, "standardize": True}
    assert morphstore.sweep(task, dry_run=True, **study, **other)["probes_to_train"].item() == 0
    assert len(morphstore.results(head="ridge")) == 1
    assert len(morphstore.results()) == 5
    assert (
        "seeds" not in run("sweep", task, "--model", study["model"], "--head", "ridge").out.split()
    )


@pytest.fixture
def numbers():
    return tasks.write_numbers(Path("size_noun/Toy"))


def test_numbers_get_ridge_and_the_scores_of_scikit_learn_on_the_stored_rows(numbers, study, run):
    (row,) = morphstore.sweep(numbers, layers=1, **study).to_dict("records")
    rows = morphstore.activations(numbers, **study)
    x, y = rows.sel(layer=1).to_numpy().astype(float), rows["value"].to_numpy()
    train, dev, test = (rows["split"].to_numpy() == name for name in ("train", "dev", "test"))
    oracle = make_pipeline(StandardScaler(), RidgeCV(PENALTIES)).fit(x[train], y[train])
    answers = oracle.predict(x[test])
    assert (row["head"], row["penalty"]) == ("ridge", oracle[-1].alpha_)
    assert row["test_r2"] == pytest.approx(oracle.score(x[test], y[test]))
    assert row["test_pearson"] == pytest.approx(stats.pearsonr(answers, y[test])[0])
    assert row["test_spearman"] == pytest.approx(stats.spearmanr(answers, y[test])[0])
    assert row["dev_spearman"] == pytest.approx(stats.spearmanr(oracle.predict(x[dev]), y[dev])[0])
    assert 0.3 < row["test_spearman_low"] < row["test_spearman"] < row["test_spearman_high"] <= 1

    examples = morphstore.results(examples=True)
    np.testing.assert_allclose(examples["prediction"], answers)
    np.testing.assert_allclose(examples["error"], answers - y[test])
    groups = morphstore.results(by="position").set_index("position")["score"]
    for position, own in examples.groupby("position"):
        expected = stats.spearmanr(own["prediction"], own["value"])[0]
        assert groups[position] == pytest.approx(expected)
    assert morphstore.results(by="value")["examples"].sum() == len(examples)
    screen = run("results").out
    assert f"{100 * row['test_r2']:.1f}" in screen
    assert "test_accuracy" not in screen
    assert "One seed" not in screen
    assert f"{answers[0]:.6g}" in run("results", "--examples").out


@pytest.mark.parametrize("kind", ["task", "numbers"])
def test_a_game_has_intervals_with_no_seeds_and_finds_the_cue(kind, request, study, run):
    task = request.getfixturevalue(kind)
    asked = study | {"head": "ridge", "shapley": "sides"}
    table = morphstore.sweep(task, extract="stream", **asked)
    assert len(table) == 8
    values = morphstore.shapley(task, **asked).set_index("player")
    scores = table.set_index("perturbation")[f"test_{'accuracy' if kind == 'task' else 'spearman'}"]
    assert values["points"].sum() == pytest.approx(100 * (scores["none"] - scores["keep:0"]))
    assert values["points"].idxmax() == "left"
    assert values.loc["left", "points_low"] > 0
    assert (values["seed_error"] == 0).all()
    flags = [f"--{name}={value}" for name, value in asked.items()]
    assert ("Spearman" in run("shapley", task, *flags).out) == (kind == "numbers")


def test_ridge_is_compared_with_a_network_that_has_settings_of_its_own(task, study):
    asked = study | {"head": "mlp50,ridge", "seeds": 2, "max_epochs": 2, "lr": 0.002}
    means = 100 * morphstore.sweep(task, **asked).groupby("head")["test_accuracy"].mean()
    row = morphstore.compare(task, against="head=mlp50", **asked).iloc[0]
    assert row["difference"] == pytest.approx(means["ridge"] - means["mlp50"])
    assert row["low"] < row["difference"] < row["high"]
    morphstore.report(out="page")
    heads = pd.read_csv("page/tables/head_by_task.csv")
    assert heads["difference"].item() == pytest.approx(row["difference"])
    assert "leave-one-out" in Path("page/index.html").read_text()


def test_numbers_are_compared_with_their_mean_and_between_layers(numbers, study):
    table = morphstore.sweep(numbers, layers="each,best", pooling="best", **study)
    each = table[table["layers"] != "best"].set_index("layers")
    assert str(table["best_layer"].dropna().item()) == each["dev_spearman"].idxmax()
    asked = study | {"layers": 1, "pooling": table["best_pooling"][0]}
    row = morphstore.compare(numbers, **asked).iloc[0]
    assert (row["against"], row["score_against"]) == ("majority", 0)
    assert row["difference"] == pytest.approx(100 * each["test_spearman"]["1"])
    row = morphstore.compare(numbers, against="layers=0", **asked).iloc[0]
    assert row["score_against"] == pytest.approx(100 * each["test_spearman"]["0"])


@pytest.mark.parametrize("kind", [pytest.param("task", marks=pytest.mark.full), "numbers"])
def test_controls_have_seeds_though_ridge_has_none(kind, request, study):
    task = request.getfixturevalue(kind)
    asked = study | {"head": "ridge", "selectivity": True, "shuffled": True, "seeds": 6}
    (row,) = morphstore.sweep(task, **asked).to_dict("records")
    score, chance = (row["test_accuracy"], 0.5) if kind == "task" else (row["test_spearman"], 0)
    assert row["selectivity"] == pytest.approx(score - row["control_accuracy"])
    assert row["control_accuracy"] == pytest.approx(chance, abs=0.2)
    assert row["shuffled_accuracy"] < score - 0.3
    assert row["train_accuracy"] > 0.7
    report = morphstore.report(task, out="page", **asked)
    assert "lacks" not in Path("page/index.html").read_text(), report
    measures = pd.read_csv("page/tables/controls.csv").set_index("measure")
    for name in ("selectivity", "control_accuracy", "shuffled_accuracy"):
        assert measures.loc[name, "value"] == pytest.approx(100 * row[name])
        assert measures.loc[name, "low"] < 100 * row[name] < measures.loc[name, "high"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (
            {"head": "mlp50"},
            "mlp50 predicts classes, and size_noun/Toy has numbers. Use --head ridge",
        ),
        ({"model": "chlstm"}, "it predicts classes, and size_noun/Toy has numbers"),
        ({"mdl": True}, "ridge has no --mdl: least squares gives no probabilities"),
    ],
)
def test_what_cannot_predict_numbers_says_why(numbers, study, flags, cause):
    with pytest.raises(ModelError, match=cause):
        morphstore.sweep(numbers, **study | flags)


def test_a_model_that_trains_with_its_head_refuses_ridge(task):
    with pytest.raises(ModelError, match="--head ridge needs fixed rows"):
        morphstore.sweep(task, model="chlstm", head="ridge")


def test_each_task_of_a_study_takes_the_heads_that_suit_it(task, numbers, study, notices, run):
    asked = study | {"seeds": 2, "max_epochs": 2}
    table = morphstore.sweep([task, numbers], **asked)
    assert table["head"].tolist() == ["mlp50", "mlp50", "ridge"]
    header = next(line for line in run("results").out.splitlines() if "test_r2" in line)
    assert [name for name in header.split() if name.startswith("test_")] == [
        *("test_accuracy", "test_spearman", "test_pearson", "test_r2")
    ]
    table = morphstore.sweep([task, numbers], head="mlp50,ridge", **asked)
    assert table["head"].tolist() == ["mlp50", "mlp50", "ridge", "ridge"]
    assert "Skipping a head on size_noun/Toy" in notices.text
    audit = morphstore.audit([task, numbers])
    assert audit["classes"].isna().tolist() == [False, True]
    assert run("audit", task, numbers).status == run("audit", numbers).status == 0
    morphstore.report(out="page")
    page = Path("page/index.html").read_text()
    assert "The mean value gives 0.0%" in page
    assert "on a tie; for numbers, the mean value" in page
    assert "Differences between models (accuracy)" in page
    assert Path("page/tables/difference_by_task_spearman.csv").read_text().count("\n") == 2


@pytest.mark.covering
@pytest.mark.parametrize(
    "flags", [{}, {"layers": 1, "storage": "int8"}, {"layers": "concat", "backend": "torch"}]
)
@pytest.mark.parametrize("kind", ["task", "numbers"])
def test_an_exported_probe_gives_the_ledger_s_predictions(kind, flags, request, study, run):
    task, asked = request.getfixturevalue(kind), study | flags | {"head": "ridge"}
    assert morphstore.predict(task, export="probe", **asked)["differing_predictions"].item() == 0
    wanted = morphstore.results(examples=True)["prediction"].tolist()
    about, tensors = json.loads(Path("probe/probe.json").read_text()), "probe/probe.safetensors"
    assert about["format"] == 4  # or an earlier release would take its outputs for logits
    assert about["training"]["penalty"] == morphstore.results()["penalty"].item()

    rows = morphstore.activations(task, **asked)
    rows = rows[rows.split == "test"].sel(layer=about["layers"]).to_numpy().reshape(len(wanted), -1)
    outputs = rows @ load_file(tensors)["linear1.weight"].T + load_file(tensors)["linear1.bias"]
    by_hand = [about["classes"][n] for n in outputs.argmax(1)] if kind == "task" else outputs[:, 0]
    assert list(by_hand) == pytest.approx(wanted, abs=1e-4)

    shutil.rmtree("morphstore.zarr")
    table = morphstore.predict("probe", input=task / "test.tsv")
    assert table["prediction"].tolist() == pytest.approx(wanted, abs=0.05)  # rows encoded anew
    assert "probability" not in table
    screen = run("predict", "probe", "--input", task / "test.tsv")
    assert ("Spearman" if kind == "numbers" else "Right for") in screen.err


def test_errors_of_numbers_are_listed_from_the_largest(numbers, task, study, run):
    errors = morphstore.predict(numbers, **study)
    examples = morphstore.results(examples=True)
    worst = examples.sort_values("error", key=abs, ascending=False)
    assert errors["example"].tolist() == worst.index.tolist()
    assert errors["error"].tolist() == (worst["prediction"] - worst["value"]).tolist()
    screen = run("predict", numbers, task, "--model=majority").out
    assert [line.split()[2:4] for line in screen.splitlines() if "prediction" in line] == [
        ["label", "prediction"],
        ["value", "prediction"],
    ][:: 1 if screen.index("case_noun") < screen.index("size_noun") else -1]


def test_new_sentences_may_have_values_which_only_a_probe_of_numbers_reads(
    numbers, task, study, monkeypatch
):
    monkeypatch.setattr("morphstore.tasks.limits.CLASSES", 2)
    given = pd.DataFrame({"sentence": "der Hund", "index": 1, "value": ["1", "", "2.5", "-3"]})
    table = morphstore.predict(numbers, input=given, **study)
    np.testing.assert_array_equal(table["error"], table["prediction"] - [1, np.nan, 2.5, -3])
    assert len(morphstore.predict(numbers, input=["der Hund"], **study)) == 2
    for column in ("value", "label"):
        wrong = given[["sentence", "index"]].assign(**{column: "big"})
        with pytest.raises(InputError, match="'big', not a finite number"):
            morphstore.predict(numbers, input=wrong, **study)
    table = morphstore.predict(task, input=given.assign(value="big"), head="ridge", **study)
    assert table.columns[-1] == "prediction"


def test_a_table_s_own_column_of_errors_is_kept(numbers, study):
    for path in numbers.glob("*.tsv"):
        pd.read_csv(path, sep="\t").assign(error="typo").to_csv(path, sep="\t", index=False)
    morphstore.sweep(numbers, model="majority")
    assert set(morphstore.results(examples=True)["own_error"]) == {"typo"}


def test_numbers_transfer_whole_and_never_to_classes(numbers, study):
    other, classes = Path("size_noun/Other"), tasks.write_task(Path("size_noun/Classes"), 2)
    tasks.write_numbers(other, 1)
    pairs = morphstore.transfer([numbers, other, classes], **study).set_index(["source", "target"])
    assert len(pairs) == 4
    assert pairs["labels"].isna().all()
    answers = morphstore.predict(numbers, input=other / "test.tsv", **study)
    row = pairs.loc["size_noun/Toy", "size_noun/Other"]
    assert row["test_examples"] == len(answers)
    wanted = 100 * stats.spearmanr(answers["value"], answers["prediction"])[0]
    assert row["score"] == pytest.approx(wanted, abs=1)
    assert "Numbers are not cut" in morphstore.report(out="page").read_text()


@pytest.mark.parametrize("kind", ["pair", "sentence"])
def test_a_number_may_be_of_a_pair_or_a_sentence(kind):
    frame = spans.toy_frame(kind)
    frame["value"] = (frame.pop("label") == "Dat") * 5.0
    flags = {"model": languages.learning(languages.Bag())["model"], "layers": 1}
    (row,) = morphstore.predict(frame, export="probe", **flags).to_dict("records")
    assert (row["differing_predictions"], row["test_r2"] > 0.5) == (0, True)
    new = frame[frame["split"] == "test"]
    table = morphstore.predict("probe", input=new, model=flags["model"])
    assert stats.pearsonr(table["prediction"], new["value"])[0] == pytest.approx(
        row["test_pearson"]
    )


def test_beside_a_network_on_a_gpu_it_takes_torch_and_gives_the_same(task, study, gpu):
    table = morphstore.sweep(task, head="linear,ridge", seeds=1, max_epochs=1, **study)
    assert table["backend"].tolist() == ["cuda", "torch"]
    plain = morphstore.sweep(task, head="ridge", backend="cpu", **study)
    scores = ["dev_accuracy", "test_accuracy", "penalty"]
    assert plain[scores].iloc[0].tolist() == table[scores].iloc[1].tolist()


@pytest.mark.full
def test_workers_give_the_same_results(task, numbers, study):
    asked = study | {"head": "ridge", "layers": "each", "shuffled": True, "seeds": 2}
    here = morphstore.sweep([task, numbers], **asked)
    there = morphstore.sweep([task, numbers], workers=2, store="other", extract="stream", **asked)
    pd.testing.assert_frame_equal(here, there, atol=1e-3)
