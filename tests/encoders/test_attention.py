"""The native attention and torch's, against the formula in float64."""

import numpy as np
import pytest
import torch
from support import oracle, runner

from morphstore import _core
from morphstore.encoders.attention import Sentences
from morphstore.encoders.lanes import threads_limited
from morphstore.encoders.plain import Batch
from morphstore.views.sentences import Ragged

HEADS = 3
TOKENS = np.int32([70, 17, 16, 16, 9, 2, 1])
ASKING = {"all": TOKENS, "some": np.int32([17, 0, 1, 16, 5, 1, 0])}


def in_process(build):
    def attend(queries, key_values, asking, float64=False):
        kernel = _core.attend_in_float64 if float64 else _core.attend
        return kernel(queries, key_values, asking, TOKENS, HEADS, build)

    return attend


def in_runner(kind, build):
    def attend(queries, key_values, asking, float64=False):
        shape = np.int32([queries.shape[1] // HEADS, queries.itemsize, float64])
        arrays = [shape, queries, key_values, TOKENS, asking]
        (contexts,) = runner.run(kind, ["attend", build, HEADS], arrays)
        return np.frombuffer(contexts, queries.dtype).reshape(queries.shape).copy()

    return attend


def every_build():
    for build, usable in _core.builds().items():
        if not build.endswith("_bf16"):  # those share the attention of `avx512`
            reason = f"this machine cannot run the {build} kernel"
            skip = pytest.mark.skipif(not usable, reason=reason)
            yield pytest.param(in_process(build), id=build, marks=skip)
            yield pytest.param(in_runner("asan", build), id=f"{build}-asan", marks=skip)
    yield pytest.param(in_runner("qemu", "portable"), id="arm-qemu")


def problem(asking, width, dtype, size=1):
    chance = torch.Generator().manual_seed(0)
    queries = size * torch.randn(asking.sum(), HEADS * width, generator=chance)
    key_values = torch.randn(TOKENS.sum(), 2 * HEADS * width, generator=chance)
    return queries.to(dtype), key_values.to(dtype)


def formula(queries, key_values, asking):
    contexts, width = [], queries.shape[1] // HEADS
    parts = queries.double().split(asking.tolist()), key_values.double().split(TOKENS.tolist())
    for own, others in zip(*parts, strict=True):
        keys, values = others.unflatten(1, (2, HEADS, width)).unbind(1)
        scores = torch.einsum("qhw,khw->hqk", own.unflatten(1, (HEADS, width)), keys) / width**0.5
        contexts.append(torch.einsum("hqk,khw->qhw", scores.softmax(2), values).flatten(1))
    return torch.cat(contexts).numpy()


@pytest.mark.parametrize("asking", ASKING.values(), ids=ASKING)
@pytest.mark.parametrize(("width", "size"), [(64, 1), (26, 1), (1, 1), (8, 40)])
@pytest.mark.parametrize("attend", list(every_build()))
def test_each_build(attend, width, size, asking):
    """Large queries make most shares too small for float32."""
    queries, key_values = problem(asking, width, torch.bfloat16, size)
    wide = attend(queries.float().numpy(), key_values.float().numpy(), asking)
    wanted = formula(queries, key_values, asking)
    oracle.assert_near(wide, wanted, oracle.tolerance(None), "contexts")
    narrow = attend(*(x.view(torch.int16).numpy() for x in (queries, key_values)), asking)
    assert np.array_equal(narrow, torch.from_numpy(wide).bfloat16().view(torch.int16))


@pytest.mark.parametrize(("width", "size"), [(26, 1), (8, 40)])
@pytest.mark.parametrize("attend", list(every_build()))
def test_in_float64_each_build_gives_the_nearest_float32(attend, width, size):
    queries, key_values = problem(asking := ASKING["some"], width, torch.float32, size)
    contexts = attend(queries.numpy(), key_values.numpy(), asking, float64=True)
    assert np.array_equal(contexts, formula(queries, key_values, asking).astype(np.float32))


@pytest.mark.parametrize("attend", list(every_build()))
@pytest.mark.parametrize("fault", [np.nan, np.inf])
def test_an_overflow_spoils_its_own_sentence_and_no_other(attend, fault):
    queries, key_values = (x.numpy() for x in problem(TOKENS, 26, torch.float32))
    queries[: TOKENS[0]] = key_values[TOKENS[0] - 1] = fault
    finite = np.isfinite(attend(queries, key_values, TOKENS))
    assert not finite[: TOKENS[0]].any()
    assert finite[TOKENS[0] :].all()


@pytest.mark.parametrize("asking", ASKING.values(), ids=ASKING)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["native", "torch"])
def test_queries_belong_to_the_wanted_tokens(dtype, asking):
    ends = np.cumsum(TOKENS)
    wanted = np.concatenate([np.arange(end - n, end) for end, n in zip(ends, asking, strict=True)])
    batch = Batch(Ragged.of([[0] * size for size in TOKENS]), wanted)
    queries, key_values = problem(asking, 8, dtype)
    with threads_limited(1):
        sentences = Sentences(batch, HEADS, torch.device("cpu"), dtype)
        contexts = sentences.attend(queries, key_values).numpy()
    expected = formula(queries, key_values, asking)
    oracle.assert_near(contexts, expected, oracle.tolerance(None), "contexts")


@pytest.mark.parametrize(
    ("asking", "tokens", "heads"),
    [([2], [2], 1), ([1], [3], 1), ([2, -1], [1, 1], 1), ([0, 1], [2, 0], 1), ([1], [2], 3)],
)
def test_the_binding_refuses_what_would_read_out_of_bounds(asking, tokens, heads):
    queries, key_values = np.ones((1, 4), np.float32), np.ones((2, 8), np.float32)
    with pytest.raises(ValueError, match="The native code needs"):
        _core.attend(queries, key_values, np.int32(asking), np.int32(tokens), heads, "portable")
