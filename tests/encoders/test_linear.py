"""Linear layers that stand in for a network's own."""

import weakref

import pytest
import torch
from transformers.pytorch_utils import Conv1D

from morphstore.encoders.linear import ACTIVATIONS, joined, lay_out, linear_modules


def small_network():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(6, 10, bias=False), Conv1D(4, 10))


def test_laying_out_keeps_the_function_and_drops_the_old_weights():
    network, x = small_network(), torch.randn(2, 3, 6)
    expected, old = network(x).detach(), weakref.ref(network[1].weight)
    lay_out(network, 16)
    torch.testing.assert_close(network(x), expected)
    assert old() is None or not torch.backends.mkldnn.is_available()


def test_without_onednn_the_network_stays_as_it_is(monkeypatch):
    monkeypatch.setattr(torch.ops, "mkldnn", None)
    lay_out(network := small_network(), 16)
    assert linear_modules(network) == ["0", "1"]


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("then", ACTIVATIONS)
def test_onednn_s_activations_are_torch_s(then):
    part, x = small_network()[0], 3 * torch.randn(50, 6)
    fused, plain = joined([part], 16), joined([part], None)
    fused.then = plain.then = then
    torch.testing.assert_close(fused(x), plain(x))
