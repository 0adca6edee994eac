from pathlib import Path

import pandas as pd
import pytest
from support.trees import write_parsed

import morphstore
from morphstore.errors import MorphstoreError


def table(rows, columns):
    """Each split has every row, in sentences of its own."""
    sentences = [
        (" ".join([f"{split}{n}", *"bcdefgh"[: 4 + n % 4]]), split, *row)
        for split in ("train", "dev", "test")
        for n, row in enumerate(rows * 4)
    ]
    pd.DataFrame(sentences, columns=["sentence", "split", *columns]).to_csv("own.csv", index=False)
    return "own.csv"


def test_distance_is_signed_and_counts_from_the_nearest_words():
    rows = [(0, 1, "next"), ("0-2", 3, "next"), (1, 0, "last"), (3, "1-2", "last"), (0, 3, "far")]
    task = table(rows, ["index", "index2", "label"])
    assert morphstore.sweep(task, model="distance")["test_accuracy"].tolist() == [1]


def test_distance_is_chance_on_arcs():
    morphstore.make_tasks(write_parsed(), "tasks", syntax="arc")
    assert morphstore.sweep("tasks", model="distance")["test_accuracy"].tolist() == [0.5]


@pytest.mark.parametrize("from_end", [False, True])
def test_position_counts_from_the_end_that_says_more(from_end):
    rows = pd.read_csv(table([(n,) for n in range(5)], ["index"]))
    after = rows["sentence"].str.count(" ") - rows["index"]
    rows.assign(value=((after if from_end else rows["index"]) - 2) ** 2).to_csv(
        "own.csv", index=False
    )
    assert morphstore.sweep("own.csv", model="position")["test_r2"][0] == pytest.approx(1)


@pytest.mark.parametrize("heads", [(0, 1, 2, 3, 4), (2, 3, 4, 5, 0)])
def test_the_chain_runs_the_way_that_train_does(heads):
    Path("own").mkdir()
    for split in ("train", "dev", "test"):
        lines = (f"{split}{n}\thead:{head}\n" for n, head in enumerate(heads))
        Path(f"own/{split}.tsv").write_text("".join(lines))
    row = morphstore.sweep("own", model="chain").iloc[0]
    assert row[["test_uuas", "test_spearman", "test_root"]].tolist() == pytest.approx([1, 1, 1])


def test_a_baseline_says_which_kinds_it_takes():
    with pytest.raises(MorphstoreError, match="it takes pairs, and own labels words"):
        morphstore.sweep(table([(0, "a"), (1, "b")], ["index", "label"]), model="distance")
    task = table([(0, 1, "a"), (1, 0, "b")], ["index", "index2", "label"])
    with pytest.raises(MorphstoreError, match="it takes words or spans, and own labels pairs"):
        morphstore.sweep(task, model="position")
