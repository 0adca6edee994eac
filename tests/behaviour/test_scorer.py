import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from support import models
from support.judging import Plain, scorer_of, scores_of

from morphstore import ModelError
from morphstore.behaviour.edits import Edit
from morphstore.behaviour.head import Head
from morphstore.behaviour.scorings import Stimulus

TEXTS = ["We go to Rome.", "We go to Roma.", "We go", "It isn't, to be"]
MASKED = ["bert", "roberta", "distilbert", "xlm_roberta", "modernbert"]
CAUSAL = ["gpt2", "llama"]


def saved(family, tmp_path):
    return getattr(models, f"save_{family}")(tmp_path / family)


@pytest.mark.parametrize("family", MASKED + CAUSAL)
def test_scores_are_those_of_transformers(family, tmp_path):
    folder, causal = saved(family, tmp_path), family in CAUSAL
    scorer, plain = scorer_of(folder), Plain(folder, causal)
    for scoring in ["causal"] if causal else ["original", "word-l2r"]:
        expected = [plain.score(text, scoring) for text in TEXTS]
        assert_allclose(scores_of(scorer, TEXTS, scoring), expected, atol=1e-3)


@pytest.mark.parametrize("logits", [1, 7])
def test_the_head_s_batches_need_not_be_the_encoder_s(bert, logits, monkeypatch):
    scorer = scorer_of(bert)
    expected = scores_of(scorer, TEXTS, "original")
    monkeypatch.setattr(scorer._encoder, "_batch_tokens", 48)
    monkeypatch.setattr("morphstore.behaviour.scorer._VECTORS_AT_ONCE", 20)
    monkeypatch.setattr(
        "morphstore.behaviour.scorer._LOGITS_AT_ONCE", logits * scorer._head.vocabulary
    )
    assert_allclose(scores_of(scorer, TEXTS, "original"), expected, atol=1e-4)


def test_the_target_alone_is_scored_from_left_to_right(bert):
    scorer, words = scorer_of(bert), ("we", "saw", "x-ray", "there")
    given = scorer.scores(scorer.tokens([Stimulus(words, 2, text=False)]), "target")
    expected = Plain(bert, causal=False).score(" ".join(words), "target", range(7, 12))
    assert_allclose(given, [expected], atol=1e-3)


def test_the_head_runs_only_where_a_token_is_scored_and_once_for_a_shared_place(bert, monkeypatch):
    scorer, call, vectors = scorer_of(bert), Head.__call__, []
    monkeypatch.setattr(Head, "__call__", lambda s, own: vectors.extend(own) or call(s, own))
    scores_of(scorer, ["a b c", "a b d"], "original")
    assert len(vectors) == 5


@pytest.mark.parametrize(
    ("family", "blocks"),
    [("bert", "bert.encoder.layer"), ("gpt2", "transformer.h"), ("llama", "model.layers")],
)
@pytest.mark.parametrize("layer", [0, 1, 2])
def test_an_edit_changes_one_layer_but_not_its_special_tokens(family, blocks, layer, tmp_path):
    folder, causal = saved(family, tmp_path), family in CAUSAL
    scorer, plain, scoring = (
        scorer_of(folder),
        Plain(folder, causal),
        "causal" if causal else "original",
    )
    intact = scores_of(scorer, TEXTS, scoring)

    def change(vectors):
        return vectors.roll(1, -1) + 0.5

    def hook(_, given):
        new, inner = given[0].clone(), slice(1, None if causal else -1)
        new[:, inner] = change(new[:, inner])
        return new, *given[1:]

    readers = [*plain.network.get_submodule(blocks), list(plain.network.children())[-1]]
    readers[layer].register_forward_pre_hook(hook)
    edited = scores_of(scorer, TEXTS, scoring, Edit(layer, change))
    assert_allclose(edited, [plain.score(text, scoring) for text in TEXTS], atol=1e-3)
    assert np.abs(edited - intact).min() > 0.01
    assert_allclose(scores_of(scorer, TEXTS, scoring), intact, atol=1e-5)


def test_half_precision_keeps_large_logits_apart(tmp_path):
    folder = saved("bert", tmp_path)
    network = transformers.BertForMaskedLM.from_pretrained(folder)
    with torch.no_grad():
        network.cls.predictions.decoder.bias.fill_(-512)
    network.save_pretrained(folder)
    full, half = (
        scores_of(scorer_of(folder, p), TEXTS, "original") for p in ("float32", "bfloat16")
    )
    assert_allclose(half, full, rtol=0.01)


@pytest.mark.parametrize("network", ["BertModel", "BertForSequenceClassification"])
def test_a_model_with_no_head_is_refused(network, tmp_path):
    folder = saved("bert", tmp_path)
    getattr(transformers, network).from_pretrained(folder).save_pretrained(folder)
    with pytest.raises(ModelError, match="has no language-model head"):
        scorer_of(folder)


def test_an_encoder_decoder_is_refused(tmp_path):
    with pytest.raises(ModelError, match="neither a causal nor a masked language model"):
        scorer_of(saved("t5", tmp_path))


def _saved_as(kind, folder, causal, **more):
    """Another architecture, with the tokenizer and the shape of the model in the folder."""
    names = ("vocab_size", "hidden_size", "intermediate_size", "initializer_range")
    names += ("num_hidden_layers", "num_attention_heads", "max_position_embeddings")
    old = transformers.AutoConfig.from_pretrained(folder)
    config = transformers.AutoConfig.for_model(kind, **{n: getattr(old, n) for n in names}, **more)
    auto = transformers.AutoModelForCausalLM if causal else transformers.AutoModelForMaskedLM
    auto.from_config(config).save_pretrained(folder)
    return folder


def test_embeddings_that_are_scaled_between_modules_are_edited(tmp_path):
    folder = _saved_as("granite", saved("llama", tmp_path), True, embedding_multiplier=3.0)
    plain = Plain(folder, causal=True)

    def hook(_, given):
        return torch.cat([given[0][:, :1], -given[0][:, 1:]], 1), *given[1:]

    plain.network.model.layers[0].register_forward_pre_hook(hook)
    edited = scores_of(scorer_of(folder), TEXTS, "causal", Edit(0, torch.neg))
    assert_allclose(edited, [plain.score(text, "causal") for text in TEXTS], atol=1e-3)


def test_a_sentence_that_the_model_pads_is_not_left_unedited(tmp_path):
    folder = _saved_as("longformer", saved("bert", tmp_path), False, attention_window=4)
    with pytest.raises(ModelError, match=r"layer 1 of .* cannot be edited"):
        scores_of(scorer_of(folder), ["a b c"], "original", Edit(1, torch.neg))
