from itertools import chain, groupby
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.trees import Geometry, write_parsed

import morphstore
from morphstore.errors import MorphstoreError

TREES = "tasks/tree/German"
SCORES = ["dev_uuas", "test_uuas", "test_spearman", "test_root", "epochs"]


@pytest.fixture(autouse=True)
def _tasks(_own_folder):
    morphstore.make_tasks(write_parsed(), "tasks", syntax="depth,tree")


@pytest.fixture
def planted():
    return {"model": Geometry(), "seeds": 2, "lr": 0.02, "max_epochs": 15}


@pytest.fixture
def tiny(quick):
    return quick | {"layers": 1, "max_epochs": 2}


def test_it_finds_a_planted_tree_in_its_layer_and_no_other(planted):
    table = morphstore.sweep(TREES, layers="0,1,concat,best", **planted)
    assert set(table["head"]) == {"tree"}
    assert "test_accuracy" not in table or table["test_accuracy"].isna().all()
    means = table.groupby("layers")[["test_uuas", "test_spearman", "test_root"]].mean()
    assert (means.loc["1"] > 0.95).all()
    assert means.loc["concat", "test_uuas"] > 0.95
    assert (means.loc["0"] < 0.5).all()
    assert set(table["best_layer"].dropna()) == {1}
    assert table.query("layers == '0'")["test_spearman"].nunique() == 2
    assert (table["test_uuas_low"] < table.groupby("layers")["test_uuas"].transform("mean")).all()


def test_neither_the_threads_nor_the_rows_scale_change_a_result(planted):
    study = planted | {"max_epochs": 3}
    first = morphstore.sweep(TREES, threads=1, **study)
    other = morphstore.sweep(TREES, threads=3, **study | {"model": Geometry(64)})
    pd.testing.assert_frame_equal(first[SCORES], other[SCORES])


def test_a_train_size_counts_words(planted):
    table = morphstore.sweep(TREES, layers=1, train_size="7,500", **planted)
    means = table.groupby("train_size")["test_uuas"].mean()
    assert means[7] + 0.2 < means[500]


def test_its_outcomes_are_read_by_word_by_column_and_against_the_chain(planted):
    score = morphstore.sweep(TREES, layers=1, **planted | {"max_epochs": 2})["test_uuas"].mean()
    words = morphstore.results(TREES, examples=True)
    assert 0.3 < score < 0.99
    assert words["correct"].mean() == pytest.approx(score)
    assert set(words["relation"][words["correct"].isna()]) == {"root", "punct"}
    groups = morphstore.results(TREES, by="relation").set_index("relation")["score"]
    expected = words.groupby("relation")["correct"].mean().dropna()
    assert groups.dropna().to_dict() == pytest.approx(expected.to_dict())
    row = morphstore.compare(TREES, layers=1, **planted | {"max_epochs": 2}).iloc[0]
    adjacent = (words["distance"][words["correct"].notna()].abs() == 1).mean()
    assert (row["against"], row["difference"]) == ("chain", pytest.approx(100 * (score - adjacent)))


def test_a_word_is_the_mean_of_its_pieces_and_rows_may_be_streamed(tiny):
    kept = morphstore.sweep(TREES, **tiny)
    streamed = morphstore.sweep(TREES, store="other.zarr", extract="stream", **tiny)
    assert set(kept["pooling"]) == {"mean"}
    pd.testing.assert_frame_equal(kept[SCORES], streamed[SCORES])
    pd.testing.assert_frame_equal(morphstore.results()[SCORES], kept[SCORES])


@pytest.mark.full
def test_workers_give_the_same_results(tiny):
    here = morphstore.sweep(TREES, **tiny)
    there = morphstore.sweep(TREES, store="other.zarr", workers=2, **tiny)
    np.testing.assert_allclose(there[SCORES].astype(float), here[SCORES].astype(float), atol=0.01)


@pytest.mark.parametrize(
    ("task", "flags", "why"),
    [
        (TREES, {"head": "ridge"}, "has trees. Use --head tree"),
        (TREES, {"model": "chlstm"}, "it predicts classes"),
        (TREES, {"model": "majority"}, "has trees"),
        (TREES, {"perturb": "targ"}, "no --perturb: a tree is read from its whole sentence"),
        (TREES, {"shapley": "sides"}, "no --shapley: a tree is read from its whole sentence"),
        (TREES, {"sample": 100}, "--train-size takes whole sentences"),
        (TREES, {"selectivity": True}, "no --selectivity"),
        (TREES, {"mdl": True}, "no --mdl"),
        ("tasks/depth", {"head": "tree"}, "--head tree predicts trees"),
        ("tasks/depth", {"model": "chain"}, "it predicts trees"),
    ],
)
def test_what_cannot_be_done_is_refused_with_its_reason(task, flags, why, planted):
    with pytest.raises(MorphstoreError, match=why):
        morphstore.sweep(task, **planted | flags)


def test_a_masked_study_goes_on_without_its_trees(planted, notices):
    table = morphstore.sweep("tasks", perturb="none,targ", **planted)
    assert set(table["task"]) == {"depth/German"}
    assert "a tree is read from its whole sentence" in notices.text


def test_a_study_runs_each_sentence_once_for_all_its_syntax_tasks(planted, monkeypatch):
    asked, encode = [], Geometry.encode
    monkeypatch.setattr(Geometry, "encode", lambda *own: asked.append(own[1]) or encode(*own))
    morphstore.make_tasks(write_parsed(), "tasks", syntax="arc", sizes="50,10,10")
    morphstore.sweep("tasks", pooling="mean", **planted | {"max_epochs": 1, "seeds": 1})
    passes = list(groupby(map(tuple, chain(*asked[1:]))))  # the first call only tries the encoder
    assert len(passes) == 120 + 30 + 30


def test_transfer_says_why_it_takes_no_trees(planted):
    with pytest.raises(MorphstoreError, match="a tree task must keep whole sentences"):
        morphstore.transfer(TREES, **planted)


def with_untagged(every):
    """A tagging task over the tree task's sentences, as if some words were multiword tokens."""
    Path("tags").mkdir()
    for path in Path(TREES).glob("*.tsv"):
        words = [line.partition("\t")[0] for line in path.read_text().split("\n")]
        tags = ("_" if n % every == 1 else "AB"[len(word) % 2] for n, word in enumerate(words))
        lines = (word and f"{word}\t{tag}" for word, tag in zip(words, tags, strict=True))
        Path("tags", path.name).write_text("\n".join(lines))
    return "tags"


@pytest.mark.parametrize(
    "verb", [morphstore.sweep, pytest.param(morphstore.extract, marks=pytest.mark.full)]
)
def test_a_tagging_task_stores_the_untagged_words_that_a_tree_reads(verb, planted):
    study = planted | {"pooling": "mean", "max_epochs": 1, "seeds": 1}
    planned = verb(tags := with_untagged(10), dry_run=True, **study)["rows_to_encode"][0]
    assert planned == morphstore.sweep(TREES, dry_run=True, **study)["rows_to_encode"][0]
    verb(tags, **study)
    assert morphstore.sweep("tasks", dry_run=True, **study)["rows_to_encode"].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("every", "flags"), [(2, {}), (10, {"extract": "stream"}), (10, {"disk_budget": "1GB"})]
)
def test_untagged_words_get_no_rows_if_they_are_many_or_disk_is_short(every, flags, planted):
    plan = morphstore.sweep(with_untagged(every), dry_run=True, **planted | flags)
    assert plan["rows_to_encode"][0] == plan["examples"][0]
