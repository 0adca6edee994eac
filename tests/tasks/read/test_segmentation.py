from pathlib import Path

import pytest

from morphstore import InputError
from morphstore.tasks.read.segmentation import read_segmentation

CLEAN = {"házak": [("ház", "ak")], "kert": [("kert",)]}


def read(text):
    Path("m.tsv").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_segmentation(Path("m.tsv"))


@pytest.mark.parametrize(
    "text",
    [
        "házak\tház ak\nkert\tkert\n",
        "\ufeffházak\tház ak\r\n\r\n\t\r\n kert \tkert\t",
        "word\tmorphemes\nházak\tház+ak\n\ufeffword\tmorphemes\nkert\tkert\n",
        "My list\n\nid;Segmentation;Word form\n1;ház-ak;házak\n2;kert;kert\n",
        '"word","morphs"\n"házak","ház | ak"\n"kert","kert"\n',
        "házak\tház @@ak\t100\nkert\tkert\t000\n",
        "házak,ház,ak\nkert,kert,\n",
        "ha\u0301zak\tház\u00a0 ak\nházak\tház·ak\nkert\tKert\n",
    ],
)
def test_files_as_people_save_them(text):
    assert read(text).words == CLEAN
    assert read(text).digest == read("kert\tkert\nházak\tház ak").digest


def test_a_word_may_hold_a_boundary_sign_or_a_space():
    words = read('"\t"\ne-mailt\te-mail t\nc++\tc++\n10 000-et\t10 000+-et\nword\tword\n').words
    assert words == {
        '"': [('"',)],
        "e-mailt": [("e-mail", "t")],
        "c++": [("c++",)],
        "10_000-et": [("10_000", "-et")],
        "word": [("word",)],
    }


def test_a_word_is_found_in_any_unicode_form_and_with_a_capital():
    segmentation = read("várat\tvár at\nvárat\tvárat\nVárat\tVá rat\nkert\tkert\n")
    assert segmentation.analyses("va\u0301rat") == [("vár", "at"), ("várat",)]
    assert segmentation.analyses("Várat") == [("vá", "rat")]
    assert segmentation.analyses("Kert") == [("kert",)]
    assert segmentation.analyses("ház") == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kert\tkert\n\nlovak\tló ak\n", "m.tsv:3: 'ló ak' does not spell 'lovak'"),
        ("lovak\tló ak\nkert\tkert\n", "m.tsv:1: 'ló ak' does not spell 'lovak'"),
        ("szó\ttagok\nkert\tkert\n", "m.tsv:1: .* named word and morphemes"),
        ("kert\tkert\nházak ház ak\n", "m.tsv:2: the line lacks a word or its morphemes"),
        ("kert\tkert\n\tház ak\n", "m.tsv:2: the line lacks a word"),
        ("word\tmorphemes\n\n", "m.tsv: there are no words"),
        ("", "m.tsv: there are no words"),
        ("kert\tkert\nházak\tház ak\n".encode("latin-1"), "m.tsv:2: this is not UTF-8"),
    ],
)
def test_a_fault_is_named_with_its_line(text, message):
    with pytest.raises(InputError, match=message):
        read(text)
