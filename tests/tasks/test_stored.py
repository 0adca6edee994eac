from dataclasses import replace

import pytest
from support import stores
from support.tasks import toy_task

from morphstore import InputError
from morphstore.store.root import Store
from morphstore.study.loading import load_study
from morphstore.study.selection import load_tasks
from morphstore.tasks.examples import Example
from morphstore.tasks.stored import store_task
from morphstore.tasks.task import Task

TAGGED = [
    Example(words, i, f"T{i}")
    for words in [("a", "b"), ("c",), ("a", "b")]
    for i in range(len(words))
]
MASKED = [Example(("a", "b"), 0, "x", (1,)), Example(("c",), 0, "y")]
SPACED = [Example(("a",), 0, "x y"), Example(("c",), 0, "z")]


def keep(*tasks):
    store = Store(stores.DEFAULT)
    store.create()
    for task in tasks:
        store_task(task, store.catalog)


def names(*places):
    return [task.name for task in load_tasks(load_study(places, {}))]


@pytest.mark.parametrize(
    "task",
    [
        replace(toy_task(), language="Toy", family="Toys", pos="NOUN", feature="Case"),
        Task("tagged", TAGGED, TAGGED[:2], TAGGED[2:], tagging=True),
        Task("masked", MASKED, MASKED[1:], MASKED),
        Task("spaced", SPACED, SPACED, SPACED),
    ],
    ids=lambda task: task.name,
)
def test_a_task_comes_back_whole(task):
    keep(task)
    (back,) = load_tasks(load_study("stored:", {}))
    for name in ("digest", "examples", "name", "language", "family", "pos", "feature", "tagging"):
        assert getattr(back, name) == getattr(task, name)


def test_a_tagging_task_s_sample_is_not_a_second_task():
    keep(Task("ner", TAGGED, TAGGED, TAGGED, tagging=True), replace(toy_task(), name="ner/sample"))
    assert names("stored:") == names("stored:ner") == ["ner"]
    assert names("stored:ner/sample") == ["ner/sample"]


def test_choosing_by_name_folder_and_digest():
    old, new, other = (
        replace(toy_task(seed=seed), name=name) for seed, name in enumerate(["a/x", "a/x", "ab"])
    )
    with pytest.raises(InputError, match="The store has no tasks"):
        names("stored:")
    keep(old, new, other)
    assert set(names("stored:a")) == {f"a/x ({task.digest[:8]})" for task in (old, new)}
    assert names(f"stored:{new.digest[:8]}", "stored:ab") == ["a/x", "ab"]
    with pytest.raises(InputError, match=r"no such task\. It has a/x, ab"):
        names("stored:b")
