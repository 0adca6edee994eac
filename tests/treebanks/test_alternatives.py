from pathlib import Path

import pytest
from support import treebanks

import morphstore
from morphstore.tasks.read.conllu import read_conllu
from morphstore.treebanks.alternatives import Paradigms

NOM, ACC, GEN = (f"Case={case}|Number=Sing" for case in ("Nom", "Acc", "Gen"))


def alternatives(*nouns, classes=("Nom", "Acc", "Gen")):
    """Of each noun, which is a form and its features. All have one lemma."""
    text = "".join(treebanks.sentence(*noun, f"v{n}", lemma="x") for n, noun in enumerate(nouns))
    sentences = read_conllu(treebanks.write("a.conllu", text))
    paradigms = Paradigms(sentences)
    return [
        paradigms.alternative(sentence, 2, "Case", classes)
        for sentence, (_, feats) in zip(sentences, nouns, strict=True)
        if "Case" in feats
    ]


def test_only_the_probed_feature_may_differ():
    assert alternatives(("rosa", NOM), ("rosam", ACC)) == ["rosam", "rosa"]
    assert alternatives(("rosa", NOM), ("rosas", "Case=Acc|Number=Plur")) == ["", ""]
    assert alternatives(("rosa", NOM), ("rosam", f"{ACC}|Typo=Yes")) == ["", ""]
    assert alternatives(("rosa", NOM), ("rosam", ACC), classes=("Nom", "Gen"))[0] == ""


@pytest.mark.parametrize("feats", [NOM, "Case=Acc,Nom|Number=Sing", "Number=Sing", "Case=Nom"])
def test_a_possible_spelling_of_the_targets_own_features_is_none(feats):
    assert alternatives(("rosa", NOM), ("rosam", ACC), ("Rosam", feats))[0] == ""


def test_the_dots_of_yo_make_no_other_form():
    assert alternatives(("ребёнка", ACC), ("ребенка", GEN)) == ["", ""]


@pytest.mark.parametrize(
    ("target", "attested", "expected"),
    [
        ("Rosa", "rosam", "Rosam"),
        ("rosa", "ROSAM", "rosam"),
        ("ROSA", "Rosam", "ROSAM"),
        ("CD", "CDs", "CDs"),
        ("A", "am", "Am"),
        ("\u0130l\u0131k", "il\u0131\u011fi", "\u0130l\u0131\u011fi"),
        ("\u0131rk", "IRKI", "\u0131rk\u0131"),
    ],
)
def test_it_has_the_targets_letter_case(target, attested, expected):
    assert alternatives((target, NOM), (attested, ACC))[0] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("so I", "me"),
        ("so i", "me"),
        ("I", "Me"),
        ("( I", "Me"),
        ('said " I', "Me"),
        ("so me", "I"),
        ("Me", "I"),
        ("so ME", "I"),
    ],
)
def test_a_capital_that_a_form_always_has_stays_with_it(text, expected):
    def sentence(*words):
        *others, last = words
        feats = NOM if last in "Ii" else ACC
        lines = [treebanks.line(n, word) for n, word in enumerate(others, 1)]
        return "".join([*lines, treebanks.line(len(words), last, "PRON", feats, lemma="I"), "\n"])

    texts = [text, "Me", *["and I", "and I", "and I", "and i", "and me", "and me"] * 3]
    sentences = read_conllu(
        treebanks.write("a.conllu", "".join(sentence(*t.split()) for t in texts))
    )
    found = Paradigms(sentences).alternative(sentences[0], text.count(" "), "Case", ["Nom", "Acc"])
    assert found == expected


def test_a_class_is_drawn_by_lot_and_gives_its_usual_form():
    others = [("rosam", ACC), ("Rosam", ACC), ("rsoam", ACC), ("rosae", GEN)]
    assert set(alternatives(*[("rosa", NOM)] * 20, *others)[:20]) == {"rosam", "rosae"}


def test_tasks_write_it_and_say_for_what_share(run):
    for split in ("train", "dev", "test"):
        nouns = [(f"{split}{n}", "Nom", f"{split}{n}") for n in range(4)]
        nouns += [(f"{split}{n}m", "Acc", f"{split}{n}" if n < 1 else "_") for n in range(4)]
        text = "".join(treebanks.sentence(f, f"Case={case}", lemma=x) for f, case, x in nouns)
        treebanks.write(f"UD_Latin-Toy/la_toy-ud-{split}.conllu", text)
    flags = {"pos": "NOUN", "feature": "Case", "sizes": "8,8,8"}
    flags |= {"min_sentences": 1, "min_class_count": 1}
    assert morphstore.make_tasks("UD_Latin-Toy", "out", **flags)["alternatives"].item() == 0.25
    lines = Path("out/case_noun/Latin/columns.tsv").read_text().splitlines()
    rows = [line.split("\t") for line in lines]
    written = {row[1]: row[-1] for row in rows if "dev" in row[1] and row[-1]}
    assert written == {"dev0": "dev0m", "dev0m": "dev0"}
    words = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
    header, line = run("tasks", "UD_Latin-Toy", "--out", "out", *words).out.splitlines()
    assert dict(zip(header.split(), line.split(), strict=True))["alternatives"] == "25%"
