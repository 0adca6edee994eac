import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from support.servers import contents
from support.treebanks import NOUN_CASE, SMALL, sentence, text, write, write_treebank

from morphstore.api.treebanks import make_tasks
from morphstore.errors import InputError

SPLITS = ("train", "dev", "test")


def rows(split, task="out/case_noun/German"):
    return [line.split("\t") for line in Path(task, f"{split}.tsv").read_text().splitlines()]


def about(task="out/case_noun/German"):
    return json.loads(Path(task, "task.json").read_text())


def write_nouns(**splits):
    """Each split as `form:Case` pairs."""
    for split, nouns in splits.items():
        pairs = enumerate(noun.split(":") for noun in nouns.split())
        content = "".join(
            sentence(form, f"Case={case}", f"{split}{n}") for n, (form, case) in pairs
        )
        write(f"German/{split}.conllu", content)
    return "German"


def test_the_output_depends_only_on_the_content_and_the_seed():
    first, second = write_treebank(), write_treebank("UD_German-Two", "de_two-ud", seed=1)
    make_tasks([first, second], "out", **NOUN_CASE)
    for path in first.iterdir():
        write(path, "\r\n\r\n".join(reversed(path.read_text().split("\n\n"))))
    shutil.copytree(second, "elsewhere" / second)
    code = (
        "import sys; from morphstore.api.treebanks import make_tasks;"
        f"make_tasks(sys.argv[1:], 'again', pos='all', feature='all', **{SMALL})"
    )
    command = [sys.executable, "-c", code, "elsewhere", second, first]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONHASHSEED": "7"})
    assert contents("again/case_noun") == contents("out/case_noun") != {}
    make_tasks([first, second], "other", seed=1, **NOUN_CASE)
    assert rows("train", "other/case_noun/German") != rows("train")


def test_a_layered_feature_in_any_letter_case():
    table = make_tasks(write_treebank(), "out", pos="noun", feature="number[PSOR]", **SMALL)
    assert table["task"].tolist() == ["number[psor]_noun/German"]
    known = about("out/number[psor]_noun/German")
    assert (known["pos"], known["feature"], known["family"]) == ("NOUN", "Number[psor]", "Germanic")
    assert (known["seed"], known["constraints"]["sizes"]) == (0, [60, 12, 12])


def test_classes_are_even_and_forms_varied_where_they_can_be():
    make_tasks(write_treebank(), "out", **NOUN_CASE)
    assert Counter(row[3] for row in rows("train")) == {"Nom": 20, "Acc": 20, "Dat": 20}
    assert len({(row[1], row[3]) for row in rows("train")}) == 60


def test_repeats_conflicts_rare_classes_and_several_values_are_no_targets():
    write_nouns(train="a:Nom b:Acc c:Acc,Nom d:Voc", dev="e:Nom f:Acc", test="g:Nom h:Acc")
    extra = 2 * sentence("i", "Case=Nom") + sentence("j", "Case=Nom") + sentence("j", "Case=Acc")
    write("German/train-b.conllu", extra)
    flags = NOUN_CASE | {"min_class_count": 2}
    table = make_tasks("German", "out", **flags | {"sizes": "4,2,2"})
    assert table["reason"].item() == "train has 3 candidates, 1 short of the 4 in --sizes"
    make_tasks("German", "out", **flags | {"sizes": "3,2,2"})
    assert sorted(row[1] for row in rows("train")) == ["a", "b", "i"]
    assert about()["dropped_classes"] == ["Voc"]


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ({"min_sentences": 20}, "13 sentences of 3 to 40 words, 7 short of --min-sentences 20"),
        ({"min_words": 4}, "0 sentences of 4 to 40 words"),
        ({"min_words": 4, "min_sentences": 0}, "no NOUN has"),
        ({"feature": "Tense"}, "no NOUN has a single value of Tense"),
        ({"min_class_count": 5}, "Acc, occurs 3 times: 2 short of --min-class-count 5"),
        ({"sizes": "2,3,2"}, "dev has 2 candidates, 1 short of the 3 in --sizes"),
        ({"sizes": "8,2,2"}, "train lacks 1 example .* --max-imbalance 3 .Acc 1, Nom 8"),
        ({"sizes": "2,2,1"}, "test 1 example, which 2 classes cannot share"),
        ({}, "no target form may be in two splits.* lacks 1 example"),
    ],
)
def test_a_failure_names_its_constraint_and_its_size(flags, reason):
    write_nouns(train="a:Acc" + " b:Nom" * 8, dev="a:Acc c:Nom", test="d:Acc e:Nom")
    table = make_tasks(
        "German", "out", **NOUN_CASE | {"sizes": "2,2,2", "min_class_count": 1} | flags
    )
    assert re.search(reason, table["reason"].item())
    assert not Path("out").exists()


