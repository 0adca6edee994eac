import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from morphstore.probes.scaling import standardize
from morphstore.probes.spec import Pool


def scores(pool, rows, train):
    out = np.empty((len(rows), *pool.values.shape[1:]), np.float16)
    standardize(pool, np.array(rows), train, out, threads=2)
    return out


def test_z_scores_are_of_the_chosen_rows_by_their_train_part_with_the_pool_s_factors():
    chance = np.random.default_rng(0)
    pool = Pool(chance.integers(-127, 127, (30, 2, 5), np.int8), np.float32(chance.random((30, 2))))
    rows = chance.permutation(30)[:20]
    true = (pool.values * pool.scales[:, :, None])[rows]
    wanted = (true - true[:12].mean(0)) / true[:12].std(0)
    assert_allclose(scores(pool, rows, slice(12)), wanted, rtol=2**-10, atol=1e-5)


def test_features_that_train_never_or_hardly_varies_stay_bounded():
    values = np.array([[0.1, 0], [0.1, 0], [0.1, 3e-9], [7, 5], [7, -5]])[:, None]
    before = values.copy()
    assert_array_equal(scores(Pool(values), range(5), slice(3))[3:, 0], [[0, 10], [0, -10]])
    assert_array_equal(values, before)


def test_a_spread_too_small_to_divide_by_counts_as_none():
    values = np.float32([0, 0, 1e-45, 1])[:, None, None]
    assert not scores(Pool(values), range(4), slice(3)).any()
