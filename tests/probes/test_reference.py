from dataclasses import replace

import numpy as np
import pytest
import torch
from support.problems import Shape, problem

from morphstore.probes.reference import Network, should_stop, train_probe
from morphstore.probes.spec import ProbeSpec

CPU = torch.device("cpu")


@pytest.mark.parametrize(
    ("loss", "correct", "stops"),
    [
        ([1.0] * 9, [5] * 9, False),
        ([1.0] * 10, [5] * 10, True),
        ([1.0] * 9 + [0.9], [5] * 10, False),
        ([1.0] * 9 + [2.0], [5] * 9 + [6], False),
        ([9.0] + [1.0] * 8 + [0.5, 1.5], [0] + [5] * 8 + [7, 3], True),
        ([float("nan")] * 10, [5] * 10, True),
    ],
)
def test_stopping_compares_sums_of_five_epochs(loss, correct, stops):
    assert should_stop(loss, correct) == stops


def test_weights_start_uniform_within_the_fan_in_bound():
    network = Network(ProbeSpec(layers=(0, 1)), 400, 200)
    assert not network.mix.any()
    for linear in (network.first, network.second):
        scaled = linear.weight.detach().numpy() * np.sqrt(linear.in_features)
        assert 0.99 < np.abs(scaled).max() <= 1
        assert scaled.std() == pytest.approx(3**-0.5, abs=0.01)


def test_the_result_is_that_of_the_earliest_best_epoch():
    pool, probe = problem(Shape(), train=60, dev=10, test=30, signal=2, max_epochs=12, lr=0.01)
    whole = train_probe(pool, probe, CPU)
    assert (whole.dev_correct == whole.dev_correct.max()).sum() > 1
    assert whole.best_epoch == 1 + whole.dev_correct.tolist().index(whole.dev_correct.max())
    cut = replace(probe, spec=replace(probe.spec, max_epochs=whole.best_epoch))
    assert np.array_equal(train_probe(pool, cut, CPU).weights, whole.weights)
    assert (whole.predictions == probe.test.labels).all()
    assert whole.layer_weights.argmax() == 2


def test_the_deep_head_has_two_hidden_layers_of_50_with_relus():
    network = Network(ProbeSpec(layers=(0,), head="mlp50x50"), 8, 3)
    shapes = [tuple(weights.shape) for weights in network.parameters()]
    assert shapes == [(1,), (50, 8), (50,), (50, 50), (50,), (3, 50), (3,)]
    rows = torch.linspace(-3, 3, 40).view(5, 1, 8)
    wanted = network.second(network.middle(network.first(rows[:, 0]).relu()).relu())
    torch.testing.assert_close(network(rows), wanted)
