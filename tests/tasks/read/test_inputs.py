from pathlib import Path

import pandas as pd
import pytest

from morphstore import InputError
from morphstore.tasks.examples import Example
from morphstore.tasks.read.inputs import read_targets

CLASSES = ("Dat", "Ins")
FIRST, SECOND = ("to", "Rome", ",", "then"), ("by", "bus")
TARGETS = (Example(FIRST, 1, ""), Example(SECOND, 1, ""))
EVERY_WORD = tuple(Example(words, i, "") for words in (FIRST, SECOND) for i in range(len(words)))


def read(name, text):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_targets(Path(name), CLASSES)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'sentence,index\n"to Rome , then",1\nby bus,1\n'),
        ("a.csv", "\ufeffMy data\r\n\r\nWord;Text\r\nRome;to Rome , then\r\n;\r\nbus;by bus\r\n"),
        ("a.txt", 'sentence,target\n"to Rome , then",Rome\nby bus,bus\n'),
        ("a.csv", '"to Rome , then",Rome,1\nby bus,bus,1\n'),
        ("a.tsv", "to Rome , then\tRome\t1\n\nby bus\tbus\t1\t\n"),
        ("a.txt", "to Rome , then\tRome\nby bus\tbus"),
    ],
)
def test_a_table_needs_no_labels(name, text):
    assert read(name, text) == TARGETS


def test_labels_and_masks_are_kept_where_given():
    examples = read("test.tsv", "to Rome , then\tRome\t1\tDat\t-1\nby bus\tbus\t1\n")
    assert examples == (Example(FIRST, 1, "Dat", (0,)), TARGETS[1])
    frame = pd.DataFrame({"sentence": [FIRST, SECOND], "index": [1, 1], "label": [None, "Ins"]})
    assert read_targets(frame, CLASSES) == (TARGETS[0], Example(SECOND, 1, "Ins"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "to Rome , then\nby bus"),
        ("a", "\ufeffto  Rome , then \r\n\r\n\ufeff by bus\t\r\n"),
        ("a.txt", "Sentence\nto Rome , then\nby bus\n"),
        ("a.csv", 'text\n"to Rome , then"\nby bus\n'),
        ("a.csv", "My data\nid;sentence\n1;to Rome , then\n2;by bus\n"),
    ],
)
def test_without_targets_every_word_is_one(name, text):
    assert read(name, text) == EVERY_WORD


def test_a_list_of_sentences():
    assert read_targets(["to Rome , then", "", "by bus"], CLASSES) == EVERY_WORD


@pytest.mark.parametrize(
    "lines",
    [
        ["dogs bark", "cats purr"],
        ["Send an e-mail now"],
        ["We send e-mail", "They send e-mail", "You send e-mail"],
        ["Text", "In May, June, 2020, we left", "word, text", '"Yes , she said'],
    ],
)
def test_prose_is_not_taken_for_another_form(lines):
    examples = read("a.txt", "\n".join(lines))
    assert [" ".join(e.words) for e in examples if e.anchor == 0] == lines


@pytest.mark.parametrize("text", ["by\t_\nbus\tIns\n", "by _\nbus Ins\n\nbus Ins\n"])
def test_a_tagging_file(text):
    assert read("test.txt", text)[0] == Example(SECOND, 1, "Ins")


def test_attached_punctuation_gets_a_notice(notices):
    assert read("a.txt", "We go by bus.\n")[-1].words[-1] == "bus."
    assert "a.txt:1: only spaces separate words" in notices.text


def test_a_no_break_space_gets_a_notice(notices):
    assert len(read("a.txt", "so\ngo by\xa0bus\n")) == 3
    assert r"a.txt:2: a no-break or other special space is inside 'by\xa0bus'" in notices.text


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", " \n", "a.txt: there are no sentences"),
        ("a.txt", "by bus\nsüd\n".encode("latin-1"), "a.txt:2: this is not UTF-8"),
        ("a.txt", "by\n" + "a " * 2001, "a.txt:2: the sentence has 2,001 words"),
        ("a.txt", "1\tby\tby\tADP\t_\t_\t0\troot\t_\t_\n", "CoNLL-U"),
        ("a.ods", "by bus", "a .ods file cannot be read"),
        ("a.csv", "sentence,index\n", "a.csv: there is only a header"),
        ("a.csv", "we go by bus\n", "a.csv:1: this is no header, and no example"),
        ("a.csv", "sentence\nto Rome , then\n", "a.csv:2: the header has 1 columns"),
        ("a.csv", "sentence,label\nby bus,Ins\n", "a.csv:2: there is neither a target nor"),
        ("a.csv", "sentence,target\nby bus,car\n", "a.csv:2: the target 'car' is not one"),
        ("a.csv", "line,target,index\nby bus,bus,1\n", "a.csv:1: no column is named sentence"),
        ("a.tsv", "by bus\tbus\t2\n", "a.tsv:1: the indices count from 1"),
        ("a.tsv", "by bus\tbus\t1\nby car\n", "a.tsv:2: expected the sentence and the target"),
    ],
)
def test_refusals(name, text, message):
    with pytest.raises(InputError, match=message):
        read(name, text)
