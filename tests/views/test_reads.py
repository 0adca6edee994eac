import random

import numpy as np
import pytest

from morphstore.games.game import parse as parse_game
from morphstore.run.rows.rowset import RowSet
from morphstore.store.catalog import EncoderRecord
from morphstore.tasks.examples import Example
from morphstore.tasks.task import Task
from morphstore.views.keys import RowKeys, View
from morphstore.views.perturbations import WHOLE, Perturbation, parse
from morphstore.views.roles import roles_of

WORDS = tuple("abcdefghij")


def shown(perturbation, *spans):
    words, _ = perturbation.apply(Example.over(WORDS, spans, "x"), 0)
    return "".join(word or "_" for word in words)


def random_task(spans, seed=0):
    chance, examples = random.Random(seed), []
    for _ in range(30):
        words = tuple(chance.choices("abc", k=chance.randrange(1, 9)))
        for _ in range(chance.randrange(1, 4)):
            ends = (sorted(chance.sample(range(len(words) + 1), 2)) for _ in range(spans))
            examples.append(Example.over(words, [range(*own) for own in ends], "x"))
    return Task("random", examples + examples[:5], (), ())


@pytest.mark.parametrize(
    ("name", "span", "pair"),
    [
        ("targ", "abc__fghij", "ab_def__ij"),
        ("l1", "ab_defghij", "a_cde_ghij"),
        ("r2", "abcde__hij", "abc__fgh__"),
        ("b4", "___de____j", "__c___gh__"),
        ("keep:011", "___defghij", "__c___ghij"),
    ],
)
def test_offsets_count_from_the_ends_of_each_span_and_spare_the_other(name, span, pair):
    assert shown(parse(name), range(3, 5)) == span
    assert shown(parse(name), range(6, 8), range(2, 3)) == pair


def test_permute_leaves_the_spans_in_place_and_shuffle_follows_their_words():
    example = Example.over(WORDS, [range(6, 8), range(2, 3)], "x")
    for order in map(parse, ("permute", "shuffle")):
        words, _ = order.apply(example)
        assert sorted(words) == list(WORDS) != list(words)
        assert [[words[i] for i in span] for span in order.targets(example)] == [["g", "h"], ["c"]]
    assert parse("permute").targets(example) == [[6, 7], [2]]


@pytest.mark.parametrize(
    ("spans", "causal", "players"),
    [
        ((range(2, 4), range(6, 7)), False, "2200331444"),
        ((range(6, 7), range(2, 4)), True, "2211330fff"),
        ((range(3, 5), range(2, 7)), False, "2210011444"),
    ],
)
def test_the_players_of_a_pair(spans, causal, players):
    task = Task("", [Example.over(WORDS, spans, "x")], (), ())
    numbers = roles_of(task, parse_game("pair"), causal).of(0)
    assert "".join(f"{min(n, 15):x}" for n in numbers) == players


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("spans", [1, 2])
def test_each_read_has_the_key_and_the_request_of_that_word_in_a_task_of_words(spans, causal):
    task = random_task(spans)
    perturbations = list(map(parse, ["none", "targ", "l1", "b2", "keep:0", "permute", "shuffle"]))
    if spans == 2:
        roles = roles_of(task, parse_game("pair"), causal)
        perturbations += [Perturbation(keep, roles=roles) for keep in ("01101", "10010")]
    record = EncoderRecord({}, "", 1, 1, causal, 0)
    for perturbation in perturbations:
        view, reads = View(perturbation, "last"), []
        for number, example in enumerate(task.examples):
            words, _ = perturbation.apply(example, number)
            reads += [(words, i) for span in perturbation.targets(example) for i in span]
        words = [
            Example(
                tuple(w or "?" for w in own), i, "x", tuple(n for n, w in enumerate(own) if not w)
            )
            for own, i in reads
        ]
        wanted = RowKeys(Task("", words, (), ()), causal).of(View(Perturbation(), "last"))
        rowset = RowSet.of(task, record, {view: len(task.train)})
        assert np.array_equal(rowset.keys[rowset.rows[view]], wanted)
        assert len(rowset) == len(np.unique(wanted, axis=0))
        for members, requests in rowset.slabs(np.arange(len(rowset)), 16):
            assert [r[:2] for r in requests] == [reads[n] for n in rowset.first_read[members]]


@pytest.mark.parametrize("causal", [False, True])
def test_a_sentence_s_key_has_all_its_words_and_is_no_word_s(causal):
    sentences = [("a", "b"), ("a", "c"), ("a",), ("a", "b")]
    whole = Task("", [Example.over(words, (), "x") for words in sentences], (), ())
    words = Task("", [Example(s, i, "x") for s in sentences for i in range(len(s))], (), ())
    view = View(Perturbation(), "mean")
    ours, theirs = (list(map(bytes, RowKeys(task, causal).of(view))) for task in (whole, words))
    assert [ours.index(key) for key in ours] == [0, 1, 2, 0]
    assert not set(ours) & set(theirs)
    assert Perturbation().targets(whole.train[0]) == [[WHOLE]]
