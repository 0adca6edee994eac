"""One tagged corpus, in each layout that such corpora are published in, is one task."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from morphstore import InputError
from morphstore.study.loading import load_study
from morphstore.study.selection import load_tasks
from morphstore.tasks.examples import Example
from morphstore.tasks.read.inputs import read_targets
from morphstore.tasks.read.labels import spellings
from morphstore.tasks.task import SPLITS, Task
from morphstore.tokenization.counts import count_inputs

TAGS = ["O", "B-ORG", "I-ORG", "E-ORG", "O", "S-LOC", "O", "O"]
POS = ["SYM", "NNP", "IN", "NNP", "VBZ", "NNP", "SYM", "CD"]
TOWNS = {"train": ["Győr", "Pécs", "Eger"], "dev": ["Vác"], "test": ["Tata", "Pápa"]}
SENTENCES = {
    split: [("#", "Bank", "of", "O'Hara", "likes", town, '"', "7") for town in towns]
    for split, towns in TOWNS.items()
}
CLEAN = Task(
    "clean",
    *(
        tuple(Example(words, i, tag) for words in SENTENCES[split] for i, tag in enumerate(TAGS))
        for split in SPLITS
    ),
    tagging=True,
)
PLUS = "# global.columns = "
STANDARD = "ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC"
CONLLU = "{n}\t{word}\t{lemma}\t{pos}\t_\t_\t0\tdep\t_\t_"
COMMENTS = "# newdoc\n# sent_id = 1\n# text = a\tb\n# a free comment\n"


def write(line="{word}\t{tag}", top="", head="", name="{}.txt", names=SPLITS, end="\n"):
    Path("corpus").mkdir()
    for split, own in zip(SPLITS, names, strict=False):
        blocks = []
        for words in SENTENCES[split]:
            cells = (
                {"n": n, "word": word, "lemma": word.lower(), "pos": pos, "tag": tag}
                | {"suffixed": "-".join(tag.split("-")[::-1]), "bmes": tag.replace("I-", "M-")}
                | {"small": tag.replace("B-", "b_"), "who": "-" if tag == "O" else "kim"}
                | {"nested": "S-LOC" if tag == "E-ORG" else "O"}
                for n, (word, pos, tag) in enumerate(zip(words, POS, TAGS, strict=True), 1)
            )
            blocks.append(head + "".join(line.format(**own) + "\n" for own in cells))
        text = (top + "\n".join(blocks)).replace("\n", end)
        Path("corpus", name.format(own)).write_bytes(text.encode())
    return Path("corpus", name.format(names[-1]))


def load(source="corpus", **flags):
    (task,) = load_tasks(load_study(source, flags))
    return task


LAYOUTS = {
    "two columns": {},
    "comments": {"head": COMMENTS},
    "spaces and comments": {"line": "{word} {tag}", "head": "# newdoc\n# sent_id = 1\n"},
    "CoNLL-2003": {
        "line": "{word} {pos} B-NP {tag}",
        "top": "-DOCSTART- -X- -X- O\n\n",
        "name": "eng.{}",
        "names": ("train", "testa", "testb"),
    },
    "four columns and comments": {"line": "{word} {pos} B-NP {tag}", "head": COMMENTS},
    "long preamble": {"line": "{word}\t{pos}\t{tag}", "top": "# the licence says so\n" * 300},
    "MultiCoNER": {
        "line": "{word} _ _ {tag}",
        "head": "# id 7\tdomain=en\n",
        "name": "en-{}.conll",
    },
    "Universal NER": {
        "line": "{n}\t{word}\t{tag}\t-\t{who}",
        "head": COMMENTS,
        "name": "en_toy-ud-{}.iob2",
    },
    "numbered": {"line": "{n} {word} {tag}", "head": "# source [2010]\n"},
    "documents": {"line": "news/7\t0\t{n}\t{word}\t{pos}\t{tag}", "head": "#begin document (7)\n"},
    "a header": {"line": "{pos}\t{word}\t{tag}", "top": "POS\tToken\tNE-COARSE\n"},
    "CoNLL-U Plus": {
        "line": "{word}\t{lemma}\t{pos}\t{tag}",
        "top": f"{PLUS}FORM LEMMA UPOS CONLL:NER\n",
        "head": "# text = a\n",
        "name": "{}.conllup",
    },
    "cupt": {"line": CONLLU + "\t{tag}", "top": f"{PLUS}{STANDARD} MY:NE\n", "name": "{}.cupt"},
    "MIT": {"line": "{tag}\t{word}", "name": "eng-{}.bio"},
    "devel": {"name": "{}.tsv", "names": ("train", "devel", "test")},
    "BMES": {"line": "{word} {bmes}", "name": "{}.char.bmes"},
    "suffixes": {"line": "{word}\t{suffixed}"},
    "underscores": {"line": "{word}\t{small}"},
    "WikiANN": {"line": "zh-yue:{word}\t{tag}", "name": "{}"},
    "CR CR LF": {"end": "\r\r\n"},
    "CR": {"end": "\r"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_task_and_the_words_to_every_reader(layout):
    test = write(**LAYOUTS[layout])
    assert load().digest == CLEAN.digest
    assert read_targets(test, CLEAN.classes) == CLEAN.test
    (text,) = count_inputs(load_study(test, {}))
    assert text.words == Counter(word for words in SENTENCES["test"] for word in words)


def frame():
    rows = [(words, POS, TAGS, split) for split in SPLITS for words in SENTENCES[split]]
    table = pd.DataFrame(rows, columns=["tokens", "pos_tags", "ner_tags", "split"])
    lists = {"tokens": table["tokens"].map(list), "langs": [["en"] * len(TAGS)] * len(table)}
    return table.assign(**lists, idx=table.index, text=table["tokens"].str.join(""))


def with_class_ids(table, path):
    names = sorted(set(TAGS))
    numbered = table.assign(ner_tags=[list(map(names.index, TAGS))] * len(table))
    feature = {"feature": {"names": names, "_type": "ClassLabel"}, "_type": "List"}
    about = {"huggingface": json.dumps({"info": {"features": {"ner_tags": feature}}})}
    parquet.write_table(pa.Table.from_pandas(numbered).replace_schema_metadata(about), path)


def printed(spell, sep=","):
    def save(table, path):
        table.map(lambda v: spell(v) if isinstance(v, list) else v).to_csv(path, sep=sep)

    return save


SAVERS = {
    "{}.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "{}.parquet": pd.DataFrame.to_parquet,
    "{}-00000-of-00001.parquet": with_class_ids,
    "{}.xlsx": lambda table, path: table.to_excel(path),
    "{}.tsv": lambda table, path: table.to_csv(path, sep="\t"),
    "json-{}.csv": printed(json.dumps),
    "numpy-{}.csv": printed(lambda items: np.array2string(np.array(items), 20)),
    "numpy-{}.tsv": printed(lambda items: np.array2string(np.array(items), 20), "\t"),
    "scalars-{}.csv": printed(lambda items: str(list(np.array(items)))),
    "tuples-{}.csv": printed(lambda items: str(tuple(items))),
    "R-{}.csv": printed(lambda items: f"c({json.dumps(items)[1:-1]})"),
    "spaced-{}.csv": printed(" ".join),
}


@pytest.mark.parametrize("name", SAVERS)
def test_lists_of_tokens_and_tags_are_the_task_too(name):
    Path("corpus").mkdir()
    for split, rows in frame().drop(columns="idx").groupby("split"):
        SAVERS[name](rows.drop(columns="split"), Path("corpus", name.format(split)))
    SAVERS[name](frame(), name.format("all"))
    assert load().digest == load(name.format("all")).digest == load(frame()).digest == CLEAN.digest
    assert read_targets(Path("corpus", name.format("test")), CLEAN.classes) == CLEAN.test
    assert load(tag_column="pos_tags").classes == tuple(sorted(set(POS)))


def test_a_split_is_all_of_its_shards():
    Path("corpus").mkdir()
    for split, rows in frame().groupby("split"):
        for n in range(len(rows)):
            with_class_ids(rows[n : n + 1], f"corpus/{split}-{n:05}-of-{len(rows):05}.parquet")
    assert load().digest == CLEAN.digest
    Path("corpus/test-00001-of-00002.parquet").unlink()
    with pytest.raises(InputError, match="the split has 2 files, and the folder has test-00000"):
        load()


def test_only_the_columns_that_are_read_must_hold_plain_lists():
    table = frame().assign(spans=[[{"start": 1}], *[[]] * 5])
    table.to_csv("spans.csv")
    assert load("spans.csv").digest == load(table).digest == CLEAN.digest
    with pytest.raises(InputError, match=r"row 0: \[\['O'\].* is nested"):
        load(table.assign(ner_tags=[[[tag] for tag in TAGS]] * 6))


def test_two_layers_of_one_kind_are_asked_about_and_a_probe_finds_its_own():
    test = write("{n}\t{word}\t{tag}\t{nested}", head="#\tsource\t[2009]\n")  # GermEval 2014
    with pytest.raises(InputError, match=r"columns 3 and 4 hold the same kind of tags\. Choose"):
        load()
    assert load(tag_column="3").digest == CLEAN.digest
    assert read_targets(test, CLEAN.classes) == CLEAN.test
    nested = load(tag_column="4")
    assert read_targets(test, nested.classes) == nested.test
    with pytest.raises(InputError, match="the same kind of tags"):
        load(frame().assign(nested_ner_tags=[[0, 1, 0, 0, 0, 0, 0, 0]] * 6))


def test_class_ids_with_no_names_are_classes_and_the_run_says_what_is_lost(notices):
    task = load(frame().assign(ner_tags=[[0, 1, 2, 2, 0, 3, -100, 0]] * 6))
    assert (task.classes, len(task.dev)) == (("0", "1", "2", "3"), 7)
    assert "F1 is a mean over tags and not over entities" in notices.text


def test_a_row_needs_a_tag_for_each_word():
    table = frame()
    table.at[2, "ner_tags"] = TAGS[1:]
    with pytest.raises(InputError, match="frame, row 2: there are 8 words and 7 tags"):
        load(table)
    with pytest.raises(InputError, match=r"not plain which column.*--tag-column: 2, one \(NNP"):
        load(frame().rename(columns={"pos_tags": "one", "ner_tags": "two"}))


def test_what_is_missing_is_drawn_by_sentence(notices):
    write(names=("train", "other", "test"))
    task = load()
    assert (sorted(task.train + task.dev), task.test) == (sorted(CLEAN.train), CLEAN.test)
    assert "8 of the 24 train examples are drawn for it, and share no sentence" in notices.text
    task = load(frame().drop(columns="split"))
    assert sorted(task.examples) == sorted(CLEAN.examples)
    assert not any(task.leaks.values())


@pytest.mark.parametrize("wanted", ["3", "upos", "UPOS"])
def test_the_flag_names_another_column_and_a_probe_finds_its_own(wanted):
    test = write(**LAYOUTS["CoNLL-U Plus"])
    task = load(tag_column=wanted)
    assert [example.label for example in task.dev] == POS
    assert read_targets(test, task.classes) == task.test
    assert load(tag_column="ner").digest == CLEAN.digest
    with pytest.raises(InputError, match=r"no column of tags is '1'.* 2, LEMMA"):
        load(tag_column="1")


@pytest.mark.parametrize(
    ("layout", "cause"),
    [
        ({"line": "{word}\t{tag}\t{lemma}"}, "it holds words"),
        ({"line": "{word} {tag} 0.{n}"}, "it holds numbers"),
        ({"line": "{word}\t{tag}\t{n}\t1{n}"}, "it holds numbers"),
        ({"line": "{word}\t{tag}\t{who}", "top": "word\ttag\tnotes\n"}, "something else"),
        ({"line": "{word}\t{tag}\ten"}, "it is the same for every word"),
        ({"line": "{word}\t{tag}\t{who}", "top": f"{PLUS}FORM NE MISC\n"}, "something else"),
    ],
)
def test_a_last_column_that_is_plainly_no_tag_is_asked_about(layout, cause):
    write(**layout)
    with pytest.raises(InputError, match=rf"{cause}\. Choose one with --tag-column: 2.* \(O B-"):
        load()
    assert load(tag_column="2").digest == CLEAN.digest


@pytest.mark.parametrize(
    ("line", "cause"),
    [("{word},{tag}", "no tab"), ("{word};{pos};{tag}", "no tab"), ('"{word}"\t"{tag}"', "quoted")],
)
def test_no_reader_takes_a_spreadsheets_corpus_for_text(line, cause):
    test = write(line)
    for read in (load, lambda: read_targets(test, POS), lambda: count_inputs(load_study(test, {}))):
        with pytest.raises(InputError, match=cause):
            read()


def test_a_treebanks_column_is_tagged_only_on_request():
    write(CONLLU)
    with pytest.raises(InputError, match=r"CoNLL-U treebank.*--tag-column"):
        load()
    assert [example.label for example in load(tag_column="upos").dev] == POS


def test_an_empty_word_is_skipped_with_its_line(notices):
    test = write()
    test.write_text(test.read_text().replace("likes", "\tO\nlikes", 1))
    assert load().digest == CLEAN.digest
    assert "test.txt:5: the word is empty" in notices.text


def test_parsemes_expressions_become_entities_over_surface_words():
    lines = [
        ("1", "Sie", "*"),
        ("2", "kommt", "1:LVC.full;2:VID"),
        ("3-4", "zum", "_"),
        ("3", "zu", "1"),
        ("4", "dem", "*"),
        ("4.1", "ist", "_"),
        ("5", "Zug", "2"),
    ]
    text = "".join("\t".join(line) + "\n" for line in lines)
    Path("a.cupt").write_text(f"{PLUS}ID FORM PARSEME:MWE\n{text}")
    examples = read_targets(Path("a.cupt"), ["O", "B-VID"])
    assert examples[0].words == ("Sie", "kommt", "zum", "Zug")
    assert [e.label for e in examples] == ["O", "B-LVC.full", "I-LVC.full", "I-VID"]


def test_a_probe_that_was_trained_on_suffixes_is_given_its_own_classes():
    test = write(**LAYOUTS["suffixes"])
    classes = ["O", "ORG-B", "ORG-I", "ORG-E", "LOC-S"]
    assert {example.label for example in read_targets(test, classes)} == set(classes)


@pytest.mark.parametrize(
    "tags", ["B M E S", "O M", "O B M", "NN-S V-I", "O B-PER 1-LOC U-ORG", "S-a M-b", "O B-X junk"]
)
def test_other_tag_sets_keep_their_spelling(tags):
    assert list(spellings(tags.split(), nfc=True, tagging=True).values()) == tags.split()


def test_two_corpora_in_one_folder_are_not_mixed_and_raw_text_is_none():
    write(name="esp.{}")
    for split in SPLITS:
        Path("corpus", f"ned.{split}").touch()
    with pytest.raises(InputError, match=r"esp\.train: ned\.train is beside it"):
        load()
    Path("corpus/es-ud-train.conllu").touch()
    with pytest.raises(InputError, match=r"no task here or below.*is a treebank"):
        load()
