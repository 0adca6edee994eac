from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st
from support.tasks import task_of

from morphstore.games import game
from morphstore.views.keys import RowKeys, View
from morphstore.views.perturbations import masking, parse


def key(sentence, target, name="none", pooling="last", causal=False):
    keys = RowKeys(task_of((sentence, target)), causal).of(View(parse(name), pooling))
    return keys.astype("<u8").tobytes().hex()


def test_keys_are_pinned():
    assert key("Die Häuser stehen .", 1) == "a69a3ae4aab82f5e4038681e9cbb7fba"
    assert key("Die Häuser stehen .", 1, "r1", "first") == "065810e4a004c1942c7ac9a9c58c83b2"


def test_a_literal_mask_token_is_no_mask():
    assert len({key("a [MASK]", 1), key("a mask", 1), key("a b", 1, "targ")}) == 3


def test_a_causal_key_omits_what_follows_the_target():
    assert key("a b c", 1, causal=True) == key("a b d e", 1, "r1", causal=True)
    assert key("a b c", 1, causal=True) != key("x b c", 1, causal=True)


examples = st.lists(st.sampled_from("ab"), min_size=1, max_size=6).flatmap(
    lambda words: st.tuples(
        st.just(" ".join(words)),
        st.integers(0, len(words) - 1),
        st.sets(st.integers(0, len(words) - 1), max_size=2),
    )
)


@given(st.lists(examples, min_size=1, max_size=8))
def test_keys_are_equal_exactly_when_the_encoder_reads_the_same(examples):
    task, window = task_of(*(example[:2] for example in examples)), game.parse("window:2")
    fixed = (
        e._replace(masked=tuple(sorted(x[2]))) for e, x in zip(task.train, examples, strict=True)
    )
    task = replace(task, train=tuple(fixed))
    perturbations = [masking(window.members(coalition)) for coalition in window.coalitions]
    row_keys, pairs = RowKeys(task), set()
    for perturbation in [*perturbations, *map(parse, ["permute", "shuffle", "l3"])]:
        for pooling in ("first", "last"):
            keys = row_keys.of(View(perturbation, pooling))
            for example, own in zip(task.examples, keys, strict=True):
                pairs.add((own.tobytes(), (*perturbation.apply(example), pooling)))
    assert len({own for own, _ in pairs}) == len({read for _, read in pairs}) == len(pairs)


def test_words_of_one_sentence_have_the_keys_that_they_have_alone():
    task = task_of(("a b c", 0), ("a b c", 2), ("a b c", 1), ("d", 0))
    for name in ("none", "b1", "keep:0", "keep:011"):
        for causal in (False, True):
            together = RowKeys(task, causal).of(View(parse(name), "last"))
            alone = [key(" ".join(e.words), e.anchor, name, causal=causal) for e in task.train]
            assert [row.astype("<u8").tobytes().hex() for row in together] == alone
