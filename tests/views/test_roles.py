"""Columns of word indices as players."""

from pathlib import Path

import pandas as pd
import pytest
from support import languages, stores
from support.languages import Bag, learning

import morphstore
from morphstore import InputError
from morphstore.games.game import parse
from morphstore.study.loading import load_study
from morphstore.study.selection import load_tasks
from morphstore.tasks.columns import KEY
from morphstore.tasks.task import SPLITS
from morphstore.views.roles import roles_of

GAME = "syntax:@cue/@adjectives"


def load(source):
    (task,) = load_tasks(load_study(source, {}))
    return task


@pytest.fixture
def table():
    """Only the word `cue` tells the label, and it is from one to five words before the target."""
    task = load(languages.write_language(Path("language")))
    rows = [
        (" ".join(e.words), e.form, e.label, split, 2, list(range(3, e.anchor)))
        for split in SPLITS
        for e in getattr(task, split)
    ]
    return pd.DataFrame(rows, columns=["sentence", "target", "label", "split", "cue", "adjectives"])


def test_the_column_of_the_cue_gets_nearly_all_and_an_edit_has_results_of_its_own(table):
    flags = learning(Bag()) | {"shapley": GAME}
    table.to_csv("task.csv", index=False)
    morphstore.sweep("task.csv", **flags)
    values = morphstore.shapley("task.csv", **flags)
    assert values["player"].tolist() == ["target", "cue", "adjectives", "rest"]
    assert values["percent"][1] > 90
    assert values["exists"][2] == table["adjectives"][-100:].map(bool).mean() < 1
    assert morphstore.shapley("stored:", **flags).equals(values)

    table.assign(cue=0).to_csv("task.csv", index=False)
    with pytest.raises(morphstore.StoreError, match="lacks results"):
        morphstore.shapley("task.csv", **flags)
    morphstore.sweep("task.csv", **flags)
    assert morphstore.shapley("stored:", **flags)["percent"][3] > 90


@pytest.mark.full
def test_workers_play_and_leave_the_columns_alone(table, quick):
    flags = quick | {"shapley": "syntax:@cue", "seeds": 1}
    morphstore.sweep(table, **flags, workers=1)
    assert morphstore.shapley("stored:", **flags)["exists"].tolist() == [1, 1, 1]
    assert len(list(stores.DEFAULT.glob(f"statistics/*/{KEY}/*.json"))) == 1


def players(game, causal=False, **cells):
    """Of the words of `a b c TARGET e f`."""
    rows = [(f"a b c w{n} e f", f"w{n}", "XY"[n % 2]) for n in range(20)]
    task = load(pd.DataFrame(rows, columns=["sentence", "target", "label"]).assign(**cells))
    return "".join(f"{min(n, 15):x}" for n in roles_of(task, parse(game), causal).of(0))


@pytest.mark.parametrize(
    ("cell", "wanted"),
    [
        *((empty, "222022") for empty in ("", None, "NA", "[]")),
        *((one, "212022") for one in (1, 1.0, "1")),
        *((two, "122012") for two in ("0,4", "4; 0", "0 4", "[0, 4]", "c(0, 4)", "['0', '4']")),
        ("2-4", "221012"),
        ("[np.int64(0), np.int64(5)]", "122021"),
    ],
)
def test_a_cell_names_any_number_of_words(cell, wanted):
    assert players("syntax:@MainVerb", **{"main verb": cell}) == wanted


def test_the_first_column_to_name_a_word_has_it_and_a_causal_model_sees_none_later():
    assert players("syntax:@b/x=@a+@c", a="0-2", b="1", c="5") == "212032"
    assert players("syntax:@b/x=@a+@c", causal=True, a="0-2", b="1", c="5") == "2120ff"


def test_columns_and_relations_play_together():
    folder = languages.write_language(Path("language"))
    example = next(e for e in load(folder).train if e.anchor == 5)
    (folder / "columns.tsv").write_text(f"sentence\tindex\tx\n{' '.join(example.words)}\t5\t0,3\n")
    task = load(folder)
    roles = roles_of(task, parse("syntax:amod/@x"), False)
    assert roles.of(task.train.index(example)).tolist() == [2, 3, 3, 2, 1, 0, 3]


@pytest.mark.parametrize(
    ("game", "cell", "message"),
    [
        (GAME, "9", r"task.csv:4: cue is '9', but the sentence has \d words"),
        (GAME, "-1", "task.csv:4: cue is '-1', but '-1' is no index"),
        (GAME, "1, to", "task.csv:4: .* 'to' is no index"),
        (GAME, "1.5", "task.csv:4: .* '1.5' is no index"),
        (GAME, "2-1", "task.csv:4: .* a range must rise"),
        ("syntax:@queue", "1", "task has no column named queue. It has adjectives, cue"),
        ("syntax:cue", "1", "no dependency trees.* write @cue"),
    ],
)
def test_a_bad_column_is_named_with_its_line_and_nothing_is_stored(table, game, cell, message):
    table = table.astype({"cue": str})
    table.loc[2, "cue"] = cell
    table.to_csv("task.csv", index=False)
    with pytest.raises(InputError, match=message):
        morphstore.sweep("task.csv", model=Bag(), shapley=game)
    assert not stores.DEFAULT.exists()
