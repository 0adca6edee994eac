"""Spans, pairs, sentences and values, in tables and in jiant's and SentEval's files."""

import json
from pathlib import Path

import pandas as pd
import pytest
from support.spans import toy_frame
from support.tasks import find_tasks

from morphstore import InputError
from morphstore.store.root import Store
from morphstore.tasks.columns import columns_of
from morphstore.tasks.examples import Example
from morphstore.tasks.read.inputs import read_targets
from morphstore.tasks.read.tsv import read_examples, write_examples
from morphstore.tasks.stored import find_stored, store_task
from morphstore.tasks.task import SPLITS

WORDS = ("the", "old", "dog", "barks")
TEXT = " ".join(WORDS)


def load(place):
    (source,) = find_tasks([place])
    return source.read()


def written(text, name="t.tsv"):
    Path(name).write_text(text)
    return Path(name)


def edges(*targets, **keys):
    return written(json.dumps({"text": TEXT, "targets": targets, **keys}), "t.jsonl")


@pytest.mark.parametrize(
    ("header", "cells", "spans"),
    [
        ("index", "0-2", [range(3)]),
        ("index", "0 \N{EN DASH} 2", [range(3)]),
        ("index", "2-2", [range(2, 3)]),
        ("target", "old dog", [range(1, 3)]),
        ("target,index", "old dog,1-2", [range(1, 3)]),
        ("index,index2", "3,0-2", [range(3, 4), range(3)]),
        ("Target 1,Target 2", "barks,dog", [range(3, 4), range(2, 3)]),
        ("genre", "news", []),
    ],
)
def test_a_header_says_what_is_labelled(header, cells, spans):
    (example,) = read_examples(written(f"sentence,{header},label\n{TEXT},{cells},X", "t.csv"))
    assert example == Example.over(WORDS, spans, "X")
    assert list(example.spans) == spans


@pytest.mark.parametrize(
    ("header", "cells", "cause"),
    [
        ("index\tlabel", "2-4\tX", "index 2-4 is past the end of a sentence of 4 words"),
        ("index\tlabel", "2-1\tX", "index 2-1 is backwards"),
        ("index\tlabel", "02-Mar\tX", "A spreadsheet makes such a date"),
        ("index\tindex2\tlabel", "0\t4\tX", "index2 4 is past the end"),
        ("index\tindex2\tlabel", "0\t\tX", "neither a target2 nor an index2"),
        ("target\tindex\tlabel", "old dog\t0-1\tX", "index 0-1 is 'the old', not the target"),
        ("index\tmask\tlabel", "0-1\t1\tX", "offsets to mask count from one target word"),
        ("index\tlabel", "0-1\t['X', 'Y']", "multi-label"),
        ("label", '["X", "Y"]', "multi-label"),
        *(
            ("index\tvalue", f"0\t{v}", "not a finite number")
            for v in ("nan", "inf", "1e999", "1,5")
        ),
    ],
)
def test_a_bad_line_is_named_with_its_cause(header, cells, cause):
    with pytest.raises(InputError, match=rf"^t\.tsv:2: .*{cause}"):
        load(written(f"sentence\t{header}\n{TEXT}\t{cells}"))


@pytest.mark.parametrize("kind", ["span", "pair", "sentence"])
def test_a_task_is_the_same_in_a_frame_a_folder_and_a_store(kind):
    task = load(toy_frame(kind))
    Path("mine").mkdir()
    for split in SPLITS:
        write_examples(Path("mine", f"{split}.tsv"), getattr(task, split))
    store = Store(Path("store"))
    store.create()
    store_task(task, store.catalog)
    ((stored,),) = find_stored([[Path("stored:")]], store, ())
    for other in (load(Path("mine")), stored.read()):
        assert (other.kind, other.digest, other.examples) == (kind, task.digest, task.examples)


def test_other_spans_make_another_task_and_a_sentence_s_pairs_stay_in_one_split():
    frame = toy_frame("pair").drop(columns="split")
    swapped = frame.rename(columns={"index": "index2", "index2": "index"})
    assert load(frame).digest != load(swapped).digest
    task = load(pd.concat([frame, swapped], ignore_index=True))
    train, dev, test = ({e.words for e in getattr(task, split)} for split in SPLITS)
    assert len(train) + len(dev) + len(test) == len(train | dev | test)
    distances = [example.spans[1][0] - example.anchor for example in task.examples]
    assert columns_of(task)["distance"].tolist() == distances


def test_a_value_has_one_spelling_and_beside_a_label_is_a_column():
    frame = toy_frame("span").assign(value=["1", "1.0", "\N{MINUS SIGN}2.5e0", " 3"] * 55)
    task = load(frame.drop(columns="label"))
    assert task.numeric
    assert task.values[:4].tolist() == [1, 1, -2.5, 3]
    assert task.train[0].label == task.train[1].label
    assert not load(frame).numeric
    assert "value" in columns_of(load(frame))


