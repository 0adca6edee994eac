"""Which words the sampler may take, and the columns that it gives them."""

import json
import re
from pathlib import Path

import pytest
from support.treebanks import line, span, write

import morphstore
from morphstore import InputError
from morphstore.study.loading import load_study
from morphstore.study.selection import load_tasks
from morphstore.tasks.task import SPLITS

FLAGS = {"pos": "NOUN", "feature": "Case", "sizes": "2,2,2", "min_sentences": 0}
FLAGS |= {"min_class_count": 1}
TASK = "out/case_noun/German"
# Each noun's first letter, features, head and relation. The multiword token is words 2 and 3.
NOUNS = {
    1: ("s", "|Animacy=Hum", 5, "nsubj"),
    4: ("p", "|Animacy=Hum,Nhum", 5, "nsubj:pass"),
    5: ("r", "", 0, "root"),
    6: ("o", "|Animacy=Inan", 1, "obj"),
}


@pytest.fixture
def treebank():
    def sentence(split, case):
        lines = {
            n: line(n, f"{a}{split}{case}", "NOUN", f"Case={case}{more}", head, name, lemma=a * 2)
            for n, (a, more, head, name) in NOUNS.items()
        }
        lines[2] = span("2-3", "zum") + line(2, "zu", head=4) + line(3, "dem", head=4)
        return "".join(lines[n] for n in sorted(lines)) + "\n"

    for split in SPLITS:  # the last sentence is too short to sample from
        text = sentence(split, "Nom") + sentence(split, "Acc") + line(1, "STESTNOM")
        write(f"German/{split}.conllu", text)
    return "German"


def read():
    (task,) = load_tasks(load_study(TASK, {}))
    return task


@pytest.mark.parametrize(
    ("where", "letters"),
    [
        ("deprel=nsubj", "ps"),
        ("DEPREL = NSUBJ:pass", "p"),
        ("deprel=obj,root", "or"),
        ("deprel=obj|root", "or"),
        ("deprel!=nsubj,root", "o"),
        ("animacy=Hum", "ps"),
        ("Animacy!=Hum", "or"),
        ("Animacy=_", "r"),
        ("deprel=nsubj,obj,Animacy!=Nhum", "os"),
        (["lemma=ss,oo", "upos=NOUN"], "os"),
        ({"relation": ["obj", "root"], "Animacy": "Inan"}, "o"),
    ],
)
def test_the_targets_are_the_words_that_meet_every_condition(treebank, where, letters):
    size = 2 * len(letters)
    flags = FLAGS | {"where": where, "sizes": [size] * 3}
    morphstore.make_tasks(treebank, "out", **flags)
    assert {example.form[0] for example in read().examples} == set(letters)
    table = morphstore.make_tasks(treebank, "more", **flags | {"sizes": [size + 2] * 3})
    assert f"train has {size} candidates" in table["reason"].item()


def test_the_task_records_its_conditions(treebank, run):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in FLAGS.items()]
    where = "--where", "deprel=nsubj|obj", "--where", "Animacy!=Nhum"
    assert run("tasks", treebank, "--out", "out", *flags, *where).status == 0
    about = json.loads(Path(TASK, "task.json").read_text())
    assert about["where"] == ["deprel=nsubj,obj", "Animacy!=Nhum"]


@pytest.mark.parametrize(
    ("where", "reason"),
    [
        ("deprl=obj", r"--where: deprl is no column \(deprel, .* \(Animacy, Case\)"),
        ("Animcy!=Hum", "Animcy is no column"),
        ("deprel=subj", "no word has deprel=subj, only dep, nsubj, nsubj:pass, obj, root"),
        ("deprel=obj,Animacy=Hum", "no NOUN with Case meets --where deprel=obj,Animacy=Hum"),
    ],
)
def test_a_condition_that_nothing_meets_says_so(treebank, where, reason):
    table = morphstore.make_tasks(treebank, "out", **FLAGS, where=where)
    assert re.search(reason, table["reason"].item())
    assert not Path("out").exists()


def test_a_misspelt_value_that_excludes_nothing_gets_a_notice(treebank, notices):
    morphstore.make_tasks(treebank, "out", **FLAGS, where="deprel!=nsbj")
    assert "no word has deprel=nsbj" in notices.text


@pytest.mark.parametrize("where", ["nsubj", "deprel=", "=obj", "deprel=obj,", "a=b c=d", 3])
def test_what_is_no_condition_is_refused(treebank, where):
    with pytest.raises(InputError, match=r"--where: .* is no condition"):
        morphstore.make_tasks(treebank, "out", where=where)


def test_a_tagging_task_takes_no_condition(treebank):
    with pytest.raises(InputError, match="a tagging task has every word"):
        morphstore.make_tasks(treebank, "out", tagging="upos", where="deprel=obj")


def test_each_target_has_its_lemma_relation_distance_and_frequency(treebank):
    flags = FLAGS | {"sizes": "8,8,8"}
    morphstore.make_tasks(treebank, "out", **flags)
    task = read()
    table = task.columns.table.drop(columns="alternative")
    rows = dict(zip((e.form for e in task.examples), table.to_numpy(), strict=True))
    assert list(table) == ["lemma", "relation", "distance", "frequency"]
    assert {letter: rows[f"{letter}testNom"].tolist() for letter in "spro"} == {
        "s": ["ss", "nsubj", "3", "4"],
        "p": ["pp", "nsubj:pass", "1", "1"],
        "r": ["rr", "root", "", "1"],
        "o": ["oo", "obj", "-4", "1"],
    }

    Path(TASK, "columns.tsv").unlink()  # as tasks were made before there were columns
    assert read().digest == task.digest
    assert read().columns.table.to_dict("list") == (
        task.columns.table[["relation", "distance"]].to_dict("list")
    )
    assert morphstore.make_tasks(treebank, "out", **flags)["status"].item() == "written"
