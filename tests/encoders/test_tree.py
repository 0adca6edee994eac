"""The tree pass gives what the plain one does, and runs each distinct prefix once."""

import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import models, zoo
from support.encoding import encode, encoder_of
from support.judging import Plain, scorer_of, scores_of
from support.tasks import toy_task

from morphstore.encoders import forward, linear, tree
from morphstore.encoders.batches import by_prefix
from morphstore.encoders.lanes import threads_limited
from morphstore.encoders.prefixes import Tree
from morphstore.encoders.requests import Request
from morphstore.encoders.tree import TreePass
from morphstore.views import perturbations
from morphstore.views.sentences import Ragged

REQUESTS = [
    Request(*perturbations.parse(name).apply(example), pooling)
    for example in toy_task().dev[:8]
    for name, pooling in [("none", "first"), ("none", "mean"), ("l1", "last"), ("targ", "last")]
]
# Most of the requests are longer than this window.
WINDOW = {"sliding_window": 5}
ALTERNATING = WINDOW | {"layer_types": ["sliding_attention", "full_attention"] * 2}
GROUPED = {"num_attention_heads": 4, "num_key_value_heads": 2}
CAPPED = {"attn_logit_softcapping": 0.05, "query_pre_attn_scalar": 1}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 512}
QUICK = {
    "gpt2": {"scale_attn_by_inverse_layer_idx": True},
    "gpt_neox": {},
    "llama": GROUPED | {"rope_parameters": YARN},
    "mistral": GROUPED | WINDOW,
    "gemma2": GROUPED | ALTERNATING | CAPPED,
    "gemma3": {},  # its text half
}
OWN = QUICK | {
    "qwen2": ALTERNATING | {"use_sliding_window": True},
    "qwen3": GROUPED | ALTERNATING | {"use_sliding_window": True},
    **dict.fromkeys(["gemma3_text", "olmo3"], ALTERNATING),
    "phi3": WINDOW,
}
SENTENCES = st.lists(st.lists(st.integers(255, 257), min_size=1, max_size=7), min_size=1)


def saved(kind, **own):
    return zoo.save(zoo.build(kind, **own), Path("m"))


def prefixes(sentences):
    return {tuple(own[:end]) for own in sentences for end in range(1, len(own) + 1)}


@given(SENTENCES, st.booleans())
def test_a_node_sees_its_own_prefix_and_no_other(sentences, ordered):
    sentences = sorted(sentences) if ordered else sentences
    own = Tree(ragged := Ragged.of(sentences))
    queries, keys, reach = own.groups()
    seen = (keys[:, None] <= queries[..., None]) & (queries[..., None] <= reach[:, None])
    paths = [keys[g][line] for g, lines in enumerate(seen) for line in lines]
    for sentence, start in zip(sentences, ragged.starts, strict=True):
        for end, node in enumerate(own.nodes[start:][: len(sentence)], 1):
            assert own.ids[paths[node]].tolist() == sentence[:end]
            assert own.positions[paths[node]].tolist() == list(range(end))
    assert not ordered or len(own.ids) == len(prefixes(sentences))


@given(SENTENCES, st.integers(0, 30))
def test_batches_are_bounded_and_repeat_only_the_path_between_them(sentences, tokens):
    batches = list(by_prefix(ragged := Ragged.of(sentences), tokens))
    assert sorted(np.concatenate(batches)) == list(range(len(sentences)))
    nodes = np.array([len(Tree(ragged.take(own)).ids) for own in batches])
    firsts = ragged.sizes[[own[0] for own in batches]]
    assert (nodes - firsts <= tokens).all()
    assert nodes.sum() <= len(prefixes(sentences)) + (firsts[1:] - 1).sum()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "kind",
    [*QUICK, *(pytest.param(k, marks=pytest.mark.full) for k in tree._FAMILIES if k not in QUICK)],
)
def test_each_family_takes_it_to_any_depth(kind, monkeypatch):
    monkeypatch.setattr(forward, "_CPU_BATCH_TOKENS", 60)
    folder = saved(kind, **OWN.get(kind, {}))
    fast, expected = encoder_of(folder), encode(encoder_of(folder, plain=True), REQUESTS)
    assert isinstance(fast.forward, TreePass)
    for depth in 1, 2, expected.shape[1]:
        assert_allclose(encode(fast, REQUESTS, depth), expected[:, :depth], atol=1e-4)


