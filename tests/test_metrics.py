import numpy as np
import pytest

from morphstore import metrics


def test_macro_f1_averages_the_classes_that_occur():
    labels, predictions = np.array([0, 0, 0, 3]), np.array([0, 0, 1, 3])
    assert metrics.macro_f1(labels, predictions) == pytest.approx((0.8 + 0 + 1) / 3)
    assert metrics.accuracy(labels, predictions) == 0.75


def test_the_margin_is_students():
    ten, one = metrics.mean_margin([2.0, np.nan], [10, 1])
    assert ten == pytest.approx(2.262157 * 2 / np.sqrt(10))
    assert np.isnan(one)
