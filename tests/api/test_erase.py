import pickle
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from support import models
from support.judging import Plain, save_bigrams, write_agreement, write_paired_task, write_pairs
from support.tasks import toy_task

import morphstore
from morphstore import InputError, MorphstoreError

PAIRS = [("We go to Rome", "We go to Roma"), ("So far we go", "Far so we go"), ("by far", "by so")]


@pytest.fixture
def pairs():
    return write_pairs(Path("mine.tsv"), PAIRS)


def judge(pairs, model, **flags):
    return morphstore.judge(pairs, model=model, precision="float32", **flags)


@pytest.mark.parametrize("kind", ["bert", pytest.param("gpt2", marks=pytest.mark.full)])
def test_it_scores_as_transformers_does_with_the_eraser_in_a_hook(kind, pairs, task, bert):
    causal = kind == "gpt2"
    model = models.save_gpt2(Path("gpt2")) if causal else bert
    table = judge(pairs, model, erase=task, layers=1, strength=[1, 2])
    assert list(table["intervention"]) == ["none", "erase", "control", "erase", "control"]
    assert list(table["erased"][1:]) == ["case_noun/Toy"] * 4

    eraser = morphstore.eraser(task, model=model, layers=1, precision="float32")
    plain, inner = Plain(model, causal), slice(1, None if causal else -1)
    blocks = plain.network.transformer.h if causal else plain.network.bert.encoder.layer
    for row in table[1:].itertuples():
        own = eraser if row.intervention == "erase" else eraser.control

        def edit(_, given, own=own, strength=row.strength):
            given[0][:, inner] = own(given[0][:, inner], strength)

        with blocks[1].register_forward_pre_hook(edit):
            good, bad = np.array([[plain.score(t, row.scoring) for t in p] for p in PAIRS]).T
        assert row.log_probability == pytest.approx(good.mean(), abs=1e-4)
        assert row.accuracy == pytest.approx(np.mean(good > bad))
        assert row.change == pytest.approx(row.accuracy - table["accuracy"][0])
    assert table["log_probability"].round(4).nunique() == 5


def test_the_eraser_is_concept_erasures_on_the_stored_train_rows(task, bert):
    from concept_erasure import LeaceEraser

    flags = {"model": bert, "layers": 2, "pooling": "first"}
    eraser = pickle.loads(pickle.dumps(morphstore.eraser(task, **flags)))
    rows = morphstore.activations(task, **flags, extract="never")
    train = rows[rows["split"] == "train", 0]
    values, labels = train.to_numpy().astype(float), train["label"].to_numpy() == "Dat"
    oracle = LeaceEraser.fit(torch.tensor(values), torch.tensor(labels).double())
    assert_allclose(eraser(values), oracle(torch.tensor(values)), atol=1e-6)
    assert_allclose(LogisticRegression().fit(eraser(values), labels).coef_, 0, atol=1e-6)
    assert repr(eraser) == f"<eraser of case_noun/Toy in layer 2 of {bert}, rank 1>"


@pytest.mark.parametrize(("classes", "strength", "most"), [(2, 2, 0.2), (3, 1, 0.65)])
def test_a_planted_feature_is_used_and_its_control_is_not(classes, strength, most):
    model = save_bigrams(Path("bigrams"), write_agreement("cue.tsv", "agreement.tsv", classes))
    table = judge("agreement.tsv", model, erase="cue.tsv", layers=0, strength=strength)
    intact, edited, control = table.itertuples()
    assert intact.accuracy == 1
    assert edited.accuracy < most < 0.8 < control.accuracy
    assert edited.change_low <= edited.change <= edited.change_high < control.change_low


