"""Leaks and targets that the model cannot spell are counted wherever a score is shown."""

from pathlib import Path

import pandas as pd
import pytest

import morphstore
from morphstore import InputError
from morphstore.api.reports import contents
from morphstore.reporting.browser import browser_data

# The tiny BERT has no piece for ő. One test example is in train too.
SPLITS = {
    "train": ["haus", "tor", "maus", "laus"],
    "dev": ["dach", "fach"],
    "test": ["haus", "kőr", "raus", "bőr", "saus", "eis"],
}
CLEAN = {"train": ["eis", "reis", "mais"], "dev": ["bach", "lach"], "test": ["ast", "rast", "last"]}
BOTH = "1 test example that train has too and 2 test targets that the model cannot spell"


def write(name, splits):
    rows = [
        {"sentence": f"a {word} b", "index": 1, "label": "xy"[n % 2], "split": split}
        for split, words in splits.items()
        for n, word in enumerate(words)
    ]
    Path("tasks").mkdir(exist_ok=True)
    pd.DataFrame(rows).to_csv(f"tasks/{name}.csv", index=False)
    return f"tasks/{name}.csv"


def counts(table, by="task"):
    return table.groupby(by)[["leaked", "unspelt"]].max().to_dict("split", index=False)["data"]


def test_every_table_and_command_has_the_counts_and_a_clean_task_has_none(quick, run, bert):
    tasks, flags = [write("a", SPLITS), write("b", CLEAN)], quick | {"shapley": "sides"}
    for verb in (morphstore.sweep, morphstore.shapley):
        assert counts(verb(tasks, **flags)) == [[1, 2], [0, 0]]
        assert not {"leaked", "unspelt"} & set(verb(tasks[1], **flags))
    assert counts(morphstore.compare(tasks, **quick), "group") == [[1, 2], [1, 2], [0, 0]]
    against = morphstore.compare(tasks, **quick | {"model": "majority"}, against=quick["model"])
    assert against["unspelt_against"].tolist() == [2, 0, 2]
    # The other task's train split has "eis" under another label, in the same sentence.
    pairs = morphstore.transfer(tasks, **quick)
    assert counts(pairs, ["source", "target"]) == [[1, 2], [0, 0], [1, 2], [0, 0]]

    words = [*tasks, *(f"--{name.replace('_', '-')}={value}" for name, value in quick.items())]
    for command in ("sweep", "compare"):
        out = run(command, *words).out
        assert "leaked  unspelt" in out
        assert "leaked counts the test examples that train has too." in out
    assert run("shapley", *words, "--shapley=sides").out.count(BOTH) == 1
    assert run("transfer", *words).out.count(BOTH) == 2

    report = contents(tasks, flags)
    tables = {table.name: table.frame for table in report.tables}
    for name in ("accuracy_by_task", "difference_by_task", "shapley_sides_by_task"):
        assert counts(tables[name]) == [[1, 2], [0, 0]]
    assert "leaked" in tables["transfer"]
    assert BOTH in report.sections[0].findings[1]
    assert BOTH in report.methods.about
    summaries = [task["models"][0]["summary"] for task in browser_data(report.context)]
    assert [BOTH in summary for summary in summaries] == [True, False]


def test_transfer_refuses_a_source_that_has_the_target_s_test_split(quick):
    tasks = [write("a", SPLITS | {"train": CLEAN["test"]}), write("b", CLEAN)]
    with pytest.raises(InputError, match=r"3 of 3 test examples are in train too.*Leave out one"):
        morphstore.transfer(tasks, **quick)
