from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from support.tasks import find_tasks, task_of, toy_task

from morphstore import hashing
from morphstore.tasks.examples import Example, PlainExamples
from morphstore.tasks.german import write_german_case
from morphstore.tasks.read.clean import read_clean
from morphstore.tasks.task import SPLITS, Task


def test_the_digest_follows_the_examples_and_their_splits_alone():
    task = toy_task()
    assert replace(task, name="other", language="Basque").digest == task.digest
    relabelled = (task.test[0]._replace(label="Ins"), *task.test[1:])
    moved = replace(task, train=task.train + task.dev[:1], dev=task.dev[1:])
    assert len({task.digest, replace(task, test=relabelled).digest, moved.digest}) == 3


def test_train_subsets_are_nested_and_keep_the_classes_in_proportion():
    task = task_of(*((f"w{i}", 0, "a" if i < 90 else "b") for i in range(120)))
    small, large, whole = (task.splits(size)[0] for size in (20, 60, None))
    assert set(small) < set(large) < set(whole) == set(range(120))
    assert np.bincount(task.labels[small]).tolist() == [15, 5]


def test_nfc_composes_the_words():
    assert task_of(("a\u0301", 0)).in_nfc().train[0].words == ("á",)


def test_the_generated_task_is_balanced_and_shares_no_target_between_splits(tmp_path):
    write_german_case(tmp_path / "a")
    write_german_case(tmp_path / "b")
    task, again = (folder.read() for folder in find_tasks([tmp_path]))
    assert task.digest == again.digest
    assert task.classes == ("Acc", "Dat", "Gen", "Nom")
    assert len(set(np.bincount(task.labels))) == 1
    forms = [{e.form for e in split} for split in (task.train, task.dev, task.test)]
    assert len(set.union(*forms)) == sum(map(len, forms))


@pytest.mark.parametrize("marks", ['"', "`", '`^~|"\\'])
def test_plain_examples_have_the_digest_of_any_others_whatever_their_characters(marks):
    examples = tuple(Example((f"é{marks}", marks, "x"), 0, label) for label in ("a", marks))
    folder = Path("task")
    folder.mkdir()
    for split in SPLITS:
        (folder / f"{split}.tsv").write_text(
            "".join(f"{' '.join(e.words)}\t{e.form}\t0\t{e.label}\n" for e in examples), "utf-8"
        )
    plain = read_clean({split: folder / f"{split}.tsv" for split in SPLITS})
    assert Task("plain", **plain).digest == Task("general", examples, examples, examples).digest


def test_the_native_json_escapes_every_character_as_python_does():
    codes = [*range(32), *range(33, 0x900), 0xD7FF, *range(0xFF00, 0x10900), 0x10FFFF]
    rows = [[[chr(code), f"a{chr(code)}"], code % 2, chr(code)] for code in codes]
    sentences = pa.array(["skipped", *(" ".join(row[0]) for row in rows)])[1:]
    _, anchors, labels = zip(*rows, strict=True)
    plain = PlainExamples(sentences, None, None, np.array(anchors, np.int32), list(labels))
    assert bytes(plain.canonical()) == hashing.canonical(rows)
