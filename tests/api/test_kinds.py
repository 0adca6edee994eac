"""Each kind of task with each verb: it works, or it is refused with the reason."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from support import models
from support.languages import Bag, learning
from support.spans import KINDS, SMALL, toy_frame

import morphstore
from morphstore import MorphstoreError

COLUMNS = {"span": "width", "pair": "distance", "sentence": "length"}


class Swept(NamedTuple):
    kind: str
    frame: pd.DataFrame
    flags: dict
    probes: pd.DataFrame

    @property
    def test(self):
        return self.frame[self.frame["split"] == "test"]

    @property
    def accuracy(self):
        return self.probes["test_accuracy"].mean()


@pytest.fixture(scope="module", params=KINDS)
def swept(request, tmp_path_factory):
    kind, store = request.param, tmp_path_factory.mktemp("kinds") / "store"
    frame, flags = toy_frame(kind), learning(Bag()) | {"store": store, "backend": "cpu"}
    controls = {"shuffled": True, "mdl": True, "selectivity": kind != "sentence"}
    return Swept(kind, frame, flags, morphstore.sweep(frame, **flags, **controls))


def test_the_kernel_learns_the_cue_and_the_controls_do_not(swept):
    means = swept.probes.mean(numeric_only=True)
    assert means["test_accuracy"] > 0.85 > 0.7 > means["shuffled_accuracy"]
    assert means["compression"] > means["shuffled_compression"]
    assert swept.kind == "sentence" or means["selectivity"] > 0.2


def test_results_list_each_example_and_share_them_out_by_a_column(swept):
    kind, store = swept.kind, swept.flags["store"]
    examples = morphstore.results(store=store, examples=True)
    assert examples["sentence"].tolist() == swept.test["sentence"].tolist()
    assert ("target" in examples, "target2" in examples) == (kind != "sentence", kind == "pair")
    assert examples["correct"].mean() == pytest.approx(swept.accuracy)
    groups = morphstore.results(store=store, by=COLUMNS[kind])
    assert len(groups) > 1
    assert np.average(groups["score"], weights=groups["examples"]) == pytest.approx(swept.accuracy)


def test_compare_finds_them_above_the_majority(swept):
    assert morphstore.compare(swept.frame, **swept.flags)["p"][0] < 0.01
    groups = morphstore.compare(swept.frame, **swept.flags, by="label")
    assert {"Dat", "Ins"} <= set(groups["group"])


def test_an_exported_probe_makes_the_ledger_s_errors(swept):
    errors = morphstore.predict(swept.frame, **swept.flags, errors=True, export="probe")
    about = json.loads(Path("probe/probe.json").read_text())
    assert (about["format"], about["ledger"]["differing_predictions"]) == (4, 0)
    new = morphstore.predict("probe", input=swept.test, model=swept.flags["model"])
    wrong = new[new["prediction"] != new["label"]]
    assert len(wrong) == round((1 - swept.probes["test_accuracy"][0]) * len(swept.test))
    assert wrong["sentence"].tolist() == errors["sentence"].tolist()


def test_the_report_has_the_score_and_says_what_was_read(swept):
    page = morphstore.report(store=swept.flags["store"])
    assert f"{100 * swept.accuracy:.1f}%" in page.read_text()
    methods = page.with_name("methods.txt").read_text()
    assert [kind for kind in KINDS if f"For a {kind}," in methods] == [swept.kind]


@pytest.mark.parametrize("kind", KINDS)
def test_ridge_learns_their_classes_and_their_numbers(kind):
    frame, flags = toy_frame(kind), {"model": Bag(), "layers": 1}
    assert morphstore.sweep(frame, **flags, head="ridge")["test_accuracy"][0] > 0.85
    lengths = frame.drop(columns="label").assign(value=frame["sentence"].str.count("go"))
    assert morphstore.sweep(lengths, **flags)["test_pearson"][0] > 0.85


@pytest.mark.parametrize("kind", ["span", "pair"])
def test_a_column_of_words_plays_around_them(kind):
    frame = toy_frame(kind)
    frame["cue"] = [[w in ("to", "by") for w in s.split()].index(True) for s in frame["sentence"]]
    flags = {"model": Bag(), "head": "ridge", "layers": 1, "shapley": "syntax:@cue"}
    morphstore.sweep(frame, **flags)
    assert morphstore.shapley(frame, **flags).set_index("player")["percent"]["cue"] > 90


def test_a_sentence_s_default_pooling_may_be_the_best_and_stands_for_it(quick):
    frame = toy_frame("sentence")
    flags = quick | {"head": "ridge", "layers": 0}  # where only the mean holds every word
    probes = morphstore.sweep(frame, **flags, pooling="last,mean").set_index("pooling")
    assert probes["test_accuracy"]["mean"] > probes["test_accuracy"]["last"]
    compared = morphstore.compare(frame, **flags, pooling="last,mean")
    assert compared.equals(morphstore.compare(frame, **flags))
    assert morphstore.sweep(frame, **flags, pooling="best")["best_pooling"].tolist() == ["mean"]


def test_transfer_stays_within_a_kind():
    frames = [toy_frame(kind, SMALL, seed) for kind in KINDS for seed in (0, 1)]
    table = morphstore.transfer(frames, model=Bag(), head="ridge")
    pairs = {(int(row.source[-1]), int(row.target[-1])) for row in table.itertuples()}
    assert pairs == {(n + a, n + b) for n in (1, 3, 5) for a in (0, 1) for b in (0, 1)}


def test_an_export_keeps_them_and_a_pooling_that_is_not_their_default(quick):
    frames, flags = [toy_frame(kind, SMALL) for kind in KINDS], quick | {"pooling": "last"}
    with pytest.raises(MorphstoreError, match="pooling='last'"):
        morphstore.compare(frames, **flags)
    probes = morphstore.sweep(frames, **flags)
    morphstore.store_export(frames, **flags, out="kinds.zip")
    morphstore.store_import("kinds.zip", store="other")
    assert morphstore.sweep("other/studies/kinds.toml", extract="never").equals(probes)


def test_a_target_has_the_pieces_of_all_its_words(quick, bert):
    from transformers import AutoTokenizer

    frames = [toy_frame(kind, SMALL) for kind in KINDS]
    morphstore.sweep(frames, **quick)
    tokenizer = AutoTokenizer.from_pretrained(bert)
    for row in morphstore.results(examples=True).to_dict("records"):
        targets = [row[name] for name in ("target", "target2") if pd.notna(row[name])]
        assert row["pieces"] == len(tokenizer.tokenize(" ".join(targets) or row["sentence"]))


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


@pytest.mark.full
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("tuned", [False, True])
def test_the_baselines_that_train_end_to_end_learn_them(kind, tuned):
    model = f"finetune:{models.save_bag_of_words(Path('bag'))}" if tuned else "chlstm"
    flags = {"seeds": 1, "lr": 0.02, "batch_size": 20, "protocol": "paper", "max_epochs": 15}
    flags |= {"encoder_lr": 0.002} if tuned else {}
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


@pytest.mark.parametrize("kind", KINDS)
def test_judge_says_why_they_make_no_minimal_pairs(kind, bert):
    with pytest.raises(MorphstoreError, match=f"frame labels {kind}s, and a minimal pair"):
        morphstore.judge(toy_frame(kind, SMALL).assign(alternative="so"), model=bert)


def test_among_others_a_task_that_does_not_suit_is_skipped_with_a_notice(notices):
    frames = [toy_frame(kind, SMALL) for kind in KINDS]
    plan = morphstore.sweep(frames, model=Bag(), shapley="sides", seeds=1, dry_run=True)
    assert plan["probes"].tolist() == [8, 32]
    assert "Skipping a task: --shapley sides: frame3 labels whole sentences" in notices.text
