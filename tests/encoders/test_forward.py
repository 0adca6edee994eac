import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from support import models
from support.encoding import aligned, encode, encoder_of

from morphstore import ModelError
from morphstore.encoders.requests import Request

SENTENCES = [("we", "go", "to", "Rome"), ("Rome",), ("so", "far", "by", "Rome", "we", "go", "now")]
REQUESTS = [
    Request(s, s.index("Rome"), pooling) for s in SENTENCES for pooling in ("first", "last")
]


def alone(name):
    """The rows by transformers' own means, from running text, a sentence at a time."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    network = transformers.AutoModel.from_pretrained(name)
    for words, _, pooling in REQUESTS:
        text = " " + " ".join(words)
        inputs = tokenizer(text, return_tensors="pt")
        start = text.index("Rome")
        position = inputs.char_to_token(start + (0 if pooling == "first" else 3))
        if pooling == "first" and inputs.tokens()[position - 1] == "Ġ":
            position -= 1
        with torch.no_grad():
            states = network(**inputs, output_hidden_states=True).hidden_states
        yield torch.stack(states)[:, 0, position].numpy()


@pytest.mark.parametrize(
    "name",
    [
        "bert",
        "roberta",
        pytest.param("distilbert/distilbert-base-multilingual-cased", marks=pytest.mark.real),
    ],
)
def test_a_padded_batch_gives_each_sentences_own_vectors(name, request):
    name = name if "/" in name else request.getfixturevalue(name)
    assert_allclose(encode(encoder_of(name), REQUESTS), list(alone(name)), atol=1e-4)


def test_a_model_that_sees_padding_gets_none(bert):
    shutil.copytree(bert, "conv")
    shape = {
        "hidden_size": 16,
        "embedding_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    config = transformers.ConvBertConfig(vocab_size=300, initializer_range=0.3, **shape)
    transformers.ConvBertModel(config).save_pretrained("conv")
    assert_allclose(encode(encoder_of("conv"), REQUESTS), list(alone("conv")), atol=1e-4)


def test_a_sentence_runs_once_for_all_its_rows(bert):
    encoder, batches = encoder_of(bert, plain=True), []
    encoder.forward.network.embeddings.register_forward_hook(
        lambda *call: batches.append(len(call[2]))
    )
    encode(encoder, [*REQUESTS, Request(SENTENCES[0], 0, "last")])
    assert batches == [len(SENTENCES)]


@pytest.mark.parametrize("name", ["bert", "roberta"])
def test_the_longest_input_uses_every_position_and_no_more(name, request):
    encoder, long = encoder_of(request.getfixturevalue(name)), [Request(("to",) * 600, 599, "last")]
    assert len(aligned(encoder.aligner, *long).ids) == models.LIMIT
    assert encode(encoder, long).shape == (1, models.LAYERS, models.DIM)


def test_bfloat16_is_near_float32_and_not_the_same(bert):
    exact, rounded = (encode(encoder_of(bert, p), REQUESTS) for p in ("float32", "bfloat16"))
    assert 0 < np.linalg.norm(rounded - exact) < 0.05 * np.linalg.norm(exact)


def _configure(**changes):
    path = Path("m/config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def _poison():
    network = transformers.AutoModel.from_pretrained("m")
    network.encoder.layer[0].output.dense.bias.data[0] = float("inf")
    network.save_pretrained("m")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda: _configure(num_hidden_layers=3), "lacks 16 of its weights"),
        (lambda: transformers.ViTConfig().save_pretrained("m"), "vit model, which is not a masked"),
        (lambda: Path("m/model.safetensors").write_text("cut"), "cannot load"),
        (lambda: Path("m/config.json").write_text("{"), "cannot load"),
        (lambda: Path("m/config.json").unlink(), "has no config.json"),
        (lambda: [p.unlink() for p in Path("m").glob("[tv]*")], "has no tokenizer files"),
        (_poison, "infinite or undefined activation in float32. Check the weights"),
    ],
)
def test_a_model_that_would_mislead_is_refused(bert, spoil, cause):
    shutil.copytree(bert, "m")
    spoil()
    with pytest.raises(ModelError, match=cause):
        encode(encoder_of("m"), REQUESTS)
