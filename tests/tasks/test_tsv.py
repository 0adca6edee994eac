from pathlib import Path

import pytest

from morphstore import InputError
from morphstore.tasks.task import Example
from morphstore.tasks.tsv import read_examples

CLEAN = 'Die Häuser .\tHäuser\t1\tNom\n" null " sagt\tnull\t1\tNA\n# 1 Hit\t#\t0\tAcc\n'
EXAMPLES = (
    Example(("Die", "Häuser", "."), 1, "Nom"),
    Example(('"', "null", '"', "sagt"), 1, "NA"),
    Example(("#", "1", "Hit"), 0, "Acc"),
)


def read(content, classes=None):
    path = Path("dev.tsv")
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_examples(path, classes)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        "\n" + CLEAN.replace("\n", "\n\t\t\t\n"),
        CLEAN.replace("\n", " \t\n"),
        CLEAN.replace("\t", " \t "),
        CLEAN.replace(" ", "  "),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(text):
    assert read(text) == EXAMPLES


def test_only_spaces_and_line_feeds_separate():
    word = "1\u00a0000\u2028\u0085x"
    assert read(f"a {word}\t{word}\t1\tNum\n") == (Example(("a", word), 1, "Num"),)


def test_duplicates_and_conflicts_load_unchanged():
    assert [e.label for e in read("a\ta\t0\tX\na\ta\t0\tX\na\ta\t0\tY\n")] == ["X", "X", "Y"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a b\tb\t1", "expected 4 columns .* found 3"),
        ("a b,b,1,Nom", "found 1. Separate them with tabs"),
        ("a b\tb\t1\tNom\t-1", "found 5"),
        ("sentence\ttarget\tindex\tlabel", "'index', not a whole number.*no header"),
        ("a b\tb\t-1\tNom", "'-1', not a whole number"),
        ("a b c\tb\t2\tNom", "word 2 is 'c', not the target 'b'. Indices count from 0, so use 1"),
        ("a b\ta\t7\tNom", "past the end of a sentence of 2 words. The target is at index 0"),
        ("a b\tc\t0\tNom", "must be one of the sentence's words"),
        ("a b\tb\t1\tVoc", "the label 'Voc' is not in train.tsv, which has Acc, NA, Nom"),
    ],
)
def test_a_bad_line_is_named_with_its_cause(line, cause):
    with pytest.raises(InputError, match=rf"^dev\.tsv:4: .*{cause}"):
        read(f"{CLEAN}{line}\n", {"Nom", "Acc", "NA"})


@pytest.mark.parametrize(
    "line", ['"a , b c"\tb\t2\tNom', '""" a "" b"\ta\t1\tNom', '"a b"\t"b"\t"1"\t"Nom"']
)
def test_a_spreadsheets_quoting_is_named(line):
    with pytest.raises(InputError, match=r"dev\.tsv:2: the sentence looks quoted"):
        read(f"a b\tb\t1\tNom\n{line}\n")


@pytest.mark.parametrize("sentence", ['" a , b "', '"Well a b"', '"Well a , b" he said'])
def test_real_quotation_marks_stay(sentence):
    assert " ".join(read(f"{sentence}\ta\t1\tNom\n")[0].words) == sentence


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_another_encoding_is_named(encoding):
    with pytest.raises(InputError, match=r"dev\.tsv:1: this is not UTF-8"):
        read(CLEAN.encode(encoding))


def test_an_empty_file_is_refused():
    with pytest.raises(InputError, match="no examples"):
        read("\n")