@pytest.mark.full
def test_a_second_run_needs_neither_rows_nor_torch(pairs, task, bert):
    assert list(judge(pairs, bert, erase=task, dry_run=True)["to_judge"]) == [7]
    assert not Path("morphstore.zarr").exists()
    flags = {"model": bert, "precision": "float32", "scoring": "auto", "erase": task, "layers": 1}
    with pytest.raises(MorphstoreError, match=r"lacks 120 rows(.|\n)*morphstore extract.*--erase"):
        morphstore.sweep(pairs, **flags, extract="never")
    morphstore.extract(pairs, **flags)
    morphstore.sweep(pairs, **flags, extract="never")
    assert list(judge(pairs, bert, erase=task, dry_run=True)["to_judge"]) == [4]
    morphstore.store_prune(max_size="0B")
    code = (
        f"import morphstore, sys; morphstore.judge('mine.tsv', model='{bert}', erase='{task}',"
        "layers=1); assert not {'torch', 'transformers'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    assert morphstore.store_ls().set_index("kind")["bytes"]["features"] == 0


def test_results_names_and_filters_the_erasures(pairs, three, quick):
    model, first, second = quick["model"], three / "case_noun/Aa", three / "case_noun/Bb"
    morphstore.sweep(first, **quick, layers=1)
    table = judge(pairs, model, erase=[first, second], layers="0,1")
    judged = morphstore.results(scoring="auto")
    assert_allclose(judged["test_accuracy"], table["accuracy"])
    assert list(judged["intervention"]) == list(table["intervention"])
    assert list(judged["erased"][1:]) == list(table["erased"][1:])

    def listed(**flags):
        own = morphstore.results(**flags).reindex(columns=["intervention", "erased", "layers"])
        return {" ".join(row.dropna()) for _, row in own.iterrows()}

    both = {f"{kind} case_noun/Bb 1" for kind in ("erase", "control")}
    assert listed(erase=second, layers=1) == {"none", *both}
    assert listed(layers=1) == {"1", "none", *both, *(own.replace("Bb", "Aa") for own in both)}
    with pytest.raises(MorphstoreError, match="has no such results"):
        morphstore.results(strength=2)
    examples = morphstore.results(examples=True, erase=second, layers=0)
    means = examples.groupby("intervention", sort=False)["log_probability"].mean()
    assert_allclose(means, table["log_probability"][[0, 5, 6]])
    assert morphstore.compare(pairs, model=model)["score"][0] == 100 * table["accuracy"][0]


@pytest.mark.full
def test_a_study_file_erases_each_tasks_own_feature_and_exports_whole(bert):
    for seed, name in enumerate(("Aa", "Bb")):
        write_paired_task(Path("study/tasks/case_noun") / name, seed)
    Path("study/s.toml").write_text(
        f'tasks = "tasks"\nmodel = "b={bert}"\nscoring = "auto"\nlayers = ["mix", 1]\n'
        'erase = ["own", "tasks/case_noun/Aa"]\n'
    )
    table = morphstore.judge("study/s.toml")
    erased = table.query("intervention == 'erase'")
    assert list(erased["task"].str[10:12] + erased["erased"].str[10:]) == ["AaAa", "BbBb", "BbAa"]

    morphstore.store_export("study/s.toml", out="s.zip")
    morphstore.store_import("s.zip", store="copy")
    again = morphstore.judge("copy/studies/s.toml")
    assert_allclose(sorted(again["log_probability"]), sorted(table["log_probability"]))
    assert set(morphstore.results(store="copy")["erased"].dropna()) == set(erased["erased"])


def test_a_game_is_played_under_each_intervention(pairs, task, bert):
    flags = {"erase": task, "layers": 1}
    values = judge(pairs, bert, **flags, shapley="sides").query("player == 'left'")
    assert list(values["intervention"]) == ["none", "erase", "control"]
    assert list(values["layers"][1:]) == ["1", "1"]
    assert_allclose(values["accuracy_all"], judge(pairs, bert, **flags)["accuracy"])


@pytest.mark.full
def test_workers_give_the_same_results(pairs, task, bert):
    here = judge(pairs, bert, erase=task)
    pd.testing.assert_frame_equal(judge(pairs, bert, erase=task, workers=2, store="w"), here)


def test_an_eraser_is_for_its_own_model(pairs, task, bert):
    eraser = morphstore.eraser(task, model=bert, layers=1, precision="float32")
    named = judge(pairs, bert, erase=task, layers=1)
    pd.testing.assert_frame_equal(judge(pairs, bert, erase=eraser, store="other"), named)
    twin = models.save_bert(Path("twin"), seed=1)
    with pytest.raises(InputError, match=f"fitted to {bert}, and means nothing in twin"):
        judge(pairs, twin, erase=eraser)
    with pytest.raises(InputError, match="with another storage"):
        judge(pairs, bert, erase=eraser, storage="int8")
    with pytest.raises(InputError, match="layers= does not apply to an eraser"):
        judge(pairs, bert, erase=eraser, layers=2)


def test_bad_input_says_what_is_wrong(pairs, task, three, bert):
    draw = random.Random(0)
    sentences = [(" ".join(draw.choices("abcdefgh", k=6)), "xy"[n % 2]) for n in range(80)]
    whole = pd.DataFrame(sentences, columns=["sentence", "label"])
    cases = [
        ({"erase": "nowhere"}, "--erase: .*nowhere"),
        ({"erase": pairs}, "--erase: mine holds minimal pairs"),
        ({"erase": "own"}, "mine comes from no task"),
        ({"erase": whole}, "labels sentences"),
        ({"erase": task, "layers": 9}, "there is no layer 9"),
        ({"erase": task, "layers": "mix"}, "an eraser edits one layer"),
        ({"erase": task, "pooling": "best"}, "no dev score"),
        ({"erase": task, "strength": 0}, "--strength: .*greater than 0"),
        ({"erase": task, "strength": "nan"}, "--strength"),
        ({"layers": 1}, "Name its task in --erase"),
    ]
    for flags, message in cases:
        with pytest.raises(InputError, match=message):
            judge(pairs, bert, **flags)
    for verb in (morphstore.sweep, morphstore.compare):
        with pytest.raises(InputError, match=r"--erase.*`morphstore judge`"):
            verb(task, model=bert, erase=task)
    for source, flags, message in [
        (three, {"layers": 1}, "one task and one model"),
        (task, {}, "one layer and one pooling"),
        (task, {"layers": 1, "model": "chlstm"}, "has no activations"),
        (task, {"layers": 1, "head": "linear"}, "head= does not apply"),
    ]:
        with pytest.raises(InputError, match=message):
            morphstore.eraser(source, **{"model": bert} | flags)
    assert not Path("morphstore.zarr").exists()


def test_the_command_shows_changes_in_points(run, pairs, task, bert):
    row = judge(pairs, bert, erase=task, layers=1).iloc[1]
    shown = run("judge", pairs, "--model", bert, "--erase", task, "--layers", "1").out
    assert "erased case_noun/Toy, strength 1" in shown
    assert f"{100 * row.change:+.1f}  [{100 * row.change_low:.1f}, " in shown
    assert "control" in run("results").out


def test_an_eraser_is_not_judged_on_its_own_examples(run, bert):
    task = write_paired_task(Path("case_noun/Aa"))
    with pytest.raises(InputError, match=r"has \d+ of the 80 pairs.*Leave out --all-splits"):
        judge(task, bert, erase="own", all_splits=True)
    texts = [" ".join(example.words) for example in toy_task(0).train[:2]]
    copied = [(text, f"{text} so") for text in texts]
    with pytest.raises(InputError, match=r"has 2 of the 3 pairs of seen.*other sentences"):
        judge(write_pairs(Path("seen.tsv"), copied + PAIRS[:1]), bert, erase=task)
    write_pairs(Path("few.tsv"), copied + PAIRS)
    flags = "--model", bert, "--erase", task, "--dry-run"
    assert "has 2 of the 5 pairs" in run("judge", "few.tsv", *flags).err
    assert "train split" not in run("judge", task, *flags).err


def test_out_spares_the_table_that_is_erased(pairs, bert):
    table = Path("nouns.csv")
    rows = "".join(f"we see {noun}{n},{noun}{n},{noun}\n" for noun in "ab" for n in range(20))
    table.write_text(text := f"sentence,target,label\n{rows}")
    with pytest.raises(InputError, match=r"--out: nouns\.csv holds a task, and would be lost"):
        judge(pairs, bert, erase=table, layers=1, out=table)
    assert table.read_text() == text
