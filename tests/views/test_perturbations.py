import pytest
from hypothesis import given
from hypothesis import strategies as st

from morphstore.tasks.examples import Example
from morphstore.views.perturbations import masking, parse

EXAMPLE = Example(tuple("abcdefgh"), 3, "x")
coalitions = st.integers(0, 4).flatmap(
    lambda n: st.lists(st.booleans(), min_size=2 * n + 1, max_size=2 * n + 1)
)


def shown(perturbation, example=EXAMPLE):
    return "".join(word or "_" for word in perturbation.apply(example)[0])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("none", "abcdefgh"),
        ("targ", "abc_efgh"),
        ("l2", "a__defgh"),
        ("r2", "abcd__gh"),
        ("b1", "ab_d_fgh"),
        ("l9", "___defgh"),
        ("keep:010", "___d____"),
        ("keep:01001", "__c__fgh"),
    ],
)
def test_masks(name, words):
    assert shown(parse(name)) == words
    assert parse(name).apply(EXAMPLE)[1] == 3
    assert parse(name).name == name


def test_permute_leaves_the_target_and_shuffle_follows_it():
    permuted, stays = parse("permute").apply(EXAMPLE)
    shuffled, moved = parse("shuffle").apply(EXAMPLE)
    assert (stays, permuted[stays], shuffled[moved]) == (3, "d", "d")
    # Stored rows depend on these orders.
    assert ("".join(permuted), "".join(shuffled)) == ("hcedfgba", "hcefgdba")


def test_a_coalition_equals_the_perturbation_that_masks_the_same_words():
    assert masking([c == "1" for c in "110011111"]) == parse("l2")
    assert masking([True] * 9) == parse("none")


@given(coalitions)
def test_a_name_parses_back(kept):
    assert parse(masking(kept).name) == masking(kept)


@given(coalitions, st.integers(0, 7))
def test_the_form_within_a_reach_masks_the_same_words(kept, target):
    example = EXAMPLE._replace(anchor=target)
    assert shown(masking(kept).within((-target, 7 - target)), example) == shown(
        masking(kept), example
    )


@pytest.mark.parametrize("name", ["l0", "l", "x2", "keep:01", "b1001", "NONE"])
def test_other_names_are_refused(name):
    with pytest.raises(ValueError, match="is no perturbation"):
        parse(name)
