"""What a probe reads of spans, pairs and sentences."""

import weakref

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from support.languages import Bag, learning
from support.spans import SMALL, toy_frame

import morphstore
from morphstore.learners.endtoend import training
from morphstore.probes.host import HostBuffer
from morphstore.run.rows import reader, readout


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
        pytest.param("pair", "pair", True, "between", marks=pytest.mark.full),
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


@pytest.mark.parametrize("second", [{}, {"index2": 0}], ids=["span", "pair"])
def test_fine_tuning_starts_from_the_probe_s_inputs(second, bert, quick, monkeypatch):
    frame, seen, fit = toy_frame("span", SMALL).assign(**second), [], training.fit
    flags = quick | {"perturb": "shuffle", "seeds": 1, "max_epochs": 1}

    def spy(classifier, *rest):
        seen.append(classifier.eval()._inputs(list(range(len(frame)))).detach())
        return fit(classifier, *rest)

    monkeypatch.setattr(training, "fit", spy)
    morphstore.sweep(frame, **flags | {"model": f"finetune:{bert}"})
    assert_allclose(seen[0], morphstore.activations(frame, **flags), atol=3e-3)


def test_memory_holds_one_view_s_word_rows_and_one_unit_s_inputs(monkeypatch):
    frame, flags = toy_frame("pair"), learning(Bag()) | {"perturb": "none,permute,shuffle"}
    morphstore.extract(frame, **flags)
    written, peaks, fill, put = weakref.WeakSet(), [], HostBuffer.fill, HostBuffer.put

    def watched(write):
        def watching(buffer, *arguments):
            written.add(buffer)
            peaks.append(sum(each.nbytes for each in written))
            write(buffer, *arguments)

        return watching

    monkeypatch.setattr(HostBuffer, "fill", watched(fill))
    monkeypatch.setattr(HostBuffer, "put", watched(put))
    monkeypatch.setattr("morphstore.run.plan._UNIT_BYTES_PER_WORKER", 1)
    morphstore.sweep(frame, **flags, protocol="paper")
    words = inputs = 2 * len(frame) * 2 * 64 * 2  # two words each, of two layers in float16
    assert max(peaks) == words + inputs


def test_word_rows_that_the_host_cannot_hold_are_refused(gpu, monkeypatch):
    monkeypatch.setattr("morphstore.machine.free_memory", lambda: 50_000)
    with pytest.raises(morphstore.StoreError, match=r"words of one view of frame take 112\.6 kB"):
        morphstore.sweep(toy_frame("pair"), model=Bag(), backend="cuda")


def test_pairs_train_on_the_emulated_gpu(gpu):
    flags = learning(Bag()) | {"seeds": 1, "protocol": "paper", "max_epochs": 2}
    frame = toy_frame("pair", SMALL)
    ours, theirs = (morphstore.sweep(frame, **flags, backend=name) for name in ("cuda", "cpu"))
    assert ours["backend"][0] == "cuda"
    assert ours["test_accuracy"].equals(theirs["test_accuracy"])
