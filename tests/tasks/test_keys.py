from hypothesis import given
from hypothesis import strategies as st
from support.tasks import task_of

from morphstore.games import game
from morphstore.tasks.keys import RowKeys, View
from morphstore.tasks.perturbations import masking, parse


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
    lambda words: st.tuples(st.just(" ".join(words)), st.integers(0, len(words) - 1))
)


@given(st.lists(examples, min_size=1, max_size=8))
def test_keys_are_equal_exactly_when_the_encoder_reads_the_same(examples):
    task, window = task_of(*examples), game.parse("window:2")
    perturbations = [masking(window.members(coalition)) for coalition in window.coalitions]
    row_keys, pairs = RowKeys(task), set()
    for perturbation in [*perturbations, *map(parse, ["permute", "shuffle", "l3"])]:
        for pooling in ("first", "last"):
            keys = row_keys.of(View(perturbation, pooling))
            for example, own in zip(task.examples, keys, strict=True):
                pairs.add((own.tobytes(), (*perturbation.apply(example), pooling)))
    assert len({own for own, _ in pairs}) == len({read for _, read in pairs}) == len(pairs)
