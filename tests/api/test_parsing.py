"""Predicting trees."""

import json
from pathlib import Path

import pytest
from support.trees import Geometry, write_parsed

import morphstore
from morphstore.errors import InputError

TREES = "tasks/tree/German"


@pytest.fixture
def study():
    morphstore.make_tasks(write_parsed(sizes=(60, 15, 15)), "tasks", syntax="tree")
    return {"model": Geometry(), "lr": 0.02, "max_epochs": 3}


@pytest.mark.parametrize("layers", ["mix", pytest.param("concat", marks=pytest.mark.full)])
def test_an_exported_probe_gives_the_ledgers_trees(layers, study, notices):
    errors = morphstore.predict(TREES, layers=layers, export="probe", errors=True, **study)
    about = json.loads(Path("probe/probe.json").read_text())
    assert (about["format"], about["ledger"]["differing_predictions"]) == (4, 0)

    recorded = morphstore.results(TREES, examples=True)
    assert errors["example"].tolist() == recorded.index[recorded["correct"] == 0].tolist() != []
    tagged = morphstore.predict("probe", input=f"{TREES}/test.tsv", model=study["model"])
    assert tagged["prediction"].fillna("").tolist() == recorded["prediction"].fillna("").tolist()
    assert f"UUAS is {about['ledger']['test_uuas']:.1%} over" in notices.text


def test_it_parses_plain_text_and_leaves_out_its_punctuation(study):
    study |= {"layers": 1, "max_epochs": 30}
    words = ["s-obj-1-2", "s-root", "s-obj-2", "…", "s-obj-4"]
    table = morphstore.predict(TREES, input=[" ".join(words), "."], **study)
    assert table["prediction"].fillna("").tolist() == [
        "head:3",
        "head:0",
        "head:2",
        "",
        "head:2",
        "",
    ]
    assert table["head_word"].dropna().tolist() == ["s-obj-2", "s-root", "s-root"]
    assert table["depth"][[0, 1, 2]].tolist() == pytest.approx([2, 0, 1], abs=0.5)

    Path("cycle.tsv").write_text("a\thead:2\nb\thead:1\n")
    with pytest.raises(InputError, match="In 'a b', the sentence has no root"):
        morphstore.predict(TREES, input="cycle.tsv", **study)
