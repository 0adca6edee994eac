"""A decomposed copy of a task is the composed task, unless --no-nfc says otherwise."""

import unicodedata
from pathlib import Path

import pandas as pd
import pytest
from support.tasks import find_tasks
from support.treebanks import NOUN_CASE, write_treebank

import morphstore
from morphstore import hashing
from morphstore.study.loading import load_study
from morphstore.study.selection import load_tasks
from morphstore.tasks import examples
from morphstore.tasks.task import SPLITS
from morphstore.tasks.trees import trees_of

ROWS = [
    (f"ő lát {split}{n}ház\u095b", f"{split}{n}ház\u095b", 2, ("é", "f")[n % 2], split)
    for split in SPLITS
    for n in range(20)
]
LAYOUTS = {
    "plain": "{0}\t{1}\t{2}\t{3}\n",
    "masked": "{0}\t{1}\t{2}\t{3}\t-1\n",
    "tagged": "ő\tP\n{1}\t{3}\n\n",
}


def load(source, **flags):
    (task,) = load_tasks(load_study(source, flags))
    return task


def write(form, layout="plain"):
    folder = Path(form, layout)
    folder.mkdir(parents=True)
    for split in SPLITS:
        text = "".join(LAYOUTS[layout].format(*row) for row in ROWS if row[4] == split)
        (folder / split).write_text(unicodedata.normalize(form, text))
    return folder


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_decomposed_folder_has_the_composed_digest(layout):
    composed, decomposed = (write(form, layout) for form in ("NFC", "NFD"))
    for flags in ({}, {"sample": 10}):
        digest = load(composed, **flags, nfc=False).digest
        assert load(composed, **flags).digest == load(decomposed, **flags).digest == digest
        assert load(decomposed, **flags, nfc=False).digest != digest


def test_no_nfc_keeps_words_and_labels_as_written():
    def written(split):
        rows = ([unicodedata.normalize("NFD", str(cell)) for cell in row] for row in ROWS)
        return hashing.digest([(r[0].split(), 2, r[3]) for r in rows if r[4] == split])

    assert load(write("NFD"), nfc=False).digest == hashing.digest(list(map(written, SPLITS)))


def test_columns_stay_columns_and_build_no_words(monkeypatch):
    monkeypatch.delattr(examples, "_cut")
    composed, decomposed = (find_tasks([write(form)])[0].read() for form in ("NFC", "NFD"))
    assert composed.in_nfc() is composed
    assert decomposed.in_nfc().train.forms == composed.train.forms


def test_what_is_passed_over_is_what_nfc_never_changes():
    every = [chr(code) for code in range(0x3000)]
    doubtful = examples.pc.match_substring_regex(every, examples._MAY_COMPOSE).to_pylist()
    safe = {letter for letter, doubt in zip(every, doubtful, strict=True) if not doubt}
    seconds = {unicodedata.normalize("NFD", letter)[1:][-1:] for letter in every}
    assert all(unicodedata.is_normalized("NFC", c) and not unicodedata.combining(c) for c in safe)
    assert safe.isdisjoint(seconds)


@pytest.mark.parametrize("dropped", [[], ["split"], ["split", "index"]])
@pytest.mark.parametrize("column", ["sentence", "target", "label"])
def test_a_table_may_mix_the_forms(column, dropped):
    frame = pd.DataFrame(ROWS, columns=["sentence", "target", "index", "label", "split"])
    frame = frame.drop(columns=dropped)
    mixed = frame.copy()
    mixed.loc[30:, column] = frame[column].str.normalize("NFD")
    assert load(mixed).digest == load(frame).digest


def test_a_decomposed_treebank_gives_the_same_task_and_trees():
    tasks = []
    for form in ("NFC", "NFD"):
        treebank = write_treebank(f"{form}/UD_German-Toy")
        (treebank / "de_toy-ud-dev.conllu").unlink()
        for path in treebank.iterdir():
            text = path.read_text().replace("x1", "xä").replace("x2", "xb")
            path.write_text(unicodedata.normalize(form, text))
        morphstore.make_tasks(treebank, f"{form}/out", shares="2,1,1", **NOUN_CASE)
        tasks.append(load(f"{form}/out"))
    assert tasks[0].digest == tasks[1].digest
    assert [tree.heads for tree in trees_of(tasks[1])] == [(1, -1, 1)] * 84


def test_results_on_decomposed_text_are_still_found(quick, encoded, notices):
    composed, decomposed = (write(form) for form in ("NFC", "NFD"))
    morphstore.extract(decomposed, model=quick["model"], nfc=False)
    assert load("stored:").digest == load(composed).digest

    before = morphstore.sweep(decomposed, **quick, nfc=False)
    assert load("stored:").digest == load(decomposed, nfc=False).digest
    assert "is read as it was stored" in notices.text
    encoded.clear()
    assert morphstore.sweep("stored:", **quick)["test_accuracy"].equals(before["test_accuracy"])
    assert not encoded
    assert load("stored:", nfc=True).digest == load(composed).digest

    with pytest.raises(morphstore.StoreError, match="results that --no-nfc reads"):
        morphstore.compare(decomposed, **quick, against=f"random:{quick['model']}")
    assert "--no-nfc uses" not in notices.text
    morphstore.sweep(decomposed, **quick, dry_run=True)
    assert "--no-nfc uses what is stored" in notices.text
