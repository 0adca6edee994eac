import os
import time

import pytest
from support import stores
from support.tasks import ROWS

import morphstore


@pytest.fixture
def flags(three, quick, roberta):
    """Six segments. Aa's are three days old, Bb's two, and Cc's one."""
    flags = quick | {"model": [quick["model"], roberta]}
    for days, language in ((3, "Aa"), (2, "Bb"), (1, "Cc")):
        before = set(stores.segments())
        morphstore.sweep(three, **flags, language=language)
        for segment in set(stores.segments()) - before:
            os.utime(segment.with_suffix(".json"), (time.time() - days * 86_400 - 60,) * 2)
    return flags


def held(table=None):
    table = morphstore.store_ls(by_task=True) if table is None else table
    pairs = zip(table["model"], table["task"], strict=True)
    return sorted(f"{model.rpartition('/')[2][0]}{task[-2:]}" for model, task in pairs)


def test_each_choice_takes_just_its_segments_and_a_dry_run_takes_none(flags, bert):
    listed, before = morphstore.store_ls(by_task=True), stores.snapshot()
    assert listed["rows"].tolist() == [ROWS] * 6
    assert listed["bytes"].is_monotonic_decreasing
    assert listed["bytes"].sum() == morphstore.store_ls()["bytes"][:2].sum()
    newer = listed[~listed["task"].str.endswith("Aa")]["bytes"].sum()
    of_bert = listed[listed["model"] == str(bert)]["id"].iloc[0]
    for choice, wanted in [
        ({"model": bert}, "bAa bBb bCc"),
        ({"model": of_bert[:8], "task": "case_noun/Bb,case_noun/Cc"}, "bBb bCc"),
        ({"task": "case_noun", "older_than": "2.5d"}, "bAa rAa"),
        ({"older_than": "48 h"}, "bAa bBb rAa rBb"),
        ({"older_than": "1w"}, ""),
        ({"max_size": f"{newer}B"}, "bAa rAa"),
        ({"max_size": "1GB"}, ""),
        ({"max_size": "0", "task": "case_noun/Cc"}, "bCc rCc"),
    ]:
        assert held(morphstore.store_prune(**choice, dry_run=True)) == wanted.split(), choice
    assert stores.snapshot() == before


def test_results_stay_and_pruned_rows_are_encoded_again(three, flags, encoded):
    wanted = morphstore.sweep(three, **flags)
    kept = {p: data for p, data in stores.snapshot().items() if "features" not in p.parts}
    assert held(morphstore.store_prune(task="case_noun/Aa")) == ["bAa", "rAa"]
    assert held() == ["bBb", "bCc", "rBb", "rCc"]
    morphstore.store_prune(max_size="0")
    assert (stores.segments(), kept.items() <= stores.snapshot().items()) == ([], True)
    assert morphstore.sweep(three, **flags).equals(wanted)
    assert not encoded
    morphstore.sweep(three, **flags | {"seeds": 3})
    assert len(encoded) == 6 * ROWS


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({}, "Say which"),
        ({"model": ""}, "Say which"),
        ({"task": "", "older_than": "1d"}, "Say which"),
        ({"task": ["", "case_noun/Toy"]}, "Say which"),
        ({"task": "/"}, "Say which"),
        ({"task": "stored:"}, "Say which"),
        ({"model": "bret"}, "--model: the store has no model bret"),
        ({"task": "case"}, "--task: case: the store has no such task"),
        ({"older_than": "30"}, "--older-than: '30' is no age"),
        ({"older_than": "3m"}, "--older-than: '3m' is no age"),
        ({"older_than": "-1d"}, "--older-than: '-1d' is no age"),
        ({"max_size": "100"}, "--max-size: '100' is no size"),
    ],
)
def test_a_doubtful_choice_removes_nothing(task, quick, choice, message):
    morphstore.extract(task, **quick)
    with pytest.raises(morphstore.InputError, match=message):
        morphstore.store_prune(**choice)
    assert len(stores.segments()) == 1
