import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.judging import write_paired_task, write_pairs
from support.tasks import find_tasks

from morphstore import InputError
from morphstore.tasks.pairs import of_alternatives, of_sentences
from morphstore.tasks.read.folders import find_groups

PAIRS = [("She sings, too.", "She sing, too."), ('He said "née".', 'He say "née".')]
FRAME = pd.DataFrame(PAIRS, columns=["good", "bad"])
SENTENCES = st.lists(st.sampled_from("abc"), min_size=1, max_size=5).map(tuple)


def read(place):
    (found,) = find_tasks([place])
    return found.read().in_nfc()


def sentences(task):
    return [
        (" ".join(e.words), " ".join([*e.words[: e.anchor], other, *e.words[e.anchor + 1 :]]))
        for e, other in zip(task.test, task.pairs.alternatives, strict=True)
    ]


@given(SENTENCES, SENTENCES)
def test_a_target_and_its_alternative_give_both_sentences_back(good, bad):
    task = of_sentences("t", [(good, bad)], pd.DataFrame(index=["here"]))
    assert sentences(task) == [(" ".join(good), " ".join(bad))]
    assert task.test[0].form
    assert task.pairs.alternatives[0]


def _named(*names):
    return FRAME.set_axis(names, axis=1)


WRITERS = {
    "blimp.jsonl": lambda p: _named("sentence_good", "sentence_bad").to_json(
        p, orient="records", lines=True
    ),
    "multiblimp.tsv": lambda p: _named("sen", "wrong_sen").assign(head="x").to_csv(p, sep="\t"),
    "raw.txt": lambda p: write_pairs(p, PAIRS),
    "turned.csv": lambda p: _named("Good", "BAD").iloc[:, ::-1].to_csv(p, sep=";", index=False),
    "titled.csv": lambda p: p.write_text("\ufeffMy pairs\n\n" + FRAME.to_csv(index=False) + ",\n"),
    "spaced.tsv": lambda p: write_pairs(p, [(g.replace(" ", "  "), f"{b} ") for g, b in PAIRS]),
    "decomposed.tsv": lambda p: write_pairs(
        p, FRAME.replace("é", "e\u0301", regex=True).to_numpy()
    ),
    "table.parquet": FRAME.to_parquet,
    "table.xlsx": lambda p: FRAME.to_excel(p, index=False, startrow=2),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_task(name):
    WRITERS[name](Path(name))
    task = read(Path(name))
    assert sentences(task) == PAIRS
    assert task.digest == read(FRAME).digest


def test_a_folder_gives_its_tables_of_pairs(task):
    write_pairs(Path("sets/deu/data.tsv"), PAIRS)
    write_pairs(Path("sets/islands.tsv"), PAIRS)
    Path("sets/wh").mkdir()
    FRAME.to_parquet("sets/wh/train-00000-of-00001.parquet")
    Path("sets/README.txt").write_text("Some good and some bad.\n")
    Path("sets/broken.parquet").write_text("")
    assert [own.name for own in find_tasks([Path("sets")])] == ["islands", "deu", "wh"]
    assert [own.name for own in find_tasks([Path()])] == ["case_noun/Toy"]
    assert len(find_groups([[Path()]], pairs=True)[0]) == 4


def test_targets_with_alternatives_and_no_labels_are_all_pairs():
    Path("t.csv").write_text(
        "Sentence;Target;Alternative;kind\nit is here;is;are;one\nso we are;are;is;many\nno;no;;\n"
    )
    task = read(Path("t.csv"))
    assert sentences(task) == [("it is here", "it are here"), ("so we are", "so we is")]
    assert not task.pairs.are_text
    assert list(task.columns.table["kind"]) == ["one", "many"]


def test_a_task_may_have_columns_named_good_and_bad():
    rows = [(f"a b{n}", 1, "xy"[n % 2], 1, 0) for n in range(40)]
    assert not read(pd.DataFrame(rows, columns=["sentence", "index", "label", "good", "bad"])).pairs


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "good,bad\na b,a c\nso  né,so ne\u0301\n",
            "t.csv:3: the good and the bad sentence are equal",
        ),
        ("good,bad\na b,\n", "t.csv:2: the bad sentence is missing"),
        ("good,bad\n", "there are no pairs"),
        ("good,Good,bad\na,b,c\n", "could each be the good sentence"),
        ("good,bad\na, b,c\n", "t.csv:2: the header has 2 columns"),
        ("good,bad\n" + "a " * 2001 + ",b\n", "more than 2,000 words"),
    ],
)
def test_a_faulty_table_names_its_line(text, message):
    Path("t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read(Path("t.csv"))


@pytest.mark.parametrize(
    ("good", "bad", "warns"),
    [
        ("It isn’t so, they say", "It isn't so, they says", True),
        ("They\xa0all go", "They all goes", True),
        ("They go\u200b", "They go", True),
        ("It isn’t so,\xa0they say", "It isn’t so,\xa0they says", False),
        ("They don’t go", "They do go", False),
    ],
)
def test_typography_that_could_decide_a_pair_is_pointed_out(good, bad, warns, notices):
    assert sentences(read(write_pairs(Path("t.tsv"), [(good, bad)]))) == [(good, bad)]
    assert ("t.tsv:2: the two sentences have different kinds" in notices.text) == warns


def test_only_blimps_known_equal_pairs_are_kept(notices):
    def write(paradigm):
        row = {"sentence_good": "a b", "sentence_bad": "a b", "UID": paradigm}
        Path("p.jsonl").write_text(json.dumps(row))
        return Path("p.jsonl")

    assert sentences(read(write("passive_1"))) == [("a b", "a b")]
    assert "A tie counts a half" in notices.text
    with pytest.raises(InputError, match="are equal"):
        read(write("passive_2"))


def test_an_alternative_changes_the_pairs_digest_and_not_the_tasks():
    folder = write_paired_task(Path("t"))
    before, file = read(folder), folder / "columns.tsv"
    pairs = of_alternatives(before, False)
    file.write_text(file.read_text().rstrip("\n") + "x\n")
    assert read(folder).digest == before.digest == pairs.pairs.source
    assert of_alternatives(read(folder), False).digest != pairs.digest
    file.write_text(file.read_text().replace("x\n", "s\n"))
    with pytest.raises(InputError, match=r"columns\.tsv:121: the alternative is the target itself"):
        of_alternatives(read(folder), False)


def test_an_empty_alternative_is_no_word_however_it_is_written(notices):
    cells = ["is\xa0", "is  not", "nan", "n/a", "NULL", "\N{EM DASH}", "\xa0", "None"]
    rows = [("They are", "are", cell) for cell in cells]
    task = read(write_pairs(Path("t.tsv"), rows, ("sentence", "target", "alternative")))
    assert task.pairs.alternatives == ("is", "is not", "None")
    assert "t.tsv:9: the alternative 'None' is judged as a word" in notices.text
