"""Causal and encoder-decoder models, and ModernBERT, from a folder to stored rows and results."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
import zarr
from numpy.testing import assert_allclose
from support import models, stores
from support.encoding import encode, encoder_of
from support.suite import FULL
from support.tasks import ROWS

import morphstore
from morphstore import InputError, ModelError
from morphstore.encoders import architecture
from morphstore.encoders.requests import Request

SMALL = {
    "gpt2": models.save_gpt2,
    "llama": models.save_llama,
    "t5": models.save_t5,
    "t5-encoder": partial(models.save_t5, network="T5EncoderModel"),
    "bart": models.save_bart,
    "modernbert": models.save_modernbert,
}
REAL = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M", "google-t5/t5-small"]
SENTENCES = [
    ("we", "go", "to", "Romeward", "now"),
    ("Romeward",),
    ("so", None, "Romeward", None, "."),
]


def plain_pass(name):
    """Gives a row by transformers' own means, from running text."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    config = transformers.AutoConfig.from_pretrained(name)
    loader = transformers.T5EncoderModel if config.model_type == "t5" else transformers.AutoModel
    network = loader.from_pretrained(name, dtype=torch.float32)
    network = network.encoder if config.model_type == "bart" else network
    mask = tokenizer.mask_token or " _"

    def row(words, target, pooling):
        texts = [mask if word is None else f" {word}" for word in words]
        ids = tokenizer("".join(texts))["input_ids"]
        if config.model_type in ("gpt2", "llama") and ids[0] != tokenizer.bos_token_id:
            ids.insert(0, tokenizer.bos_token_id)
        lead = int(ids[0] == tokenizer.bos_token_id)
        start, end = (
            lead + len(tokenizer.tokenize("".join(texts[:n]))) for n in (target, target + 1)
        )
        with torch.no_grad():
            states = network(torch.tensor([ids]), output_hidden_states=True).hidden_states
        pieces = torch.stack(states)[:, 0, start:end].numpy()
        return {"first": pieces[:, 0], "last": pieces[:, -1], "mean": pieces.mean(1)}[pooling]

    return row


def assert_near(rows, wanted, share):
    """Relative to each row and layer, whose sizes differ a thousandfold in real models."""
    assert (np.linalg.norm(rows - wanted, axis=2) <= share * np.linalg.norm(wanted, axis=2)).all()


@pytest.mark.parametrize(
    "name", [*SMALL, *(pytest.param(n, marks=[pytest.mark.real, pytest.mark.full]) for n in REAL)]
)
def test_rows_are_those_of_running_text_alone_and_in_a_batch(name):
    name = SMALL[name](Path(name)) if name in SMALL else name
    requests = [
        Request(words, words.index("Romeward"), pooling)
        for words in SENTENCES
        for pooling in ("first", "last", "mean")
    ]
    encoder, row = encoder_of(name), plain_pass(name)
    wanted = np.array([row(*request) for request in requests])
    assert_near(encode(encoder, requests), wanted, 1e-4)
    assert_near(np.concatenate([encode(encoder, [request]) for request in requests]), wanted, 1e-4)


@pytest.mark.parametrize("name", SMALL if FULL else ["gpt2", "bart"])
def test_stored_rows_are_those_too(name, task, quick):
    folder = SMALL[name](Path(name))
    morphstore.sweep(task, **quick | {"model": folder}, perturb="l1", keep_layers="0,2")
    group, row = zarr.open_group(stores.segments()[0], mode="r"), plain_pass(folder)
    assert group["layer"][:].tolist() == [0, 2]
    sentences = [
        [None if w in ("_", "<mask>") else w for w in s.split()] for s in group["sentence"][:9]
    ]
    wanted = [
        row(words, target, "last")[[0, 2]]
        for words, target in zip(sentences, group["word"][:9], strict=True)
    ]
    assert_near(group["activations"][:9], np.array(wanted), 2**-10)


@pytest.mark.parametrize("name", ["gpt2", "t5"])
def test_random_twins_and_fine_tuning_run(name, task, quick):
    folder = SMALL[name](Path(name))
    twins = [folder, f"random-layers:{folder}", f"random:{folder}"]
    first, layers, whole = (encode(encoder_of(m), [Request(("to",), 0, "last")])[0] for m in twins)
    assert np.array_equal(first[0], layers[0])
    assert not np.allclose(first[0], whole[0])
    assert not np.allclose(first[1], layers[1])
    assert len(morphstore.sweep(task, model=f"finetune:{folder}", seeds=1, max_epochs=1)) == 1