@pytest.mark.parametrize("onednn", sorted({False, linear.has_onednn(torch.float32)}))
def test_with_or_without_onednn_it_is_taken_and_joins_the_activation(monkeypatch, onednn):
    monkeypatch.setattr(forward, "gains_from_onednn", lambda dtype: onednn)
    fast = encoder_of(folder := models.save_gpt2(Path("m")))
    assert isinstance(fast.forward, TreePass)
    product = fast.layers.network.h[0].mlp.c_fc
    assert (product._weight.is_mkldnn, product.then) == (onednn, "gelu_tanh")
    expected = encode(encoder_of(folder, plain=True), REQUESTS)
    assert_allclose(encode(fast, REQUESTS), expected, atol=1e-4)


@pytest.mark.real
@pytest.mark.full
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M"])
def test_a_pretrained_model_takes_it(name, precision):
    assert isinstance(encoder_of(name, precision).forward, TreePass)


def test_a_rotation_that_depends_on_the_length_takes_the_plain_pass():
    rope = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}
    assert not encoder_of(saved("llama", rope_parameters=rope)).fast


def test_a_long_sentence_does_not_change_the_rotation_of_other_rows():
    rope = {"rope_type": "longrope", "factor": 8.0, "original_max_position_embeddings": 256}
    rope |= {"short_factor": [1.0] * 8, "long_factor": [8.0] * 8, "rope_theta": 1e4}
    encoder, words = encoder_of(saved("llama", rope_parameters=rope)), ("word",) * 80
    early = [Request(words, 3, "last"), REQUESTS[0]]
    together = encode(encoder, [*early, Request(words, 79, "last")])
    assert_allclose(together[:2], encode(encoder, early), atol=1e-4)
    assert encoder.aligner.limit == 256


def test_a_window_that_it_ignores_is_found_out_though_the_sample_is_shorter(monkeypatch):
    folder, mask = saved("mistral", sliding_window=4096), tree._Run.mask
    assert encoder_of(folder).layers.network.config.sliding_window == 4096
    monkeypatch.setattr(tree._Run, "mask", lambda run, _, dtype: mask(run, lambda *_: True, dtype))
    assert not encoder_of(folder).fast


def test_a_network_that_it_has_spoilt_is_not_used(monkeypatch):
    folder = models.save_gpt2(Path("m"))
    expected = encode(encoder_of(folder, plain=True), REQUESTS)
    exact = linear.FloatLinear.forward
    monkeypatch.setattr(linear.FloatLinear, "forward", lambda own, x: 2 * exact(own, x))
    assert_allclose(encode(encoder_of(folder), REQUESTS), expected, atol=1e-4)


def test_lanes_give_the_scores_of_transformers(monkeypatch):
    monkeypatch.setattr(forward, "_CPU_BATCH_TOKENS", 8)
    folder, texts = models.save_llama(Path("m")), [" ".join(e.words) for e in toy_task().dev]
    run, names = TreePass.__call__, set()
    with threads_limited(2):
        scorer = scorer_of(folder)
        monkeypatch.setattr(
            TreePass, "__call__", lambda *call: names.add(threading.get_ident()) or run(*call)
        )
        scores = scores_of(scorer, texts, "causal")
    assert threading.get_ident() not in names
    plain = Plain(folder, causal=True)
    assert_allclose(scores, [plain.score(text, "causal") for text in texts], atol=1e-3)
