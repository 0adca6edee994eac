"""Encoding in int8: rows near float32's, whose every bit is certain."""

import hashlib
from pathlib import Path

import numpy as np
import pytest
import torch
from support import models, zoo
from support.encoding import encode, encoder_of, resolve_model
from support.judging import scorer_of, scores_of
from support.stores import DEFAULT
from support.tasks import toy_task

import morphstore
from morphstore import InputError, ModelError, _core
from morphstore.behaviour.edits import Edit
from morphstore.encoders import int8
from morphstore.encoders.lanes import threads_limited
from morphstore.encoders.linear import Int8Linear
from morphstore.encoders.names import parse_name
from morphstore.encoders.requests import Request
from morphstore.store.root import Store
from morphstore.views import perturbations

REQUESTS = [
    Request(*perturbations.parse(name).apply(example), pooling)
    for example in toy_task().dev[:6]
    for name, pooling in [("none", "mean"), ("l1", "last"), ("targ", "last")]
]


def of_zoo(kind, marks=()):
    return pytest.param(lambda folder: zoo.save(zoo.build(kind), folder), id=kind, marks=marks)


def errors(rows, expected):
    """Of each layer, relative to its size."""
    return np.linalg.norm(rows - expected, axis=(0, 2)) / np.linalg.norm(expected, axis=(0, 2))


FAST = [models.save_bert, models.save_distilbert, models.save_gpt2, models.save_llama]
RARE = "albert deberta-v2 xlm bloom gpt_neox opt phi3 gemma2 olmo modernbert bart"
OTHERS = [models.save_t5, *(of_zoo(kind, pytest.mark.full) for kind in RARE.split())]


@pytest.mark.parametrize("save", FAST + OTHERS)
def test_a_row_is_near_float32_s_and_the_same_however_it_is_reached(save, monkeypatch):
    folder = save(Path("m"))
    encoder = encoder_of(folder, "int8")
    assert encoder.fast or save not in FAST
    rows = encode(encoder, REQUESTS)
    first, *others = errors(rows, encode(encoder_of(folder), REQUESTS))
    assert first < 1e-6
    assert 1e-5 < max(others) < 0.1  # 2% for each product, which large weights magnify

    assert np.array_equal(rows, np.concatenate([encode(encoder, [one]) for one in REQUESTS]))
    with threads_limited(3):  # whose attention is torch's
        assert np.array_equal(rows[:2], encode(encoder, REQUESTS[:2]))
    assert np.array_equal(rows[:, :2], encode(encoder_of(folder, "int8", depth=2), REQUESTS))
    monkeypatch.setattr(_core, "int8_builds", lambda: ["portable"])
    assert np.array_equal(rows, encode(encoder_of(folder, "int8", plain=True), REQUESTS))


@pytest.mark.real
@pytest.mark.parametrize(
    ("name", "digest"),
    [
        ("distilbert/distilbert-base-multilingual-cased", "c5bd415603104c5b"),
        pytest.param("distilgpt2", "9205c2e149af0d09", marks=pytest.mark.full),
    ],
)
def test_a_pretrained_model_has_the_same_rows_on_every_machine(name, digest):
    """A change here needs a new INT8_VERSION."""
    encoder = encoder_of(name, "int8")
    words = ("Der", "Hund", "des", None, "bellt", "nie", ".")
    rows = encode(encoder, [Request(words, target, "last") for target in (1, 3, 6)])
    assert encoder.fast
    assert hashlib.sha256(rows.tobytes()).hexdigest()[:16] == digest


@pytest.mark.parametrize(
    ("save", "scoring"), [(models.save_bert, "original"), (models.save_gpt2, "causal")]
)
def test_sentences_are_judged_with_and_without_an_edit(save, scoring):
    folder, texts = save(Path("m")), ["We go to Rome.", "We go", "It isn't, to be"]
    full, rounded = scorer_of(folder), scorer_of(folder, "int8")
    for edit in (None, Edit(1, lambda x: x @ torch.ones(x.shape[1], x.shape[1]).tril())):
        scores = scores_of(rounded, texts, scoring, edit)
        assert scores == pytest.approx(scores_of(full, texts, scoring, edit), rel=0.02)
        assert scores[1] == pytest.approx(scores_of(rounded, texts[1:2], scoring, edit), rel=1e-6)


def test_a_study_is_read_and_its_probe_exported_in_it(task, quick):
    flags = quick | {"precision": "int8", "seeds": 1}
    (accuracy,) = morphstore.sweep(task, **flags)["test_accuracy"]
    assert set(morphstore.results(task)["precision"]) == {"int8"}
    morphstore.predict(task, **flags, export="probe")
    again = morphstore.predict("probe", input=task / "test.tsv")
    assert (again["prediction"] == again["label"]).mean() == pytest.approx(accuracy)


def test_fine_tuning_is_refused(task, bert):
    with pytest.raises(InputError, match="is trained, which cannot be done in int8"):
        morphstore.sweep(task, model=f"finetune:{bert}", precision="int8")


def test_the_blocks_keep_no_float_matrix(bert):
    blocks = encoder_of(bert, "int8").layers.network.encoder
    assert all(weights.ndim == 1 for weights in blocks.parameters())


def test_it_has_a_fingerprint_of_its_own_that_auto_never_takes(bert):
    catalog, name = Store(DEFAULT).catalog, parse_name(str(bert))
    (rounded := resolve_model(name, "int8", "cpu", catalog)).register(catalog)
    for precision in ("auto", "float32"):
        other = resolve_model(name, precision, "cpu", catalog).encoder
        assert other.fingerprint != rounded.encoder.fingerprint
        assert "int8" not in (*other.identity, *other.identity.values())


def test_it_is_refused_on_another_device(bert):
    model = resolve_model(parse_name(str(bert)), "int8", "cpu", Store(DEFAULT).catalog)
    with pytest.raises(ModelError, match="on a CPU only, and the device is cuda"):
        int8.check_device(model, torch.device("cuda"))


@pytest.mark.parametrize(
    ("kind", "cause"),
    [("mamba", "uses the weights of a linear layer"), ("mixtral", "not in ordinary linear layers")],
)
def test_a_model_that_it_cannot_serve_is_refused(kind, cause):
    with pytest.raises(ModelError, match=f"cannot run in int8, as .*{cause}"):
        encoder_of(zoo.save(zoo.build(kind), Path("m")), "int8")


def test_a_model_whose_last_bits_depend_on_the_batch_is_refused(bert, monkeypatch):
    exact = Int8Linear.forward
    monkeypatch.setattr(Int8Linear, "forward", lambda own, x: exact(own, x) * (1 + len(x) / 2**20))
    with pytest.raises(ModelError, match="would depend on the other sentences"):
        encoder_of(bert, "int8", plain=True)
