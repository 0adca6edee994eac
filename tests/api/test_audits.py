import json
import time
import timeit
from pathlib import Path

import pandas as pd
import pytest

from morphstore import InputError
from morphstore.api.audits import audit
from morphstore.tasks import flaws
from morphstore.tasks.endings import ending_lookup
from morphstore.tasks.examples import Example
from morphstore.tasks.task import SPLITS, Task


def table(**splits):
    """Each split as `form:label` items. A form is its own sentence."""
    rows = [(*item.split(":"), split) for split, text in splits.items() for item in text.split()]
    return pd.DataFrame(rows, columns=["sentence", "label", "split"]).assign(index=0)


def test_every_figure_of_a_small_task():
    frame = table(
        train="cats:Pl cats:Pl dogs:Pl cat:Sg fish:Sg fish:Pl",
        dev="rats:Pl cat:Sg hen:Sg",
        test="hats:Pl hen:Sg bus:Sg dish:Sg",
    )
    (row,) = audit(frame).to_dict("records")
    assert json.loads(row.pop("class_counts")) == {"Pl": [4, 1, 1], "Sg": [2, 2, 3]}
    assert row == {
        "task": "frame",
        **dict.fromkeys(["language", "family", "pos", "feature"]),
        **{"train": 6, "dev": 3, "test": 4, "classes": 2},
        **{"imbalance_train": 2, "imbalance_dev": 2, "imbalance_test": 3},
        **{"shared_train_dev": 1, "shared_train_test": 0, "shared_dev_test": 1},
        **{"duplicates": 3, "conflicts": 2, "leaks": 1, "majority": 1 / 4},
        # hats is right, dish is a tie, and hen falls back on the majority.
        **{"ending": 1.5 / 4, "ending_length": 1},
    }
    assert not Path("morphstore.zarr").exists()


def test_the_endings_length_is_chosen_on_dev():
    train = "xaba:A xaca:B yaca:B"
    short, long = (
        audit(table(train=train, dev=dev, test="zba:A")).iloc[0] for dev in ("wba:B", "wba:A")
    )
    assert (short["ending_length"], short["ending"]) == (1, 0)
    assert (long["ending_length"], long["ending"]) == (2, 1)


def test_a_masked_target_shows_no_ending():
    frame = table(train="as:A bs:A c:B", dev="dc:B", test="ec:B")
    assert [audit(frame.assign(mask=mask))["ending"][0] for mask in ("", "0")] == [1, 0]


def test_a_tagging_task_counts_words():
    Path("pos").mkdir()
    for split in SPLITS:
        Path("pos", split).write_text(f"a\tX\nb\tY\n\n{split}\tX\n")
    row = audit("pos").iloc[0]
    assert list(row[["train", "shared_dev_test", "duplicates", "leaks"]]) == [3, 2, 4, 4]


def test_long_sentences_cost_no_more_than_short_ones():
    def seconds(length):
        sentences = [(f"s{i}", *["w"] * (length - 1)) for i in range(40_000 // length)]
        examples = tuple(Example(words, i, "X") for words in sentences for i in range(length))
        task = Task("tagged", examples, examples[:9], examples[:9], tagging=True)
        checks = flaws.repeats, flaws.shared_forms, ending_lookup
        # timeit holds off the garbage collector, whose pauses grow with the whole suite's heap.
        return timeit.timeit(lambda: [c(task) for c in checks], timer=time.process_time, number=1)

    assert seconds(2000) < 3 * seconds(10) + 0.1


def test_out_is_written_but_never_a_study_files_or_the_task_itself():
    table(train="a:X b:Y", dev="c:X", test="d:Y").to_csv("=data.csv")
    Path("s.toml").write_text('tasks = "=data.csv"\nout = "results.csv"')
    audit("s.toml")
    assert not Path("results.csv").exists()
    audit("s.toml", out="audit.csv")
    assert pd.read_csv("audit.csv")[["task", "train"]].to_numpy().tolist() == [["'=data", 2]]
    with pytest.raises(InputError, match="holds a task"):
        audit("s.toml", out="=data.csv")
    Path("taken.csv").mkdir()
    with pytest.raises(InputError, match=r"cannot write taken\.csv \(Is a directory\)\. Choose"):
        audit("s.toml", out="taken.csv")


def test_the_authors_german_task(data):
    row = audit(data / "probes", language="German", pos="NOUN", feature="Case").iloc[0]
    assert list(row[["family", "train", "classes", "majority"]]) == ["Germanic", 2000, 4, 0.25]
    assert row["shared_train_test"] == 0
    assert 0.3 < row["ending"] < 0.5
