"""The columns of a table that are no part of its examples stay with them."""

import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import languages, stores
from support.tasks import toy_task, write_task
from support.treebanks import write, write_treebank

import morphstore
from morphstore.study.loading import load_study
from morphstore.study.selection import load_tasks
from morphstore.tasks.columns import KEY, columns_of
from morphstore.tasks.task import SPLITS


def load(source, store=stores.DEFAULT, **flags):
    """The task, and its columns as lists."""
    (task,) = load_tasks(load_study(source, flags | {"store": store}))
    table = columns_of(task).astype(object)
    return task, table.where(table.notna(), None).to_dict("list")


@pytest.fixture
def table():
    """`noun` repeats the target, and `n` is its number unless that is even."""
    task = toy_task()
    rows = [(" ".join(e.words), e.form, e.label, s) for s in SPLITS for e in getattr(task, s)]
    table = pd.DataFrame(rows, columns=["sentence", "target", "label", "split"])
    return table.assign(noun=table["target"], n=[odd(form) for form in table["target"]])


def odd(form):
    return int(form[1:-1]) if int(form[1:-1]) % 2 else None


def assert_follow(task, columns):
    assert list(columns) == ["length", "position", "noun", "n"]
    assert columns["noun"] == [example.form for example in task.examples]
    assert columns["n"] == [odd(example.form) for example in task.examples]


@pytest.mark.parametrize("name", ["frame", "t.csv", "t.jsonl", "t.parquet", "t.xlsx"])
def test_every_format_keeps_them_and_they_change_no_digest(table, name):
    table = table.sort_values("split", kind="stable")  # dev comes first
    {
        "frame": str,
        "t.csv": table.to_csv,  # with an index, whose column has no name
        "t.jsonl": lambda name: table.to_json(name, orient="records", lines=True),
        "t.parquet": lambda name: table.to_parquet(name, index=False),
        "t.xlsx": lambda name: table.to_excel(name, index=False),
    }[name](name)
    task, columns = load(table if name == "frame" else name)
    assert_follow(task, columns)
    assert task.digest == toy_task().digest


def test_they_follow_examples_into_drawn_splits_past_blank_rows_and_into_nfc(table):
    table["sentence"] += unicodedata.normalize("NFD", " é")
    blank = pd.DataFrame({"noun": ["a note below the table"]})
    task, columns = load(pd.concat([blank, table.drop(columns="split")]))
    assert task.test[0].words[-1] == "é"
    assert_follow(task, columns)


def test_a_folder_s_files_may_have_different_ones(table):
    Path("task").mkdir()
    table[table["split"] == "train"].drop(columns="n").to_csv("task/train.csv", index=False)
    table[table["split"] == "test"].to_csv("task/test.csv", index=False)
    task, columns = load("task")
    assert columns["noun"] == [example.form for example in task.examples]
    assert columns["n"] == [None] * 60 + [odd(example.form) for example in task.test]


def test_odd_columns_are_renamed_or_left_out_with_a_notice(table, notices):
    table = table.assign(index=[e.anchor for e in toy_task().examples], position="left")
    table = table.assign(image=b"\xff", vector=[np.zeros(300)] * 120, tags=[["a", "b"]] * 120)
    _, columns = load(pd.concat([table, table[["n"]]], axis=1))
    assert list(columns) == ["length", "position", "noun", "n", "tags", "n_2"]
    assert (columns["position"][0], columns["tags"][0]) == ("left", "a b")
    assert "the column image is not kept" in notices.text
    assert "the column vector is not kept" in notices.text


def test_a_tagged_table_has_columns_of_words_and_of_sentences_also_in_a_sample():
    words = [[f"a{n}", "of", f"b{n}"] for n in range(40)]
    table = pd.DataFrame({"tokens": words, "ner_tags": [["B-X", "_", "O"]] * 40})
    table = table.assign(echo=words, genre=[f"news {n}" for n in range(40)])
    for flags, size in ({}, 80), ({"sample": 20}, 24):
        task, columns = load(table, **flags)
        assert len(task.examples) == size
        assert columns["echo"] == [example.form for example in task.examples]
        assert columns["genre"] == [f"news {example.form[1:]}" for example in task.examples]


def test_a_tagged_treebank_has_its_annotations():
    Path("task").mkdir()
    for split in SPLITS:
        shutil.copy(write_treebank() / f"de_toy-ud-{split}.conllu", f"task/{split}.conll")
    _, columns = load("task", tag_column="xpos")
    assert list(columns) == ["length", "position", "upos", "feats", "relation"]
    assert columns["relation"][:3] == ["nsubj", "root", "obj"]
    assert columns["feats"][:2] == [None, None]


def test_a_file_beside_the_splits_adds_columns_to_the_examples_that_it_has(notices):
    folder, last = write_task(Path("task")), toy_task().test[-1]
    write("task/columns.tsv", f"Sentence;class;idx\n{' '.join(last.words)};rare;{last.anchor}\n")
    assert load(folder)[1]["class"] == [None] * 119 + ["rare"]
    for text, cause in ("a\tb\n", "expected 4"), ("sentence\tindex\tx\nz\t0\t1", "no line has"):
        write("task/columns.tsv", text)
        assert list(load(folder)[1]) == ["length", "position"]
        assert cause in notices.text


def test_trees_give_relation_and_distance_from_the_folder_or_the_store(notices):
    folder = languages.write_language(Path("task"))
    morphstore.sweep(folder, model="majority", shapley="syntax")
    shutil.rmtree(next(stores.DEFAULT.glob(f"statistics/*/{KEY}")))
    with (folder / "test.tsv").open("a") as file:
        file.write("a new line\tline\t2\tFem\n")
    for source, added in ("stored:", []), (folder, [None]):
        task, columns = load(source)
        assert columns["relation"] == ["obj"] * 360 + added
        assert columns["distance"] == [1 - e.anchor for e in task.examples[:360]] + added
    write("task/syntax.jsonl", "{")
    assert len(morphstore.sweep(folder, model="majority")) == 1
    assert "syntax.jsonl:1: Invalid JSON" in notices.text


def test_a_warm_sweep_keeps_an_edit_which_then_needs_no_file(table):
    morphstore.sweep(table.assign(noun="a mistake"), model="majority")
    morphstore.sweep(table, model="majority")
    files = sorted(stores.DEFAULT.rglob("*"))
    morphstore.sweep(table, model="majority")
    morphstore.sweep("stored:", model="majority")
    assert sorted(stores.DEFAULT.rglob("*")) == files
    morphstore.store_export("stored:", model="majority", out="study.zip")
    morphstore.store_import("study.zip", store="laptop")
    assert_follow(*load("stored:", store="laptop"))
