"""Linear layers that stand in for a network's own."""

import weakref

import pytest
import torch
from numpy.testing import assert_allclose
from transformers.pytorch_utils import Conv1D

from morphstore.encoders.linear import ACTIVATIONS, gains_from_onednn, has_onednn, joined, lay_out


def small_network():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(6, 10, bias=False), Conv1D(4, 10))


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_laying_out_keeps_the_function_and_drops_the_old_weights():
    network, x = small_network(), torch.randn(2, 3, 6)
    expected, old = network(x).detach(), weakref.ref(network[1].weight)
    lay_out(network, 16)
    torch.testing.assert_close(network(x), expected)
    assert old() is None


def test_onednn_is_found_only_where_it_runs(monkeypatch):
    assert has_onednn(torch.float32) == torch.backends.mkldnn.is_available()
    monkeypatch.setattr(torch.ops, "mkldnn", None)
    assert not has_onednn(torch.float32)


@pytest.mark.parametrize(
    ("vectors", "mkl", "gains"),
    [("AVX2", True, False), ("AVX2", False, True), ("AVX512", True, True)],
)
def test_float32_is_left_to_mkl_with_avx2_alone(monkeypatch, vectors, mkl, gains):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: vectors)
    monkeypatch.setattr(torch.backends.mkl, "is_available", lambda: mkl)
    assert gains_from_onednn(torch.float32) == (gains and has_onednn(torch.float32))
    assert gains_from_onednn(torch.bfloat16) == has_onednn(torch.bfloat16)


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 3e-7), (torch.bfloat16, 2**-8)])
def test_the_tanh_gelu_is_right_to_a_rounding(dtype, error):
    x = torch.cat([torch.linspace(-12, 12, 4001), torch.tensor([-1e30, -1e4, 1e4, 1e30])]).to(dtype)
    wanted = torch.nn.functional.gelu(x.double(), approximate="tanh")
    assert_allclose(ACTIVATIONS["gelu_tanh"][0](x).double(), wanted, error, 3e-7)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("then", ACTIVATIONS)
def test_onednn_s_activations_are_torch_s(then):
    part, x = small_network()[0], 3 * torch.randn(50, 6)
    fused, plain = joined([part], 16), joined([part], None)
    fused.then = plain.then = then
    torch.testing.assert_close(fused(x), plain(x))
