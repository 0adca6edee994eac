"""Each shortcut gives what the plain forward pass does."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from support import models
from support.encoding import encode, encoder_of
from support.stores import ENCODER
from support.tasks import toy_task

from morphstore.encoders import forward, packed
from morphstore.encoders.linear import has_onednn
from morphstore.encoders.packed import PackedPass
from morphstore.encoders.plain import PlainPass
from morphstore.encoders.requests import Request
from morphstore.run.rows.rowset import RowSet
from morphstore.views import perturbations
from morphstore.views.keys import View

REQUESTS = [
    Request(*perturbations.parse(name).apply(example), pooling)
    for example in toy_task().dev
    for name, pooling in [("none", "first"), ("none", "mean"), ("l1", "last"), ("targ", "last")]
]
FAMILY = [models.save_bert, models.save_roberta, models.save_distilbert, models.save_xlm_roberta]


@pytest.mark.parametrize("laid_out", [True, False])
@pytest.mark.parametrize("save", FAMILY)
def test_bert_s_family_takes_it_to_any_depth(save, laid_out, monkeypatch):
    monkeypatch.setattr(forward, "gains_from_onednn", lambda dtype: laid_out and has_onednn(dtype))
    folder = save(Path("m"))
    fast, expected = encoder_of(folder), encode(encoder_of(folder, plain=True), REQUESTS)
    assert isinstance(fast.forward, PackedPass)
    for depth in range(1, expected.shape[1] + 1):
        assert_allclose(encode(fast, REQUESTS, depth), expected[:, :depth], atol=1e-4)


def test_the_network_lets_go_of_its_matrices_and_computes_what_it_did(bert):
    fast, plain = encoder_of(bert).layers, encoder_of(bert, plain=True).layers
    held = {name for name, own in fast.network.encoder.named_parameters() if own.ndim > 1}
    assert {name.split(".")[-2] for name in held} == {"key", "value"}
    ids = plain.sample()
    given, expected = (torch.stack(own(ids, torch.ones_like(ids))) for own in (fast, plain))
    assert_allclose(given, expected, atol=1e-4)


@pytest.mark.real
@pytest.mark.parametrize("precision", [pytest.param("float32", marks=pytest.mark.full), "bfloat16"])
def test_a_pretrained_model_takes_it(precision):
    name = "distilbert/distilbert-base-multilingual-cased"
    assert isinstance(encoder_of(name, precision).forward, PackedPass)


def test_other_architectures_and_activations_take_the_plain_pass(bert):
    config = Path(shutil.copytree(bert, "relu"), "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"hidden_act": "relu"}))
    for folder in ("relu", models.save_xlm(Path("xlm"))):
        assert isinstance(encoder_of(folder).forward, PlainPass)


def test_one_that_disagrees_is_not_used(bert, monkeypatch):
    swapped = packed._BERT._replace(query=packed._BERT.key, key=packed._BERT.query)
    monkeypatch.setitem(packed._FAMILIES, "bert", swapped)
    assert isinstance(encoder_of(bert).forward, PlainPass)


@pytest.mark.parametrize(
    "name", ["permute", "shuffle", "none", "keep:0", "keep:011", "keep:10010", "keep:0110101"]
)
def test_views_that_are_assembled_with_arrays_are_the_perturbed_sentences(name):
    task, perturbation = toy_task(), perturbations.parse(name)
    task = replace(task, dev=[example._replace(masked=(0,)) for example in task.dev])
    rowset = RowSet.of(
        task, ENCODER, {View(perturbation, pooling): 30 for pooling in ("first", "mean")}
    )
    for members, requests in rowset.slabs(np.arange(len(rowset.keys)), 50):
        examples = (task.examples[example] for example in rowset.first_read[members])
        expected = [perturbation.apply(example) for example in examples]
        assert [request[:2] for request in requests] == expected
        assert list(requests.poolings) == [["first", "mean"][v] for v in rowset.first_view[members]]
        assert requests.written("_") == [" ".join(w or "_" for w in words) for words, _ in expected]
