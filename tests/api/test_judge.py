import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import transformers
from numpy.testing import assert_allclose
from support import models
from support.judging import Plain, save_bigrams, write_paired_task, write_pairs
from support.tasks import toy_task

import morphstore
from morphstore import InputError, MorphstoreError, StoreError
from morphstore.behaviour.scorer import Scorer

PAIRS = [
    ("We go to Rome.", "We go to Roma.", "noun"),
    ("We go now", "We goes now", "verb"),
    ("So far we go", "Far so we go", "order"),
    ("we go", "we to go", "verb"),
    ("by far", "by so", "order"),
]


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    return models.save_gpt2(tmp_path_factory.mktemp("models") / "gpt2")


@pytest.fixture
def pairs():
    return write_pairs(Path("mine.tsv"), PAIRS, ("good", "bad", "kind"))


@pytest.fixture
def paired():
    return write_paired_task(Path("tasks/case_noun/Toy"))


@pytest.fixture
def loads(monkeypatch):
    """Each model that is loaded to judge."""
    loaded, load = [], Scorer.__init__
    monkeypatch.setattr(Scorer, "__init__", lambda s, m, *a: loaded.append(m) or load(s, m, *a))
    return loaded


def judge(pairs, model, **flags):
    return morphstore.judge(pairs, model=model, precision="float32", **flags)


def plain_scores(folder, scoring):
    plain = Plain(folder, scoring == "causal")
    return np.array([[plain.score(text, scoring) for text in pair[:2]] for pair in PAIRS])


def test_each_model_is_judged_by_the_scorings_that_suit_it(pairs, bert, gpt2):
    table = judge(pairs, [f"b={bert}", f"g={gpt2}"], scoring="auto,original")
    assert list(table.columns) == [
        *("task", "model", "scoring", "intervention", "layers", "pairs"),
        *("accuracy", "low", "high", "log_probability"),
    ]
    assert list(table["model"] + " " + table["scoring"]) == ["b word-l2r", "b original", "g causal"]
    for row, folder in zip(table.itertuples(), (bert, bert, gpt2), strict=True):
        good, bad = plain_scores(folder, row.scoring).T
        assert row.accuracy == pytest.approx(np.mean(good > bad))
        assert row.log_probability == pytest.approx(good.mean(), abs=1e-3)
        assert 0 <= row.low <= row.accuracy <= row.high <= 1


def test_without_bos_the_first_token_is_read_and_not_scored(pairs, gpt2):
    plain = Plain(gpt2, causal=True)
    expected = np.mean([plain.score(good, "causal", bos=False) for good, *_ in PAIRS])
    assert judge(pairs, gpt2, bos=False)["log_probability"][0] == pytest.approx(expected, abs=1e-3)


def test_results_reads_judgements_back_with_no_study(pairs, bert):
    (row,) = judge(pairs, f"b={bert}").itertuples()
    pairs.unlink()
    (listed,) = morphstore.results().itertuples()
    assert (listed.task, listed.model, listed.scoring) == ("mine", "b", "word-l2r")
    assert (listed.test_accuracy, listed.test_accuracy_low) == (row.accuracy, row.low)

    examples, expected = morphstore.results(examples=True), plain_scores(bert, "word-l2r")
    assert list(examples["sentence"]) == [good for good, *_ in PAIRS]
    assert list(examples["target"]) == ["Rome.", "go", "So far", "go", "far"]
    assert list(examples["alternative"]) == ["Roma.", "goes", "Far so", "to go", "so"]
    assert_allclose(examples[["log_probability", "log_probability_bad"]], expected, atol=1e-3)
    by_kind = morphstore.results(by="kind").set_index("kind")["score"]
    assert_allclose(by_kind, examples.groupby("kind")["correct"].mean()[by_kind.index])
    assert_allclose(judge("stored:", f"b={bert}", by="kind")["score"], by_kind)


def test_a_model_loads_once_for_all_tasks_and_never_for_known_pairs(pairs, bert, loads):
    other = write_pairs(Path("other.tsv"), [pair[:2] for pair in PAIRS[1:]])
    plan = judge([pairs, other], bert, dry_run=True)
    assert list(plan["to_judge"]) == [1, 1]
    assert not Path("morphstore.zarr").exists()
    first = judge([pairs, other], bert)
    assert len(loads) == 1
    frame = pd.DataFrame([pair[:2] for pair in PAIRS], columns=["sen", "wrong_sen"])
    assert judge(frame, bert)["log_probability"][0] == first["log_probability"][0]
    assert len(loads) == 1


