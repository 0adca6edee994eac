import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from morphstore import rng


def test_draws_are_pinned():
    # Stored results depend on them.
    assert rng.draw(1, [0, 1, 2**32 - 1]).tolist() == [2672842292, 1136996714, 1753845952]
    assert rng.permutation(5, 8).tolist() == [7, 3, 6, 4, 0, 2, 5, 1]


@given(st.integers(0, 2**32 - 1), st.integers(1, 3000))
def test_a_permutation_has_each_index_once(key, size):
    assert np.sort(rng.permutation(key, size)).tolist() == list(range(size))


def test_a_permutation_sends_an_index_anywhere_equally():
    counts = np.bincount([rng.permutation(rng.draw(0, k), 5)[0] for k in range(2000)])
    assert np.abs(counts - 400).max() < 4 * np.sqrt(2000 * 0.2 * 0.8)


def test_dropout_keeps_the_right_share_independently():
    kept = rng.kept(3, 400, 501, 0.2)
    margin = 4 * 0.5 / np.sqrt(kept.size)
    assert abs(kept.mean() - 0.8) < margin
    assert abs((kept[1:] & kept[:-1]).mean() - 0.64) < 2 * margin
    assert abs((kept[:, 1:] & kept[:, :-1]).mean() - 0.64) < 2 * margin
