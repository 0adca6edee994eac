"""Tasks of spans, pairs and sentences, through every verb."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from support import models
from support.languages import Bag, learning
from support.spans import toy_frame

import morphstore
from morphstore import MorphstoreError
from morphstore.run.rows import reader, readout

KINDS = ["span", "pair", "sentence"]
SMALL = {"train": 20, "dev": 6, "test": 6}


def every_word(frame):
    rows = [(s, i) for s in frame.itertuples() for i in range(len(s.sentence.split()))]
    columns = ["sentence", "index", "label", "split"]
    return pd.DataFrame([(s.sentence, i, s.label, s.split) for s, i in rows], columns=columns)


@pytest.mark.parametrize("storage", ["float16", "int8"])
def test_an_input_is_each_span_s_mean_end_to_end_of_rows_that_words_share(
    storage, quick, encoded, monkeypatch
):
    monkeypatch.setattr(readout, "_BLOCK_VALUES", 1000)
    monkeypatch.setattr(reader, "_HELD_BYTES", 3000)
    frame, flags = toy_frame("span", SMALL), quick | {"storage": storage}
    words = morphstore.activations(every_word(frame), **flags)
    encoded.clear()
    for table in (frame, frame.assign(index2=0), frame.assign(index=1, index2=0)):
        inputs = morphstore.activations(table, **flags)
        for row, values in zip(table.to_dict("records"), inputs.values, strict=True):
            own = words.values[words["sentence"].values == row["sentence"]]
            ends = [str(row[name]).split("-") for name in ("index", "index2") if name in row]
            means = [own[int(each[0]) : int(each[-1]) + 1].mean(axis=0) for each in ends]
            assert_allclose(values, np.concatenate(means, axis=1), rtol=1e-3, atol=1e-6)
    assert not encoded


def test_rows_beyond_float16_are_read_out_with_their_scales():
    frame = toy_frame("span", SMALL).assign(index2=0)
    plain, large = (morphstore.activations(frame, model=Bag(f"b{n}", scale=n)) for n in (1, 2**20))
    assert_allclose(large[:, 1] / 2**20, plain[:, 1], rtol=2e-3, atol=1e-3)


@pytest.mark.parametrize("pooling", ["first", "last", "mean"])
def test_a_sentence_s_row_is_pooled_over_its_pieces(pooling, bert, quick):
    frame = toy_frame("sentence", SMALL)
    rows = morphstore.activations(frame, **quick, pooling=pooling)
    tokenizer = transformers.AutoTokenizer.from_pretrained(bert)
    network = transformers.AutoModel.from_pretrained(bert)
    for sentence, row in zip(frame["sentence"][:5], rows.values, strict=False):
        with torch.no_grad():
            output = network(**tokenizer(sentence, return_tensors="pt"), output_hidden_states=True)
        states = torch.cat(output.hidden_states).numpy()
        wanted = {"first": states[:, 0], "last": states[:, -2], "mean": states[:, 1:-1].mean(1)}
        assert_allclose(row, wanted[pooling], atol=3e-3)


def test_a_sentence_is_its_mean_by_default_and_a_long_one_is_cut(quick, notices):
    frame = toy_frame("sentence", SMALL)
    frame.loc[0, "sentence"] = "we go " * 500 + "to"
    assert set(morphstore.sweep(frame, **quick)["pooling"]) == {"mean"}
    assert "in 1 row, the sentence is too long, so only its beginning is read" in notices.text
    assert set(morphstore.sweep(frame, **quick, pooling="last")["pooling"]) == {"last"}


@pytest.mark.parametrize(
    ("kind", "game", "causal", "player"),
    [
        ("pair", "pair", False, "between"),
        ("pair", "pair", True, "between"),
        ("span", "sides", False, "left"),
    ],
)
def test_a_game_finds_the_planted_cue(kind, game, causal, player):
    frame, flags = toy_frame(kind), learning(Bag(causal=causal)) | {"shapley": "sides"}
    morphstore.sweep(frame, **flags)
    values = morphstore.shapley(frame, **flags).set_index("player")
    assert set(values["game"]) == {game}
    assert values["percent"][player] > 90
    assert values["exists"][player] == 1
    if causal:
        assert values["points"]["after"] == 0


@pytest.mark.parametrize("kind", KINDS)
def test_the_verbs_agree(kind):
    frame, flags = toy_frame(kind), learning(Bag())
    controls = {"shuffled": True, "mdl": True, "selectivity": kind != "sentence"}
    swept = morphstore.sweep(frame, **flags, **controls)
    assert swept["backend"].eq("cpu").all()
    assert swept["test_accuracy"].mean() > 0.85 > 0.7 > swept["shuffled_accuracy"].mean()
    assert morphstore.compare(frame, **flags)["p"][0] < 0.01

    test, accuracy = frame[frame["split"] == "test"], swept["test_accuracy"].mean()
    examples = morphstore.results(examples=True)
    assert examples["sentence"].tolist() == test["sentence"].tolist()
    assert ("target" in examples, "target2" in examples) == (kind != "sentence", kind == "pair")
    groups = morphstore.results(by={"span": "width", "pair": "distance"}.get(kind, "length"))
    assert np.average(groups["score"], weights=groups["examples"]) == pytest.approx(accuracy)

    errors = morphstore.predict(frame, **flags, errors=True, export="probe")
    about = json.loads(Path("probe/probe.json").read_text())
    assert (about["format"], about["ledger"]["differing_predictions"]) == (4, 0)
    new = morphstore.predict("probe", input=test, model=flags["model"])
    wrong = new[new["prediction"] != new["label"]].reset_index(drop=True)
    assert len(wrong) == len(errors) == round((1 - swept["test_accuracy"][0]) * len(test))
    assert wrong["sentence"].tolist() == errors["sentence"].tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_a_result_does_not_depend_on_how_its_rows_came(kind, monkeypatch):
    frame, bag = toy_frame(kind, SMALL), Bag()
    flags = learning(bag) | {"perturb": "none,targ,shuffle", "train_size": "10,20"}
    kept = morphstore.sweep(frame, **flags)
    rows, bag.rows = bag.rows, 0
    monkeypatch.setattr("morphstore.run.plan._UNIT_BYTES_PER_WORKER", 1)
    streamed = morphstore.sweep(frame, **flags, extract="stream", store="streamed")
    assert bag.rows == rows
    alone = morphstore.sweep(frame, **flags | {"train_size": 10, "perturb": "targ"}, store="alone")
    scores = ["dev_accuracy", "test_accuracy"]
    assert streamed[scores].equals(kept[scores])
    wanted = kept.query("perturbation == 'targ' and train_size == 10")
    assert alone[scores].equals(wanted[scores].reset_index(drop=True))


@pytest.mark.full
def test_workers_give_the_same_results(quick):
    frames = [toy_frame(kind, SMALL) for kind in KINDS]
    wanted = morphstore.sweep(frames, **quick, store="here")["test_accuracy"]
    assert morphstore.sweep(frames, **quick, workers=2)["test_accuracy"].equals(wanted)


def test_pairs_train_on_the_emulated_gpu(gpu):
    flags = learning(Bag()) | {"seeds": 1, "protocol": "paper", "max_epochs": 2}
    frame = toy_frame("pair", SMALL)
    ours, theirs = (morphstore.sweep(frame, **flags, backend=name) for name in ("cuda", "cpu"))
    assert ours["backend"][0] == "cuda"
    assert ours["test_accuracy"].equals(theirs["test_accuracy"])


@pytest.mark.full
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("tuned", [False, True])
def test_the_baselines_that_train_end_to_end_learn_them(kind, tuned):
    model = f"finetune:{models.save_bag_of_words(Path('bag'))}" if tuned else "chlstm"
    flags = {"seeds": 1, "lr": 0.02, "batch_size": 20, "protocol": "paper", "max_epochs": 15}
    assert morphstore.sweep(toy_frame(kind), model=model, **flags)["test_accuracy"][0] > 0.8


@pytest.mark.parametrize(
    ("kind", "flags", "cause"),
    [
        ("sentence", {"perturb": "l2"}, "--perturb l2: frame labels whole sentences"),
        ("sentence", {"shapley": "sides"}, "players are words around a target"),
        ("sentence", {"selectivity": True}, "--selectivity gives each word form a label"),
        ("pair", {"shapley": "positions"}, "no one offset from the target. Use sides"),
        ("pair", {"shapley": "sides", "coalitions": 8}, "needs --coalitions of at least"),
        ("span", {"shapley": "pair"}, "labels spans, and not pairs"),
        ("span", {"model": "stanza"}, "Stanza tags single words"),
    ],
)
def test_what_does_not_suit_a_kind_is_refused(kind, flags, cause):
    with pytest.raises(MorphstoreError, match=cause):
        morphstore.sweep(toy_frame(kind, SMALL), **{"model": "majority"} | flags)
