import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from morphstore import InputError
from morphstore.behaviour.erasers import fit

SHAPES = [(400, 24, 2), (400, 24, 7), (40, 64, 3), (9000, 8, 4)]  # rows, dimensions and classes


def planted(count, dim, classes):
    """Uneven classes, correlated dimensions, and one that is huge, as in GPT-2."""
    draw = np.random.default_rng(0)
    labels = np.maximum(np.arange(count) % (classes + 1) - 1, 0)
    rows = draw.normal(size=(count, dim)) + 3 * draw.normal(size=(classes, dim))[labels]
    rows = rows @ draw.normal(size=(dim, dim)) + 5
    rows[:, 0] *= 30
    return rows, labels


def probed(rows, labels):
    scaled = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    return LogisticRegression(max_iter=1000).fit(scaled, labels).score(scaled, labels)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_linear_probe_falls_to_the_majority_and_not_under_the_control(shape):
    rows, labels = planted(*shape)
    eraser, control = fit(rows, labels)
    assert eraser.rank == control.rank == shape[2] - 1
    assert probed(eraser(rows), labels) == np.mean(labels == 0)
    assert probed(control(rows), labels) > 0.95


@pytest.mark.parametrize("shape", SHAPES)
def test_it_agrees_with_concept_erasure(shape):
    import torch
    from concept_erasure import LeaceEraser

    rows, labels = planted(*shape)
    oracle = LeaceEraser.fit(torch.tensor(rows), torch.eye(shape[2]).double()[labels])
    others = 50 * np.random.default_rng(1).normal(size=(20, shape[1]))
    assert np.allclose(fit(rows, labels)[0](others), oracle(torch.tensor(others)), atol=1e-6)


def test_reversing_swaps_two_even_classes():
    rows, _ = planted(400, 24, 2)
    labels = np.arange(400) % 2
    rows[labels == 1] += 4
    reversed_ = fit(rows, labels)[0](rows, strength=2)
    assert np.allclose(reversed_[labels == 0].mean(axis=0), rows[labels == 1].mean(axis=0))


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_an_amount_is_erased_in_any_unit(unit):
    rows, labels = planted(400, 24, 7)
    eraser, _ = fit(rows, unit * labels.astype(float))
    assert eraser.rank == 1
    assert np.allclose(np.corrcoef(labels, eraser(rows).T)[0, 1:], 0)


def test_rows_that_hold_nothing_are_left_alone():
    rows = np.ones((10, 4), np.float32)
    eraser, control = fit(rows, np.arange(10) % 2)
    assert (eraser.rank, control.rank) == (0, 0)
    assert eraser(2 * rows).tobytes() == (2 * rows).tobytes()


def test_it_is_frozen_and_refuses_another_width():
    eraser, _ = fit(*planted(40, 8, 2))
    with pytest.raises(ValueError, match="read-only"):
        eraser.mean[0] = 0
    with pytest.raises(InputError, match="width 8"):
        eraser(np.ones((3, 9)))


def test_a_tensor_keeps_its_type_and_its_gradient():
    import torch

    rows, labels = planted(40, 8, 2)
    eraser, tensor = fit(rows, labels)[0], torch.tensor(rows, requires_grad=True)
    assert eraser(tensor, 2).requires_grad
    assert np.allclose(eraser(tensor, 2).detach(), eraser(rows, 2))
    assert eraser(tensor.bfloat16()).dtype == torch.bfloat16
