from pathlib import Path

import pandas as pd
import pytest
from support import tokenizers
from support.treebanks import line, write


@pytest.fixture
def files():
    tokenizers.save_wordpiece("wp")
    write("a.txt", "ház házak\n")
    write("m.csv", "word,morphemes\nházak,ház+ak\n")


def test_models_stand_side_by_side_and_overall_lines_end_the_table(run, files):
    tokenizers.save_byte_level("gpt")
    write("b.txt", "b b\n")
    done = run("tokenizers", "a.txt", "b.txt", "--model=wp", "--model=G=gpt", "--out=t.parquet")
    heading, _, *lines = done.out.split("\n\n")[0].splitlines()
    assert (done.status, heading) == (0, "All words, over tokens")
    assert [" ".join(line.split()[:4]) for line in lines] == [
        "a.txt wp 2 1.50",
        "a.txt G 2 1.50",
        "b.txt wp 2 1.00",
        "b.txt G 2 2.00",
        "overall wp 4 1.25",
        "overall G 4 1.75",
    ]
    assert pd.read_parquet("t.parquet")["fertility"].tolist() == [1.5, 1.5, 1, 2, 1.25, 1.75]


def test_a_line_holds_every_statistic(run, files):
    flags = ["--model=wp", "--segmentation=m.csv", "--over=types", "--by-rank"]
    lines = run("tokenizers", "a.txt", *flags).out.splitlines()
    assert " ".join(lines[2].split()) == (
        "a.txt wp 1-9 2 1.50 ± 0.50 50.0% 0.00% 3.0 ± 0.0 2.5 ± 0.5 0.00 / 1.00 "
        "50.0% 100.0% / 100.0% / 100.0%"
    )


def test_a_study_file_keeps_its_settings(run, files, task):
    write("s.toml", 'tasks = "case_noun"\nmodel = "wp"')
    done = run("tokenizers", "s.toml")
    assert "Targets, over tokens" in done.out
    assert run("store", "verify").out == "Checked 2 records: 0 damaged.\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("typo.txt", "typo.txt: there is no such folder or file"),
        ("texts", "texts: there is no task or treebank here"),
        ("empty", "empty: there is no task here or below"),
        ("bad.conllu", "bad.conllu:2: CoNLL-U has 10 columns"),
        ("German=hidden.conllu", "hidden.conllu: it has no sentences, or withholds its text"),
        ("German=hidden.conllu --language Irish", "--language: no treebank is in Irish"),
        ("a.txt --over words", "--over: the value should be 'tokens' or 'types'"),
        ("a.txt --segmentation typo", "typo: cannot read it"),
        ("a.txt --segmentation a.txt", "a.txt:1: the line lacks a word or its morphemes"),
        ("a.txt --segmentation m.csv --out m.csv", "--out: m.csv is the segmentation"),
        ("a.txt --out t.xlsx", "--out: t.xlsx does not end in"),
        ("a.txt --model majority", "--model: none of these has a tokenizer"),
        ("a.txt --model x=wp,x=texts", "two models are labelled 'x'"),
        ("a.txt --model empty", "--model: cannot load"),
        ("a.txt --model ./typo", "neither a folder nor a hub name"),
    ],
)
def test_a_mistake_gets_one_message(run, files, words, message):
    Path("empty").mkdir()
    write("texts/a.txt", "a")
    write("bad.conllu", line(1, "a") + "b\n")
    write("hidden.conllu", line(1, "_"))
    done = run("tokenizers", *words.split(), *([] if "--model" in words else ["--model=wp"]))
    assert (done.status, done.out) == (2, "")
    assert message in done.err
