"""Weights as people have them: with adapters, in other libraries' folders, or not all there."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from safetensors.torch import load_file, save_file
from support import models, zoo
from support.encoding import aligned, assert_last_word_is, encode, encoder_of, pieces_of

import morphstore
from morphstore import ModelError
from morphstore.encoders.requests import Request

WORDS = ("we", "go", "to", "Rome")


def change_weights(path, change):
    save_file(change(load_file(path)), path, {"format": "pt"})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"network": "AutoModel", "use_rslora": True, "bias": "all"},
        {"use_dora": True, "rank_pattern": {"query": 4}, "alpha_pattern": {"1.*value": 2}},
        {"target_modules": ["word_embeddings", "dense"], "modules_to_save": ["LayerNorm"]},
    ],
    ids=range(4),
)
def test_an_adapter_beside_its_base_gives_what_peft_does(bert, settings):
    adapted = models.save_adapter(bert, shutil.copytree(bert, "m"), **settings)
    assert_last_word_is(encoder_of("m"), adapted)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "settings",
    [{"modules_to_save": ["shared", "embed_tokens"]}, {"target_modules": ["shared", "q"]}],
    ids=range(2),
)
def test_an_adapter_changes_tied_embeddings_each_for_itself(settings):
    base = models.save_t5(Path("m"))
    adapted = models.save_adapter(base, base, "AutoModelForSeq2SeqLM", **settings)
    assert_last_word_is(encoder_of("m"), adapted.get_encoder())


def test_an_adapter_for_an_adapted_base_is_refused(bert):
    models.save_adapter(base := shutil.copytree(bert, "base"), "m")
    models.save_adapter(bert, base)
    with pytest.raises(ModelError, match="base, which has an adapter of its own"):
        encoder_of("m")


@pytest.mark.filterwarnings("ignore")
def test_an_adapter_alone_finds_its_base_and_follows_it(task, quick):
    base = models.save_gpt2(Path("base"))
    adapted = models.save_adapter(base, "lora", "AutoModelForCausalLM")
    assert_last_word_is(encoder_of("lora"), adapted)
    flags = quick | {"model": "lora"}
    assert morphstore.predict(task, export="probe", **flags)["differing_predictions"][0] == 0
    assert len(morphstore.predict("probe", input=["by bus"])) == 2
    assert set(morphstore.compare(task, **flags | {"seeds": 1})["model"]) == {"lora"}
    assert len(morphstore.tokenizers(task, model="lora")) == 2
    change_weights(base / "model.safetensors", lambda old: {k: 2 * v for k, v in old.items()})
    assert morphstore.sweep(task, **flags, dry_run=True)["probes_to_train"][0] == 2


def test_a_copy_of_a_project_reads_its_own_base(bert, task, quick, monkeypatch):
    flags, task = quick | {"model": "lora", "seeds": 1}, Path(task).resolve()
    shutil.copytree(bert, "one/base")
    monkeypatch.chdir("one")
    models.save_adapter("base", "lora")
    morphstore.sweep(task, **flags)
    monkeypatch.chdir(shutil.copytree(".", "../two"))
    assert morphstore.sweep(task, **flags, dry_run=True)["probes_to_train"][0] == 0
    models.save_bert(Path("base"), num_hidden_layers=3)
    assert morphstore.sweep(task, **flags, dry_run=True)["probes_to_train"][0] == 1
    assert len(morphstore.sweep(task, **flags, layers="3")) == 1


@pytest.mark.parametrize(
    ("settings", "renamed", "cause"),
    [
        ({"peft_type": "IA3"}, ("", ""), "is of the type IA3"),
        ({"init_lora_weights": "pissa"}, ("", ""), "was started with pissa"),
        ({"lora_bias": True}, ("", ""), "uses lora_bias"),
        ({}, ("layer.1", "layer.7"), "changes bert.encoder.layer.7.* which the model does not"),
        ({}, ("attention.self.query", "intermediate.dense"), "does not fit"),
        ({"lora_alpha": "x"}, ("", ""), "does not fit"),
        ({}, ("lora_B.weight", "lora_E"), "unknown kind"),
    ],
    ids=range(7),
)
def test_an_adapter_that_cannot_be_merged_exactly_is_refused(bert, settings, renamed, cause):
    models.save_adapter(bert, "m")
    models.configure("m", "adapter_config.json", **settings)
    rename = lambda old: {key.replace(*renamed): value for key, value in old.items()}  # noqa: E731
    change_weights("m/adapter_model.safetensors", rename)
    with pytest.raises(ModelError, match=f"{cause}.*merge_and_unload"):
        encoder_of("m")


@pytest.mark.parametrize(
    ("save", "changes", "cause"),
    [
        (models.save_bert, {"num_hidden_layers": 1}, "16 weights with no place .* encoder.layer.1"),
        (models.save_gpt2, {"n_layer": 1}, "weights with no place .* h.1"),
        (models.save_t5, {"num_layers": 1}, "weights with no place .* encoder.block.1"),
        (models.save_bert, {"intermediate_size": 8}, "6 weights of another shape"),
        (models.save_bert, {"model_type": None}, 'Add a line such as "model_type": "bert"'),
    ],
    ids=range(5),
)
def test_a_configuration_that_is_not_the_weights_is_refused(save, changes, cause):
    models.configure(save(Path("bert-base")), **changes)
    with pytest.raises(ModelError, match=cause):
        encoder_of("bert-base")


def test_heads_and_old_constants_are_no_fault(bert):
    spare = ("classifier.weight", "bert.embeddings.position_ids", "bert.pooler.extra.weight")
    path = Path(shutil.copytree(bert, "m"), "model.safetensors")
    change_weights(path, lambda old: old | {key: torch.ones(2) for key in spare})
    assert_last_word_is(encoder_of("m"), transformers.AutoModel.from_pretrained(bert))


def test_a_sentence_transformers_folder_is_its_inner_model(bert):
    shutil.copytree(bert, "m/0_Transformer")
    Path("m/config.json").write_text('{"__version__": "1.0.2"}')
    Path("m/modules.json").write_text(json.dumps([{"path": "0_Transformer"}, {"path": "1_Pool"}]))
    assert_last_word_is(encoder_of("m"), transformers.AutoModel.from_pretrained(bert))


@pytest.mark.parametrize(
    ("kind", "setting"),
    [("gemma3_text", {"use_bidirectional_attention": True}), ("llama", {"is_causal": False})],
)
def test_a_decoder_that_looks_both_ways_is_not_causal(kind, setting):
    network = zoo.build(kind, **setting)
    encoder = encoder_of(zoo.save(network, "m"))
    assert not encoder._model.encoder.causal
    assert_last_word_is(encoder, network)
    one, other = encode(encoder, [Request(("we", word), 0, "last") for word in ("go", "see")])
    assert abs(one - other).max() > 0.01


def test_a_last_state_that_is_projected_is_read_before_that():
    network = zoo.build("opt", word_embed_proj_dim=16, do_layer_norm_before=False)
    encoder, request = encoder_of(zoo.save(network, "m")), Request(WORDS, 3, "last")
    ids = torch.tensor([aligned(encoder.aligner, request).ids])
    (row,), decoder = torch.from_numpy(encode(encoder, [request])), network.model.decoder
    with torch.no_grad():
        *states, last = decoder(ids, output_hidden_states=True).hidden_states
        assert_allclose(row[:-1], torch.stack(states)[:, 0, -1], atol=1e-5)
        assert_allclose(decoder.project_out(row[-1]), last[0, -1], atol=1e-5)


def test_a_first_layer_that_is_not_the_embeddings_is_refused(bert, monkeypatch):
    from morphstore.encoders.layers import Layers

    states = Layers.__call__
    monkeypatch.setattr(Layers, "__call__", lambda *given: states(*given)[::-1])
    with pytest.raises(ModelError, match="it is not the embeddings"):
        encoder_of(bert)


def test_a_mask_token_that_a_decoder_was_not_trained_with_is_not_used():
    encoder = encoder_of(zoo.save(zoo.build("gemma"), "m"))
    assert pieces_of(encoder, [None, "to"])[0] == ["<s>", "Ġ", "_", "Ġto"]
