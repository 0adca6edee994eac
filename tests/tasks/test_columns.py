"""A task's own columns: their types, their names, and their way through a store."""

import pickle
from dataclasses import replace

import pandas as pd
import pytest
from support import stores
from support.tasks import task_of, toy_task

from morphstore.query.transfer import crossed
from morphstore.store.root import Store
from morphstore.tasks import columns
from morphstore.tasks.columns import columns_of, keep_columns
from morphstore.tasks.task import Columns


@pytest.fixture
def statistics():
    store = Store(stores.DEFAULT)
    store.create()
    return store.statistics


def having(task, **cells):
    return replace(task, columns=Columns(lambda: pd.DataFrame(cells)))


def with_forms(task, **more):
    return having(task, noun=[example.form for example in task.examples], **more)


def values(column):
    return [None if pd.isna(value) else value for value in column]


def test_every_task_has_length_and_position(statistics):
    task = toy_task()
    assert columns_of(task, "test").to_dict("list") == {
        "length": [len(example.words) for example in task.test],
        "position": [example.anchor for example in task.test],
    }


@pytest.mark.parametrize(
    ("cells", "wanted", "kind"),
    [
        (["1", "-2", "3.0"], [1, -2, 3], "i"),
        (["1", "", "NA"], [1, None, None], "i"),
        (["n/a", "2", "#DIV/0!"], [None, 2, None], "i"),
        (["0.5", "1e-05", "-inf"], [0.5, 1e-5, None], "f"),
        (["null", "", "NA"], ["null", None, "NA"], "O"),
        (["01", "2", "3"], ["01", "2", "3"], "O"),
        (["1,5", "2", "1234567890123456789"], ["1,5", "2", "1234567890123456789"], "O"),
    ],
)
def test_numbers_are_numbers_and_gaps_are_null(statistics, cells, wanted, kind):
    found = columns_of(having(task_of(*[("a", 0)] * 3), x=cells))["x"]
    assert (values(found), found.dtype.kind) == (wanted, kind)


def test_a_name_that_results_use_is_neither_lost_nor_shadowed(statistics, notices):
    task = having(task_of(("a b", 1)), length=["7"], model=["m"], own_model=["o"], created=["c"])
    keep_columns(task, statistics)
    assert "so they call the task's own_own_model" in notices.text
    assert columns_of(task).to_dict("records") == [
        {"length": 7, "position": 1, "own_own_model": "m", "own_model": "o", "created": "c"}
    ]


def test_numbers_that_are_read_as_text_get_a_notice(statistics, notices):
    task = having(task_of(*[("a", 0)] * 3), x=["1", "2,5", "3"], y=["1", "NA", "3"], z=[*"ab1"])
    keep_columns(task, statistics)
    assert [message.partition(", so")[0] for message in notices.messages] == ["1: x is '2,5'"]


def test_the_store_follows_each_edit_and_is_written_only_then(statistics, monkeypatch):
    bare = task_of(("a", 0))
    for clock, cell, written in [(9, "x", 9), (10, "x", 9), (1, "y", 9.001), (2, "x", 9.002)]:
        monkeypatch.setattr("time.time", lambda clock=clock: float(clock))
        task = having(bare, note=[cell])
        assert columns_of(task)["note"][0] == cell
        keep_columns(task, statistics)
        keep_columns(pickle.loads(pickle.dumps(task)), statistics)  # as a worker does
        (copy,) = statistics.tables(task.digest, columns.KEY)
        assert copy["created"][0].as_py() == pytest.approx(written)
        assert columns.kept_columns(bare, statistics)["note"].iloc[0] == cell


def test_a_pair_of_a_transfer_has_the_columns_of_both(statistics):
    source, target = toy_task(0), toy_task(1)
    source = replace(source, train=(source.train[0]._replace(label="Other"), *source.train))
    pair = crossed(with_forms(source), with_forms(target, n=["1"] * len(target.examples)))
    found = columns_of(pair)
    assert found["noun"].tolist() == [example.form for example in pair.examples]
    assert values(found["n"]) == [None] * 80 + [1] * 40