def write_paradigms(lemmas=60):
    """Every split has every lemma, in another letter case. `w0s` is a form of two lemmas."""
    for split, spelled in zip(SPLITS, (str.lower, str.title, str.upper), strict=True):
        words = [("w0s", "w1", "Acc")] + [
            (f"w{n}{ending}", f"w{n}", case)
            for n in range(lemmas)
            for ending, case in (("", "Nom"), ("s", "Acc"))
        ]
        content = "".join(
            sentence(spelled(form), f"Case={case}", f"{split}{n}", lemma=spelled(lemma))
            for n, (form, lemma, case) in enumerate(words * (60 // lemmas))
        )
        write(f"German/{split}.conllu", content)
    return "German"


@pytest.mark.parametrize(
    ("disjoint", "shared"),
    [(None, [False, True]), ("LEMMA", [False, False]), ("none", [True, True])],
)
def test_what_the_splits_may_share(disjoint, shared):
    make_tasks(write_paradigms(), "out", disjoint=disjoint, **NOUN_CASE)
    forms = [{row[1].lower() for row in rows(split)} for split in SPLITS]
    lemmas = [{re.sub("^w1$", "w0", form.rstrip("s")) for form in own} for own in forms]
    assert [sum(map(len, s)) > len(set().union(*s)) for s in (forms, lemmas)] == shared
    assert about()["constraints"]["disjoint"] == (disjoint or "form").lower()


def test_a_closed_class_names_the_flag_that_allows_it():
    flags = NOUN_CASE | {"sizes": "30,12,12"}
    reason = make_tasks(write_paradigms(lemmas=5), "out", **flags)["reason"].item()
    assert re.search(
        "too few: train's 30 targets would vary as little as .* --disjoint none", reason
    )
    assert make_tasks("German", "out", **flags, disjoint="none")["status"].item() == "written"


def test_no_example_is_in_two_splits_even_if_forms_may_be():
    for split in SPLITS:
        write(f"German/{split}.conllu", text(120, 0))
    make_tasks("German", "out", disjoint="none", **NOUN_CASE)
    assert len({row[0] for split in SPLITS for row in rows(split)}) == 84


def test_disjoint_lemmas_need_lemmas_and_targets():
    flags = NOUN_CASE | {"disjoint": "lemma"}
    assert "LEMMA column is _" in make_tasks(write_treebank(), "out", **flags)["reason"].item()
    table = make_tasks(write_paradigms(), "out", **flags | {"feature": "Tense"})
    assert "no NOUN has" in table["reason"].item()


@pytest.mark.parametrize("name", ["de_pud-ud-test.conllu", "corpus.txt"])
def test_one_file_is_split_on_request(name):
    argument = f"de={write(name, 2 * text(400, 0))}"
    assert "--split" in make_tasks(argument, "out", **NOUN_CASE)["reason"].item()
    make_tasks(argument, "out", split=True, tagging="upos", **NOUN_CASE)
    assert [len(rows(split)) for split in SPLITS] == [60, 12, 12]
    assert about()["sources"][0]["shares"] == [80, 10, 10]
    verbs = [{r[0] for r in rows(s, "out/upos/German") if r[-1] == "VERB"} for s in SPLITS]
    assert [len(each) for each in verbs] == [320, 40, 40]
    assert len(set().union(*verbs)) == 400


def test_a_missing_dev_is_cut_from_train_and_test_stays():
    (write_treebank() / "de_toy-ud-dev.conllu").unlink()
    table = make_tasks("UD_German-Toy", "out", shares="3,1,1", tagging="upos")
    assert table[list(SPLITS)].to_numpy().tolist() == [[3 * 150, 3 * 50, 3 * 60]]


def test_withheld_text_is_skipped_with_its_reason(notices):
    for path in write_treebank("UD_German-Closed", "de_closed-ud").iterdir():
        write(path, re.sub(r"(?m)^(\d)\t\w+", r"\1\t_", path.read_text()))
    assert "withholds its text" in make_tasks("UD_German-Closed", "out")["reason"].item()
    make_tasks(["UD_German-Closed", write_treebank()], "out", **NOUN_CASE)
    assert [source["name"] for source in about()["sources"]] == ["UD_German-Toy"]
    assert "withholds its text" in notices.text


@pytest.mark.parametrize("family", ["wolof=Atlantic", "Atlantic", {"Wolof": "Atlantic"}])
def test_users_add_families(family):
    treebanks = [write_treebank(), write_treebank("UD_Wolof-Toy", "wo_toy-ud")]
    table = make_tasks(treebanks, "out", family=family, **NOUN_CASE)
    assert table["family"].tolist() == ["Germanic", "Atlantic"]
    assert about("out/case_noun/Wolof")["family"] == "Atlantic"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"sizes": "2000"}, "--sizes: give three"),
        ({"seed": -1}, "--seed"),
        ({"max_imbalance": "nan"}, "--max-imbalance"),
        ({"min_words": 50}, "--min-words"),
        ({"feature": "../x"}, "--feature"),
        ({"tagging": "lemma"}, "--tagging.*upos"),
        ({"family": "Wolof="}, "--family"),
        ({"disjoint": "word"}, "--disjoint.*lemma"),
        ({"sead": 1}, "Did you mean seed"),
    ],
)
def test_bad_flags(flags, message):
    with pytest.raises(InputError, match=message):
        make_tasks(write_treebank(), "out", **flags)
