import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from morphstore.store.rows import distinct, find

PAIRS = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 1)), max_size=8)


def keys(pairs):
    return np.array(pairs, np.uint64).reshape(-1, 2)


@given(PAIRS, PAIRS)
@example([(1, 0), (5, 1)], [(n % 7, n % 3) for n in range(30)])  # few among many
def test_keys_that_share_either_half_stay_apart(pairs, among):
    each = list(dict.fromkeys(pairs))
    first, numbers = distinct(keys(pairs))
    assert first.tolist() == [pairs.index(pair) for pair in each]
    assert numbers.tolist() == [each.index(pair) for pair in pairs]
    wanted = [among.index(pair) if pair in among else -1 for pair in pairs]
    assert find(keys(pairs), keys(among)).tolist() == wanted