def test_a_causal_game_has_32_views_and_nothing_on_the_right(task, quick, encoded):
    flags = quick | {"model": models.save_gpt2(Path("gpt2")), "shapley": "positions", "seeds": 1}
    plan = morphstore.sweep(task, **flags, dry_run=True)
    assert plan["views"][0] == 2**4  # the toy task has three words to the left at most
    morphstore.sweep(task, **flags, coalitions=32)
    values = morphstore.shapley(task, **flags).set_index("player")
    assert not values.loc["1":, ["points", "points_low", "points_high"]].to_numpy().any()
    assert values.loc[:"0", "points"].any()
    encoded.clear()
    both = morphstore.sweep(task, **flags | {"shapley": []}, perturb="none,r2")
    assert (len(encoded), both["test_f1"].nunique()) == (0, 1)
    page = morphstore.report(task, **flags).read_text()
    assert "gpt2 has no mask token, so a masked word became the substitute “_”" in page
    assert "gpt2 is causal" in page


def test_a_long_sentence_keeps_the_left_context_of_a_causal_model():
    encoder, left = encoder_of(models.save_gpt2(Path("gpt2"))), ("a", "b", "c") * 20
    short, long = encode(encoder, [Request((*left, *["z"] * n), 59, "last") for n in (0, 30)])
    assert_allclose(short, long, atol=1e-5)


def test_a_model_that_only_claims_to_be_causal_is_refused(monkeypatch, bert):
    monkeypatch.setattr(
        "transformers.models.auto.modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES", {}
    )
    monkeypatch.setattr(architecture, "_is_causal", lambda *_: True)
    with pytest.raises(ModelError, match="see those after them"):
        encoder_of(bert)


def test_the_substitute_is_in_the_fingerprint_only_of_a_model_that_needs_it(task, quick, encoded):
    flags = quick | {"model": [quick["model"], models.save_t5(Path("t5"))], "perturb": "targ"}
    morphstore.sweep(task, **flags)
    plan = morphstore.sweep(task, **flags, substitute="<extra_id_0>", dry_run=True)
    assert plan["probes_to_train"].tolist() == [0, 2]
    morphstore.sweep(task, **flags, substitute="<extra_id_0>")
    first, second = (
        zarr.open_group(s, mode="r")
        for s in stores.segments()
        if "[MASK]" not in str(zarr.open_group(s, mode="r")["sentence"][0])
    )
    assert not np.allclose(first["activations"][:], second["activations"][:])
    with pytest.raises(ModelError, match=r"--substitute: the tokenizer of .* does not know '█'"):
        morphstore.sweep(task, **flags, substitute="█")
    with pytest.raises(InputError, match="--substitute: 'a b' is not one word"):
        morphstore.sweep(task, **flags, substitute="a b")


def test_kept_layers_take_less_disk_and_share_results_with_a_whole_store(task, quick, encoded):
    whole = morphstore.extract(task, **quick, dry_run=True)["disk_bytes"][0]
    assert morphstore.extract(task, **quick, keep_layers="1-2")["disk_bytes"][0] == whole * 2 / 3
    flags = quick | {"layers": "each,mix"}
    kept = morphstore.sweep(task, **flags, keep_layers=[2, 1])
    assert (kept["layers"].unique().tolist(), len(encoded)) == (["1", "2", "mix"], ROWS)
    assert morphstore.tables(task, **flags, keep_layers="1,2")["layer_weights"][
        "layer"
    ].tolist() == [1, 2]
    plan = morphstore.sweep(task, **flags, dry_run=True)
    assert (plan["probes_to_train"][0], plan["rows_to_encode"][0]) == (4, ROWS)
    for flags, message in [
        ({"keep_layers": "1,2", "layers": 0}, "no layer 0. Choose from --keep-layers 1,2"),
        ({"keep_layers": 3}, "--keep-layers: tiny has no layer 3"),
        ({"keep_layers": "2-1"}, "--keep-layers: '2-1' is no layer"),
    ]:
        with pytest.raises(InputError, match=message):
            morphstore.sweep(task, **quick, **flags)


def test_an_exported_probe_keeps_its_scales_and_its_substitute(task, quick):
    flags = quick | {"model": models.save_gpt2(Path("gpt2")), "substitute": "x", "perturb": "l1"}
    assert morphstore.predict(task, **flags, export="probe")["differing_predictions"][0] == 0
    answers = morphstore.predict("probe", input=task / "test.tsv")
    errors = morphstore.predict(task, **flags)
    assert (answers["prediction"] != answers["label"]).sum() == len(errors)
