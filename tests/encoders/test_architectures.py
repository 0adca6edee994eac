"""The architecture and tokenizer class of each of the Hungarian paper's five models."""

import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from support import models
from support.encoding import aligned, encode, encoder_of

import morphstore
from morphstore import ModelError
from morphstore.encoders.requests import Request

# huBERT has mBERT's classes.
SMALL = {
    "BertTokenizer": models.save_bert,
    "DistilBertTokenizer": models.save_distilbert,
    "XLMRobertaTokenizer": models.save_xlm_roberta,
    "XLMTokenizer": models.save_xlm,
}
SENTENCES = [("we", "go", "to", "rome", "now"), ("rome",), ("so", None, "rome", ",", None, "far")]


def by_transformers(folder, words, pooling):
    """From running text. The target's pieces are counted in what comes before and up to it."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    texts = [tokenizer.mask_token if word is None else word for word in words]
    target = words.index("rome")
    start, end = (1 + len(tokenizer.tokenize(" ".join(texts[:n]))) for n in (target, target + 1))
    assert end - start > 1
    with torch.no_grad():
        states = transformers.AutoModel.from_pretrained(folder)(
            torch.tensor([tokenizer(" ".join(texts))["input_ids"]]), output_hidden_states=True
        ).hidden_states
    pieces = torch.stack(states)[:, 0, start:end].numpy()
    return {"first": pieces[:, 0], "last": pieces[:, -1], "mean": pieces.mean(1)}[pooling]


@pytest.mark.parametrize("tokenizer", SMALL)
def test_every_pooling_of_a_padded_batch_matches_running_text(tokenizer):
    folder = SMALL[tokenizer](Path("m"))
    assert isinstance(
        transformers.AutoTokenizer.from_pretrained(folder), getattr(transformers, tokenizer)
    )
    cases = [(words, pooling) for words in SENTENCES for pooling in ("first", "last", "mean")]
    rows = encode(encoder_of(folder), [Request(w, w.index("rome"), p) for w, p in cases])
    assert_allclose(rows, [by_transformers(folder, *case) for case in cases], atol=1e-4)


@pytest.mark.parametrize("tokenizer", SMALL)
def test_the_longest_input_runs(tokenizer):
    encoder, long = encoder_of(SMALL[tokenizer](Path("m"))), [Request(("to",) * 99, 50, "mean")]
    assert models.LIMIT - 3 < len(aligned(encoder.aligner, *long).ids) <= models.LIMIT
    assert np.isfinite(encode(encoder, long)).all()


def test_all_run_through_one_sweep(task, quick):
    folders = [save(Path(name)) for name, save in SMALL.items()]
    table = morphstore.sweep(task, pooling="mean", perturb="b1", **quick | {"model": folders})
    assert table["model"].unique().tolist() == list(SMALL)


def test_xlm_without_its_extra_gives_the_install_command(monkeypatch):
    folder = models.save_xlm(Path("m"))
    monkeypatch.setitem(sys.modules, "sacremoses", None)
    with pytest.raises(ModelError, match=r"pip install 'morphstore\[xlm\]'"):
        encoder_of(folder)