def test_a_second_run_imports_neither_torch_nor_transformers(pairs, bert):
    judge(pairs, bert, shapley="sides")
    code = (
        f"import morphstore, sys; morphstore.judge('mine.tsv', model='{bert}', shapley='sides');"
        "morphstore.results(by='pieces'); assert not {'torch', 'transformers'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_interrupted_run_keeps_what_it_has_judged(pairs, bert, monkeypatch):
    scores, calls = Scorer.scores, []

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return scores(*arguments)

    monkeypatch.setattr(Scorer, "scores", interrupted)
    with pytest.raises(KeyboardInterrupt):
        judge(pairs, bert, shapley="sides")
    plan = judge(pairs, bert, shapley="sides", dry_run=True)
    assert list(plan[["conditions", "to_judge"]].iloc[0]) == [4, 2]


@pytest.mark.full
def test_workers_give_the_same_results(pairs, paired, bert):
    here = judge([pairs, paired], bert, shapley="sides")
    pd.testing.assert_frame_equal(
        judge([pairs, paired], bert, shapley="sides", workers=2, store="w"), here
    )
    assert set(morphstore.results(store="w")["task"]) == {"mine", "case_noun/Toy/pairs"}


def test_compare_takes_models_scorings_and_chance(pairs, bert, gpt2):
    both = [f"b={bert}", f"g={gpt2}"]
    scores = 100 * judge(pairs, both, scoring="auto,original")["accuracy"]
    cases = [
        ({"model": both}, scores[2] - scores[0]),
        ({"model": both[0]}, scores[0] - 50),
        ({"model": both[0], "against": "scoring=original"}, scores[0] - scores[1]),
    ]
    for flags, expected in cases:
        assert morphstore.compare(pairs, **flags)["difference"][0] == pytest.approx(expected)
    with pytest.raises(StoreError, match=r"morphstore judge mine\.tsv .*--scoring target"):
        morphstore.compare(pairs, model=both, scoring="target")


def test_a_task_is_judged_on_its_test_alternatives_with_equal_classes(paired, bert):
    (row,) = judge(paired, bert).itertuples()
    examples = [e for n, e in enumerate(toy_task().test, 80) if n % 3]
    assert (row.task, row.scoring, row.pairs) == ("case_noun/Toy/pairs", "target", len(examples))

    plain = Plain(bert, causal=False)

    def score(example, form, context):
        words = [word if context else "[MASK]" for word in example.words]
        start = len(" ".join([*words[: example.anchor], ""]))
        words[example.anchor] = form
        return plain.score(" ".join(words), "target", range(start, start + len(form)))

    for context, given in ((True, row.accuracy), (False, row.no_context)):
        right = pd.Series(
            score(e, e.form, context) > score(e, e.form[:-1], context) for e in examples
        )
        assert given == pytest.approx(right.groupby([e.label for e in examples]).mean().mean())
    assert judge(paired, bert, all_splits=True)["pairs"][0] == 80


def test_probes_and_judgements_of_one_task_lie_side_by_side(paired, quick):
    morphstore.sweep(paired, **quick)
    judge(paired, quick["model"], shapley="sides")
    for study in (paired, None):
        assert set(morphstore.results(study)["task"]) == {"case_noun/Toy", "case_noun/Toy/pairs"}
        assert set(morphstore.results(study, scoring="target")["task"]) == {"case_noun/Toy/pairs"}
    assert set(morphstore.sweep("stored:", **quick)["task"]) == {"case_noun/Toy"}
    values = morphstore.shapley(paired, model=quick["model"], scoring="auto", shapley="sides")
    assert list(values["player"]) == ["left", "right"]

    morphstore.store_export(out="all.zip")
    morphstore.store_import("all.zip", store="copy")
    pd.testing.assert_frame_equal(morphstore.results(store="copy"), morphstore.results())


def test_a_setting_of_probes_lists_no_judgements(paired, quick, run):
    morphstore.sweep(paired, **quick, layers=1)
    judge(paired, quick["model"])
    for model in (None, quick["model"]):
        assert morphstore.results(paired, model=model)["task"].nunique() == 2
        for flags in ({"head": "mlp50"}, {"layers": 1}):
            listed = morphstore.results(paired, model=model, **flags)
            assert set(listed["task"]) == {"case_noun/Toy"}
    named = morphstore.results(paired, model=quick["model"], head="mlp50", scoring="auto")
    assert set(named["task"]) == {"case_noun/Toy/pairs"}
    assert "no such results" not in run("results", paired, "--head=mlp50").err


def cued(side):
    """The word on one side of the target says whether it is a or b. a is three times as common."""
    chance, rows = random.Random(0), []
    for number in range(64):
        form, other, cue = ("a", "b", "x") if number % 4 else ("b", "a", "y")
        left, right = (chance.choices("cdefgh", k=3) for _ in range(2))
        words = [*left, cue, form, *right] if side == "left" else [*left, form, cue, *right]
        rows.append((" ".join(words), form, form, other, ("train", "dev", "test")[number % 3]))
    return pd.DataFrame(rows, columns=["sentence", "target", "label", "alternative", "split"])


@pytest.mark.parametrize(
    ("side", "bigrams", "scoring", "points"),
    [
        ("right", ["ax", "by"], "causal", [0, 50]),
        ("right", ["ax", "by"], "target", [0, 0]),
        ("left", ["xa", "yb"], "target", [50, 0]),
    ],
)
def test_a_planted_cue_drives_a_causal_models_preference(side, bigrams, scoring, points):
    model = save_bigrams(Path("bigrams"), bigrams)
    values = judge(cued(side), model, shapley="sides", scoring=scoring, all_splits=True)
    assert list(values["player"]) == ["left", "right"]
    assert_allclose(values["points"], points, atol=1e-9)
    assert_allclose(values[["accuracy_none", "majority"]], 0.5)
    assert list(values["points_low"] > 0) == [own > 0 for own in points]


@pytest.mark.parametrize("coalitions", [None, 18])
def test_the_nearest_word_holds_the_cue(coalitions):
    model = save_bigrams(Path("bigrams"), ["xa", "yb"])
    flags = {"scoring": "target", "all_splits": True, "coalitions": coalitions}
    values = judge(cued("left"), model, shapley="window:2", **flags).set_index("player")
    assert list(values.index) == ["-2", "-1", "1", "2"]
    assert_allclose(values["points"], [0, 50, 0, 0], atol=1e-6)


def test_a_pair_is_unspelt_if_either_form_is(bert):
    rows = [("we go", "we ☃"), ("we ☃", "we so"), ("we ☃", "we ☂"), ("we go", "we so")]
    assert judge(pd.DataFrame(rows, columns=["good", "bad"]), bert)["unspelt"].item() == 3


@pytest.mark.parametrize("game", ["syntax:@cue", "sides"])
def test_unlabelled_pairs_play_games(game):
    frame = cued("left").drop(columns=["label", "split"]).assign(cue=3)
    frame = pd.concat([own.head(16) for _, own in frame.groupby("target")])
    model = save_bigrams(Path("bigrams"), ["xa", "yb"])
    assert_allclose(judge(frame, model, shapley=game, scoring="target")["points"], [50, 0])


def test_bad_input_says_what_is_wrong(pairs, paired, task, bert, gpt2):
    headless = models.save_bert(Path("headless"))
    transformers.BertModel.from_pretrained(headless).save_pretrained(headless)
    long = write_pairs(Path("long.tsv"), [("we go", "we so"), ("go " * 46 + "to", "go " * 47)])
    cases = [
        (pairs, headless, {}, "has no language-model head"),
        (pairs, "chlstm", {}, "chlstm has no trained language-model head"),
        (pairs, f"random:{bert}", {}, "has no trained language-model head"),
        (long, bert, {}, r"long, pair 2 \(go go .*49 tokens, and .* reads at most 48"),
        (pairs, gpt2, {"scoring": "word-l2r"}, "is a causal model. Use --scoring causal"),
        (pairs, bert, {"scoring": "causal"}, "is a masked model. Use --scoring original"),
        (pairs, bert, {"perturb": "targ"}, "masks the target"),
        (pairs, bert, {"head": "linear"}, "--head is a setting of probes"),
        (task, bert, {}, "has no minimal pairs"),
        (pd.DataFrame({"a": ["we go"], "b": ["we so"]}), bert, {}, "name two columns good and bad"),
    ]
    for source, model, flags, message in cases:
        with pytest.raises(MorphstoreError, match=message):
            judge(source, model, **flags)
    for verb in (morphstore.sweep, morphstore.audit, morphstore.transfer, morphstore.activations):
        with pytest.raises(InputError, match="Score them with `morphstore judge`"):
            verb(pairs)
    with pytest.raises(InputError, match="a judgement has no probe"):
        morphstore.predict(paired, model=bert, scoring="auto")


@pytest.mark.parametrize("flags", [[], ["--by=kind"]])
def test_a_shard_may_have_no_pairs(flags, run, pairs, bert):
    assert run("judge", pairs, "--model", bert, "--shard=2/2", *flags).status == 0


def test_the_command_shows_percentages(run, pairs, paired, bert):
    row = judge(paired, bert).iloc[0]
    shown = run("judge", paired, "--model", bert).out
    assert f"{100 * row.accuracy:.1f}  [{100 * row.low:.1f}, {100 * row.high:.1f}]" in shown
    assert "a preference for the attested form" in shown
    game = run("judge", paired, "--model", bert, "--shapley=sides").out
    assert "right" in game
    assert "seed error" not in game
    assert "order" in run("judge", pairs, "--model", bert, "--by=kind").out
    assert f" {row.log_probability:.2f}" in run("results").out
    assert "Roma." in run("results", pairs, "--examples").out


def test_an_export_of_judgements_keeps_their_precision(pairs, bert):
    swept = morphstore.judge(pairs, model=bert, precision="int8")
    morphstore.store_export(pairs, model=bert, precision="int8", scoring="auto", out="s.zip")
    morphstore.store_import("s.zip", store="copy")
    assert morphstore.judge("copy/studies/s.toml", dry_run=True)["to_judge"].tolist() == [0]
    assert len(morphstore.results("copy/studies/s.toml")) == 1
    read = morphstore.judge("copy/studies/s.toml")
    assert read["log_probability"].tolist() == swept["log_probability"].tolist()


def test_a_table_of_pairs_is_exported_with_the_flags_that_judged_it(pairs, task, quick):
    flags = {"model": quick["model"], "precision": "float32"}
    morphstore.judge(pairs, **flags)
    assert morphstore.store_export(pairs, **flags, out="s.zip")["results"].tolist() == [1]
    morphstore.sweep(task, **quick | flags | {"seeds": 2})
    both = morphstore.store_export([task, pairs], **flags, out="s.zip")
    assert dict(zip(both["task"], both["results"], strict=True)) == {"case_noun/Toy": 2, "mine": 1}
    morphstore.store_import("s.zip", store="copy")
    assert set(morphstore.results("copy/studies/s.toml")["task"]) == {"case_noun/Toy", "mine"}


@pytest.mark.parametrize("study", ["stored:", ["tasks", "mine.tsv", "theirs.tsv"]])
def test_an_export_has_every_judgement_of_its_tasks_and_models(study, paired, pairs, quick, gpt2):
    theirs = write_pairs(Path("theirs.tsv"), PAIRS[:3], ("good", "bad", "kind"))
    flags = {"model": quick["model"], "precision": "float32"}
    morphstore.sweep(paired, **quick)
    judge([paired, pairs], quick["model"])
    wanted = morphstore.results()
    judge([paired, pairs, theirs], gpt2)
    masked = morphstore.store_export(study, **flags, perturb="none,targ", out="masked.zip")
    assert dict(zip(masked["task"], masked["results"], strict=True)) == dict(
        wanted["task"].value_counts()
    )
    morphstore.store_export(study, **flags, out="s.zip")
    morphstore.store_import("s.zip", store="copy")
    assert set(wanted["task"]) == {"case_noun/Toy", "case_noun/Toy/pairs", "mine"}
    pd.testing.assert_frame_equal(morphstore.results(store="copy"), wanted)
    assert len(morphstore.results("copy/studies/s.toml")) == len(wanted)
    planned = morphstore.sweep("copy/studies/s.toml", dry_run=True)
    assert planned["task"].tolist() == ["case_noun/Toy"]
