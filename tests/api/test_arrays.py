import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import morphstore
from morphstore.probes.ridge import PENALTIES

LABELS = np.array(["Nom", "Acc", "Dat"] * 50)
SPLIT = np.repeat(["test", "train", "dev"], [30, 90, 30])
ROWS = np.random.default_rng(0).normal(size=(150, 2, 10))
ROWS[np.arange(150), 1, np.arange(150) % 3] += 8  # only layer 1 knows the label


@pytest.mark.parametrize(
    "rows", [ROWS, np.float16(ROWS), np.asfortranarray(np.float32(ROWS)), torch.tensor(ROWS)]
)
def test_probes_train_on_any_array(rows):
    table = morphstore.train_probes(rows, LABELS, SPLIT, layers="each,mix", seeds=1, lr=0.02)
    blind, seeing, mixed = table.to_dict("records")
    assert blind["test_accuracy"] < 0.6
    assert seeing["predictions"].tolist() == LABELS[:30].tolist()
    assert (len(mixed["layer_weights"]), sum(mixed["layer_weights"])) == pytest.approx((2, 1))
    assert table["layers"].tolist() == ["0", "1", "mix"]


def test_hundreds_of_classes_train_on_the_kernel(notices):
    split = np.repeat(["train", "dev", "test"], 300)
    table = morphstore.train_probes(
        np.ones((900, 1, 2)), np.arange(900) % 300, split, seeds=1, max_epochs=1
    )
    assert table["backend"].tolist() == ["cpu"]
    assert "torch backend" not in notices.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rows": ROWS[:, 0]}, r"rows\[:, None\]"),
        ({"rows": np.where(np.arange(150)[:, None, None] == 7, np.nan, ROWS)}, "row 7 has a NaN"),
        ({"rows": torch.tensor(ROWS, requires_grad=True)}, "detach"),
        ({"labels": LABELS[1:]}, "one for each of 150 rows"),
        ({"labels": [None, *LABELS[1:]]}, "row 0 has none"),
        ({"labels": ["Voc", *LABELS[1:]]}, "'Voc' is in no train row"),
        ({"labels": ["Nom"] * 150}, "at least two classes"),
        ({"split": ["val", *SPLIT[1:]]}, "'val'"),
        ({"labels": ROWS[:, 0, 0]}, "give numeric=True"),
        ({"numeric": True}, "row 0 has 'Nom', not a finite number"),
        ({"numeric": True, "labels": [np.inf] * 150}, "row 0 has inf, not a finite number"),
        ({"numeric": True, "labels": SPLIT == "dev"}, "at least two values"),
        ({"numeric": True, "labels": ROWS[:, 0, 0], "head": "linear"}, "linear predicts classes"),
        ({"layers": 2}, "no layer 2"),
        ({"seed": 1}, "seed: there is no such setting"),
        ({"backend": "torch", "device": "abacus"}, "cannot use 'abacus'"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(morphstore.InputError, match=message):
        morphstore.train_probes(**{"rows": ROWS, "labels": LABELS, "split": SPLIT} | change)


def test_the_deep_head_trains_in_torch_beside_the_kernels_heads():
    rows = np.random.default_rng(0).normal(size=(300, 1, 4))
    split = ["train"] * 200 + ["dev"] * 50 + ["test"] * 50
    table = morphstore.train_probes(
        rows, rows[:, 0, 0] > 0, split, head="mlp50,mlp50x50,linear", seeds=1, lr=0.05
    )
    assert table["backend"].tolist() == ["cpu", "torch", "cpu"]
    assert table["test_accuracy"].min() > 0.9


def _classes(count, each, shape, apart):
    """Rows round a centre for each class, with 200 each in dev and test."""
    chance = np.random.default_rng(0)
    labels = np.r_[np.tile(np.arange(count), each), chance.integers(count, size=400)]
    rows = chance.normal(size=(len(labels), *shape))
    rows[:, 0] += apart * chance.normal(size=(count, shape[1]))[labels]
    return rows, labels, np.repeat(["train", "dev", "test"], [count * each, 200, 200])


def _beside_regression(rows, labels, split, seeds):
    """The baseline reads the standardised mean of the standardised layers."""
    train, test = split == "train", split == "test"
    inputs = np.mean([StandardScaler().fit(x[train]).transform(x) for x in rows.swapaxes(0, 1)], 0)
    baseline = make_pipeline(StandardScaler(), LogisticRegression()).fit(
        inputs[train], labels[train]
    )
    table = morphstore.train_probes(rows, labels, split, seeds=seeds)
    return table["test_accuracy"].mean(), baseline.score(inputs[test], labels[test])


RAW = {
    "plain": lambda rows: rows,
    "uneven layers": lambda rows: rows * np.array([1, 10, 100])[:, None],
    "offset": lambda rows: np.float16(rows + 100),
    "offset beyond float32": lambda rows: rows + 1e9,
    "tiny": lambda rows: np.float32(rows * 1e-4),
    "vast": lambda rows: np.float32(rows * 1e30),
    "huge dimensions": lambda rows: rows * np.where(np.arange(32) < 3, 1000, 1),
    "constant dimensions": lambda rows: np.where(np.arange(32) < 3, 0.1, rows),
    "integers": lambda rows: np.int8(rows * 20),
}


@pytest.mark.covering
@pytest.mark.parametrize("each", [50, 500])
@pytest.mark.parametrize("kind", RAW)
def test_raw_activations_score_as_in_logistic_regression(kind, each):
    rows, labels, split = _classes(4, each, (3, 32), apart=1.5)
    ours, baseline = _beside_regression(RAW[kind](rows), labels, split, seeds=2)
    assert ours > baseline - 0.03 > 0.85


@pytest.mark.parametrize(("count", "each", "apart"), [(100, 3, 1.5), (250, 8, 1.2)])
def test_many_classes_score_as_in_logistic_regression(count, each, apart):
    ours, baseline = _beside_regression(*_classes(count, each, (1, 32), apart), seeds=1)
    assert ours > baseline - 0.03 > 0.9


def test_a_named_head_and_the_papers_protocol_are_kept_for_many_classes():
    task = _classes(20, 2, (1, 4), apart=1)
    heads = [
        morphstore.train_probes(*task, seeds=1, max_epochs=1, **flags)["head"].item()
        for flags in ({}, {"head": "mlp50"}, {"protocol": "paper"})
    ]
    assert heads == ["linear", "mlp50", "mlp50"]


def test_the_best_layer_is_the_one_with_the_signal():
    rows = np.random.default_rng(0).normal(size=(150, 3, 4))
    split = ["train"] * 90 + ["dev"] * 30 + ["test"] * 30
    table = morphstore.train_probes(rows, rows[:, 1, 0] > 0, split, layers="0,best", seeds=2)
    assert table["layers"].tolist() == ["0", "0", "best", "best"]
    assert table["best_layer"].dropna().tolist() == [1, 1]


@pytest.mark.parametrize("numeric", [False, True])
def test_ridge_is_fitted_once_to_the_rows_as_they_are(numeric):
    rows = ROWS * 1e-3 + 1e4  # which float32 could not hold
    labels = ROWS[:, 1, 0] + ROWS[:, 0, 0] if numeric else LABELS
    flags = {"numeric": True} if numeric else {"head": "ridge,linear", "lr": "0.01,0.02"}
    table = morphstore.train_probes(rows, labels, SPLIT, layers="0,best", seeds=2, **flags)
    assert len(table) == (2 if numeric else 10)
    ridge = table[table["head"] == "ridge"]
    assert ridge["best_layer"].dropna().tolist() == [1]
    assert ridge["seed"].isna().all()
    for layer, row in enumerate(ridge.to_dict("records")):
        head = (RidgeCV if numeric else RidgeClassifierCV)(PENALTIES)
        oracle = make_pipeline(StandardScaler(), head).fit(ROWS[30:120, layer], labels[30:120])
        assert row["penalty"] == head.alpha_
        assert row["predictions"] == pytest.approx(oracle.predict(ROWS[:30, layer]), abs=1e-6)