@pytest.mark.parametrize("name", ["index1", "Target 1", "value"])
def test_a_column_whose_name_only_other_kinds_use_leaves_a_task_of_words_alone(name):
    frame = toy_frame("pair").drop(columns="index2").rename(columns={"index": "idx"})
    assert load(frame.assign(**{name: 1})).digest == load(frame).digest


@pytest.mark.parametrize("name", ["index1", "word1", "token_id", "span"])
def test_a_misnamed_target_does_not_make_a_task_of_sentences(name):
    with pytest.raises(InputError, match="no column is named index or target"):
        load(toy_frame("sentence").assign(**{name: 0}))


def test_a_name_that_decides_the_kind_is_pointed_out(notices):
    load(toy_frame("pair").rename(columns={"label": "tag"}).assign(value=1))
    assert "each line gives a label for a pair" in notices.text
    assert "To predict value, rename tag" in notices.text


@pytest.mark.parametrize(("classes", "label"), [(("X", "Y"), "X"), ((), "2.5")])
def test_a_probe_on_words_reads_only_the_columns_of_its_kind(classes, label):
    row = {"sentence": TEXT, "index": 2, "index2": "n/a", "label": "X", "tag": "N", "value": 2.5}
    assert read_targets(pd.DataFrame([row]), classes) == (Example(WORDS, 2, label),)


def test_jiant_s_ends_are_excluded():
    targets = [{"span1": [3, 4], "span2": [0, 3], "label": ["ARG0"]}]
    wanted = Example.over(WORDS, [range(3, 4), range(3)], "ARG0")
    assert read_examples(edges(*targets)) == (wanted,)
    assert read_examples(edges({"span1": [1, 2], "label": "JJ"})) == (Example(WORDS, 1, "JJ"),)


def test_a_folder_of_jiant_s_files_is_the_task_of_its_table():
    task = load(toy_frame("pair"))
    Path("mine").mkdir()
    for split, name in zip(SPLITS, ("train", "development", "test"), strict=True):
        lines = [{"text": "nothing here", "targets": []}]
        for e in getattr(task, split):
            target = {"span1": e.bounds[0], "span2": e.bounds[1], "label": e.label}
            lines.append({"text": " ".join(e.words), "targets": [target], "info": {"doc": split}})
        written("\n".join(map(json.dumps, lines)), f"mine/{name}.json")
    assert load(Path("mine")).digest == task.digest
    assert set(columns_of(load(Path("mine")), "dev")["info_doc"]) == {"dev"}


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ({"span1": [2, 5], "label": "Y"}, "outside a sentence of 4 words"),
        ({"span1": [3, 1], "label": "Y"}, "backwards"),
        ({"span1": [1, 1], "label": "Y"}, "empty"),
        ({"span1": 1, "label": "Y"}, "not a start and an end"),
        ({"span1": [1, 3], "label": ["X", "Y"]}, "multi-label"),
        ({"span1": [0, 2], "label": "Y"}, "multi-label"),
        ({"span1": [1, 3], "label": []}, "label is missing"),
    ],
)
def test_a_bad_target_of_jiant_s_is_named_with_its_cause(target, cause):
    with pytest.raises(InputError, match=rf"^t\.jsonl:1, target 2: .*{cause}"):
        load(edges({"span1": [0, 2], "label": "X"}, target))


def test_senteval_s_file_is_the_task_of_its_table():
    frame, short = toy_frame("sentence"), {"train": "tr", "dev": "va", "test": "te"}
    frame.loc[0, "sentence"] = '" So , " we go to .'
    lines = [f"{short[r.split]}\t{r.label}\textra\t{r.sentence}\n" for r in frame.itertuples()]
    assert load(written("".join(lines), "bigram_shift.txt")).digest == load(frame).digest
    with pytest.raises(InputError, match=r"^t\.tsv:221: as in SentEval"):
        load(written("".join(lines) + "xx\tDat\twe go\n"))
    with pytest.raises(InputError, match=r"^t\.tsv:1: as in SentEval"):
        load(written("Bigram shift\n" + "".join(lines)))
    with pytest.raises(InputError, match="field4 has more words than the last field"):
        load(written("".join(lines).replace("\n", "\tmy note\n")))


@pytest.mark.parametrize(
    ("kind", "columns", "cause"),
    [
        ("word", {"index": "0-1"}, "this is a span. The probe labels single words"),
        ("span", {"index": 0, "index2": 1}, "this is a pair"),
        ("span", {}, "no target. The probe labels spans"),
        ("pair", {"index": 0}, "neither a target2 nor an index2"),
    ],
)
def test_new_input_must_be_of_the_probe_s_kind(kind, columns, cause):
    with pytest.raises(InputError, match=cause):
        read_targets(pd.DataFrame([{"sentence": TEXT, **columns}]), (), kind)
