import numpy as np
import pytest
import torch

import morphstore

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


def test_more_classes_than_the_kernel_takes_still_train(notices):
    split = np.repeat(["train", "dev", "test"], 300)
    table = morphstore.train_probes(
        np.ones((900, 1, 2)), np.arange(900) % 300, split, seeds=1, max_epochs=1
    )
    assert table["backend"].tolist() == ["torch"]
    assert "slower torch backend" in notices.text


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
