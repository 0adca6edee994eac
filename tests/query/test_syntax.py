"""Games whose players come from the dependency tree."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support import languages
from support.languages import Bag, learning
from support.tasks import find_tasks

import morphstore
from morphstore import InputError
from morphstore.games import game as games
from morphstore.run.rows.rowset import RowSet
from morphstore.store.catalog import EncoderRecord
from morphstore.study.coalitions import coalitions_of
from morphstore.study.loading import load_study
from morphstore.tasks.examples import Example
from morphstore.tasks.read.syntax import Tree
from morphstore.tasks.task import Task
from morphstore.views import roles
from morphstore.views.keys import RowKeys, View
from morphstore.views.perturbations import Perturbation


@pytest.fixture
def language(tmp_path):
    return languages.write_language(tmp_path / "gender_noun" / "Toy")


def test_the_determiner_gets_nearly_all_wherever_it_stands(language):
    flags = learning(Bag()) | {"shapley": "syntax,window:2"}
    plan = morphstore.sweep(language, **flags | {"shapley": "syntax"}, dry_run=True)
    assert plan["views"][0] == 2**5  # no noun has an adposition or another dependent
    morphstore.sweep(language, **flags)
    values = morphstore.shapley(language, **flags).set_index("player")
    assert (
        values["percent"]["determiners"]
        > 90
        > values["percent"]["-2"]
        > values["percent"]["-1"]
        > 5
    )
    assert values.loc[["adpositions", "dependents"], ["points", "exists"]].to_numpy().sum() == 0
    assert 1 == values["exists"]["determiners"] > values["exists"]["modifiers"] > 0.6


def test_results_travel_with_their_trees_and_other_trees_have_other_results(language):
    flags = learning(Bag()) | {"shapley": "syntax:article=det/amod+nmod", "coalitions": 16}
    morphstore.sweep(language, **flags)
    values = morphstore.shapley(language, **flags)
    assert values["player"].tolist() == ["target", "article", "amod+nmod", "rest"]
    morphstore.store_export(language, **flags, out="study.zip")
    morphstore.store_import("study.zip", store="laptop")
    assert morphstore.shapley("laptop/studies/study.toml").equals(values)

    file = language / "syntax.jsonl"
    file.write_text(file.read_text().replace('"det"', '"nmod"'))
    with pytest.raises(morphstore.StoreError, match="lacks results"):
        morphstore.shapley(language, **flags)
    shutil.rmtree(language)
    assert morphstore.shapley("stored:", **flags).equals(values)


@pytest.mark.parametrize("causal", [False, True])
def test_keys_and_requests_are_those_of_the_sentence_with_those_words_masked(language, causal):
    task = find_tasks([language])[0].read()
    game, encoder = games.parse("syntax"), EncoderRecord({}, "", 1, 1, causal, 0)
    coalitions = coalitions_of(game, task, load_study(language, {}), causal)
    for perturbation in coalitions.counts:
        sentences = [perturbation.apply(e, n)[0] for n, e in enumerate(task.examples)]
        masked = [
            e._replace(masked=tuple(i for i, word in enumerate(own) if word is None))
            for e, own in zip(task.examples, sentences, strict=True)
        ]
        wanted = RowKeys(Task("", masked, (), ()), causal).of(View(Perturbation(), "last"))
        rowset = RowSet.of(task, encoder, {View(perturbation, "last"): len(task.train)})
        assert np.array_equal(rowset.keys[next(iter(rowset.rows.values()))], wanted)
        for members, requests in rowset.slabs(np.arange(len(rowset.keys)), 1000):
            assert [r.words for r in requests] == [sentences[n] for n in rowset.first_read[members]]


@pytest.mark.parametrize(
    ("game", "wanted"),
    [
        ("syntax", "head adpositions determiners modifiers target rest modifiers dependents rest"),
        ("syntax:nmod/Own=NMOD:poss", "rest rest rest Own target rest nmod rest rest"),
    ],
)
def test_each_word_has_its_player(monkeypatch, game, wanted):
    words = ("sits", "in", "all", "her", "rooms", "of", "glass", ",", "now")
    relations = ("root", "case", "det:predet", "nmod:poss", "obl", "case", "nmod", None, "advmod")
    tree = Tree(words=words, heads=(-1, 4, 4, 4, 0, 6, 4, 4, None), relations=relations)
    monkeypatch.setattr(roles, "trees_of", lambda task: [tree])
    game = games.parse(game)
    found = roles.roles_of(Task("", [Example(words, 4, "x")], (), ()), game, False)
    assert [game.players[number] for number in found.of(0)] == wanted.split()


def test_a_player_that_never_exists_gets_a_notice_and_the_trees_are_kept(language, notices):
    flags = learning(Bag()) | {"shapley": "syntax:adpositions/dett"}
    morphstore.sweep(language, **flags)
    assert "no target has the player dett" in notices.text
    assert morphstore.shapley("stored:", **flags)["exists"].tolist() == [1, 0, 0, 1]


def test_a_model_and_a_baseline_play_on_a_task_from_a_treebank(quick):
    from support import treebanks

    morphstore.make_tasks(treebanks.write_treebank(), out="tasks", **treebanks.NOUN_CASE)
    flags = quick | {"model": [quick["model"], "chlstm"], "seeds": 1, "max_epochs": 1}
    morphstore.sweep("tasks", **flags, shapley="syntax", nfc=True)
    values = morphstore.shapley("tasks", **flags, shapley="syntax")
    assert values[values["exists"] > 0]["player"].tolist() == ["target", "head", "rest"] * 2


@pytest.mark.parametrize(
    ("game", "message"),
    [
        ("syntax", "syntax.jsonl is missing"),
        ("syntax:", "'' is no player"),
        ("syntax:det/a b=c+", "is no player"),
        ("syntax:det/x=det", "has det twice"),
        ("syntax:rest=det", "has rest twice"),
        ("syntax:" + "/".join("abcdefghijklmn"), "over 15 players"),
    ],
)
def test_a_game_that_cannot_be_played_says_why(task, quick, game, message):
    with pytest.raises(InputError, match=message):
        morphstore.sweep(task, **quick, shapley=game)
    assert not Path("morphstore.zarr").exists()
