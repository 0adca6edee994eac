"""The native int8 product: near the true one, and the same to the bit in every build."""

import hashlib

import numpy as np
import pytest
import torch
from support import runner

from morphstore import _core
from morphstore.encoders.linear import ACTIVATIONS

BUILDS = _core.int8_builds()


def uniform(seed, *shape):
    """Between -1 and 1, from raw bits, which no version of NumPy changes."""
    bits = np.random.PCG64(seed).random_raw(np.prod(shape)) >> 48
    return (bits.astype(np.float32) / 2**15 - 1).reshape(shape)


def problem(outputs, inputs, tokens):
    return uniform(0, outputs, inputs) / 4, uniform(1, outputs), uniform(2, tokens, inputs)


def product(weights, x, build=BUILDS[0], threads=1):
    return _core.Int8Layer(weights, None, build).multiply(x, "", threads)


def worst_error(weights, x):
    """Of a token, relative to its size."""
    true = x.astype(np.float64) @ weights.T
    return (np.linalg.norm(product(weights, x) - true, axis=1) / np.linalg.norm(true, axis=1)).max()


def in_process(build):
    def multiply(weights, bias, x):
        layer = _core.Int8Layer(weights, bias, build)
        return b"".join(layer.multiply(x, then, 1).tobytes() for then in ACTIVATIONS)

    return multiply


def in_runner(kind, build):
    def multiply(weights, bias, x):
        arrays = [np.int32([*weights.shape, len(x)]), weights, bias, x]
        return b"".join(runner.run(kind, ["int8", build, 1], arrays))

    return multiply


def every_build():
    for build in BUILDS:
        yield pytest.param(in_process(build), id=build)
    emulated = ["vnni"] if runner.EMULATES_AVX512 and "avx2" in BUILDS else []
    for build in dict.fromkeys(BUILDS + emulated):
        yield pytest.param(in_runner("asan", build), id=f"{build}-asan")
    yield pytest.param(in_runner("qemu", "dot_product"), id="arm-qemu")


@pytest.mark.parametrize("multiply", list(every_build()))
def test_every_build_gives_the_same_bits(multiply):
    """A change here needs a new INT8_VERSION. The shapes leave parts of blocks and tiles."""
    given = [problem(1, 1, 1), problem(67, 130, 7), problem(5, 64, 101), problem(16, 2048, 2)]
    # One input spreads evenly, so its product with itself is as large as a group's can be.
    one = np.eye(64, dtype=np.float32)
    given.append((one, None, np.concatenate([one[:4], -one[:4]])))
    results = b"".join(multiply(*own) for own in given)
    assert hashlib.sha256(results).hexdigest()[:16] == "82dee9b85c39c46d"


@pytest.mark.parametrize("build", BUILDS)
def test_the_largest_products_neither_wrap_nor_saturate(build):
    one = np.eye(256, dtype=np.float32)
    for weights in (one, np.sign(uniform(3, 256, 256))):
        x = np.concatenate([weights, -weights])
        true = x @ weights.T
        assert np.abs(product(weights, x, build) - true).max() < 0.02 * true.max()


@pytest.mark.parametrize("inputs", [576, 768, 1000, 3072])
def test_it_is_near_the_true_product(inputs):
    weights, _, x = problem(256, inputs, 8)
    assert worst_error(weights, x) < 0.025


def test_huge_inputs_and_a_common_part_do_not_drown_the_rest():
    weights, _, x = problem(256, 768, 8)
    assert worst_error(weights, x + 3) < 0.025
    x[:, 5] = 20  # it counts for as much as all the others
    assert worst_error(weights, x) < 0.025
    x[:, 7], weights[:, 7] = 300, weights[:, 7] / 300
    assert worst_error(weights, x) < 0.03


def test_a_token_depends_on_neither_the_others_nor_the_threads():
    weights, _, x = problem(256, 512, 200)
    x[3], x[4], x[5, 0], x[6, -1], x[7] = 0, 1e-30, np.nan, np.inf, 1e9
    together = product(weights, x, threads=3)
    np.testing.assert_array_equal(together, product(weights, x))
    np.testing.assert_array_equal(together[:9], [product(weights, one[None])[0] for one in x[:9]])
    assert not together[3:5].any()
    assert np.isnan(together[5:7]).all()
    assert np.isfinite(together[7:]).all()


def test_weights_may_be_zero_and_a_batch_empty():
    weights, bias, x = problem(3, 5, 2)
    layer = _core.Int8Layer(0 * weights, bias, BUILDS[0])
    assert np.array_equal(layer.multiply(x, "", 1), [bias, bias])
    assert layer.multiply(x[:0], "gelu", 4).shape == (0, 3)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_are_torch_s(name):
    x = np.float32([*np.linspace(-12, 12, 1001), -1e4, 1e4, np.nan])
    expected = ACTIVATIONS[name][0](torch.from_numpy(x).double())
    np.testing.assert_allclose(_core.int8_activation(x, name, BUILDS[0]), expected, 1e-6, 1e-6)


def test_the_binding_refuses_what_would_read_out_of_bounds():
    weights, bias, x = problem(3, 5, 2)
    layer = _core.Int8Layer(weights, bias, "portable")
    for call in (
        lambda: _core.Int8Layer(weights[0], None, "portable"),
        lambda: _core.Int8Layer(weights, bias[1:], "portable"),
        lambda: _core.Int8Layer(weights, bias, "abacus"),
        lambda: layer.multiply(x[:, 1:], "", 1),
        lambda: layer.multiply(x, "relu", 1),
    ):
        with pytest.raises(ValueError, match="The native code needs"):
            call()
