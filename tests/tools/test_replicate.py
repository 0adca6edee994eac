"""The replication runs the shipped studies. Here tiny models stand for the papers' own."""

import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import replicate
from replication import claims, running, scales, scores
from replication.running import Outcome
from replication.scales import Run
from support.tasks import write_task

import morphstore
from morphstore import InputError

MBERT = "google-bert/bert-base-multilingual-cased"
GERMAN = "probes/case_noun/German"
HEADER = "task,model,pooling,layers,metric,test_mean,test_sd,runs\n"


@pytest.fixture
def authors(bert, roberta, monkeypatch):
    """Their data, and a small scale with two epochs. distil-mBERT is a model that cannot load."""
    shutil.copytree(scales.STUDIES, "studies")
    Path("empty").mkdir()
    stand_ins = {
        MBERT: bert,
        "FacebookAI/xlm-roberta-base": roberta,
        "distilbert/distilbert-base-multilingual-cased": Path("empty").absolute(),
    }
    for file in Path("studies").glob("*/*.toml"):
        for name, folder in stand_ins.items():
            file.write_text(file.read_text().replace(name, str(folder)))
    monkeypatch.setattr(running, "STUDIES", Path("studies"))
    brief = [replace(run, flags={**run.flags, "max_epochs": 2}) for run in scales.SCALES["small"]]
    monkeypatch.setitem(scales.SCALES, "small", brief)
    for seed, task in enumerate((GERMAN, "probes/number_noun/German", "hungarian/morph/case_noun")):
        write_task(Path("data", task), seed)
    Path("data/published").mkdir()
    Path("data/published/results.csv").write_text(
        f"{HEADER}hungarian/morph/case_noun,{bert},last,mix,accuracy,0.25,0.01,3\n"
        f"{GERMAN},{roberta},first,1,accuracy,0.75,0.01,3\n"
        f"probes/case_noun/Arabic,{roberta},first,1,accuracy,0.5,0.01,3\n"
    )
    return ["data", "--precision=float32", "--coalitions=26", "--train-size=20"]


def test_it_writes_our_figures_beside_theirs_and_resumes(authors, encoded):
    outcomes = replicate.replicate(replicate.parse(authors))
    assert [outcome.model for outcome in outcomes if outcome.obstacle] == ["distil-mBERT"]
    cells = pd.read_csv("replication/scores.csv")
    assert cells[["task", "model", "published", "seeds"]].to_numpy().tolist() == [
        ["hungarian/morph/case_noun", "mBERT", 25, 3],
        [GERMAN, "XLM-R", 75, 3],
    ]
    own = outcomes[0].probes.query("pooling == 'last' and layers == 'mix'")
    assert cells["ours"][0] == pytest.approx(100 * own["test_accuracy"].mean())

    page = Path("replication/replication.md").read_text()
    assert "| Effect of `targ` | mBERT | 16.1% | not measured | 0 of 247 |" in page
    assert "| 2 of 247 |" in page
    assert "| distil-mBERT | 1 | `--max-epochs 2` | Not run. --model: " in page
    assert "`--coalitions 26` `--train-size 20`" in page
    assert "`hungarian/ner.toml`" in page.partition("did not run")[2]

    encoded.clear()
    replicate.replicate(replicate.parse(authors))
    assert not encoded
    assert Path("replication/replication.md").read_text() == page


def test_masking_goes_a_task_at_a_time_and_keeps_what_it_has(authors, monkeypatch):
    write_task(Path("data/probes/case_noun/Hindi"), 5)
    (run,) = scales.SCALES["masking"]
    brief = replace(run, flags={**run.flags, "max_epochs": 2, "seeds": 3})
    monkeypatch.setitem(scales.SCALES, "masking", [brief])
    exported = []

    def export(study, out):
        exported.append(len(morphstore.store_export(study, out=out)))

    monkeypatch.setattr(replicate, "store_export", export)
    (outcome,) = replicate.replicate(replicate.parse([*authors, "--scale=masking", "--sample=2"]))
    assert exported == [1, 2]
    drawn = running.shuffled([GERMAN, "probes/case_noun/Hindi", "probes/number_noun/German"])[:2]
    assert set(pd.read_csv("replication/effects.csv")["task"]) == set(drawn)

    scores = outcome.probes.pivot_table("test_accuracy", "task", "perturbation")
    lost = 100 - 100 * scores.div(scores["none"], axis=0)
    groups = outcome.groups.set_index("Group")
    assert groups["Tasks"].to_dict() == {
        "All": 2,
        "Case: Germanic, Semitic, Slavic": 1,
    }
    assert groups.loc["All", "`targ`"].startswith(f"{lost['targ'].mean():z.1f} [")
    difference = lost.loc[GERMAN, "l2"] - lost.loc[GERMAN, "r2"]
    assert groups["`l2` less `r2`"].iloc[1].startswith(f"{difference:z.1f} [")
    assert "| All | mBERT | 2 | " in Path("replication/replication.md").read_text()
    morphstore.store_import("replication/perturbations-mBERT.zip", store="elsewhere")
    assert len(morphstore.results(store="elsewhere").query("perturbation == 'targ'")) >= 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--sample=0"], "--sample"),
        (["--coalitions=3"], "needs at least 26"),
        (["--only", "BERT"], "no such model"),
        (["--published=data/probes/case_noun/German/dev.tsv"], "with the columns task, model"),
        (["--out=data/published/results.csv"], "--out"),
    ],
)
def test_a_mistake_is_found_before_any_work(authors, encoded, words, cause):
    with pytest.raises(InputError, match=cause):
        replicate.replicate(replicate.parse([*authors, *words]))
    assert not encoded


@pytest.mark.parametrize("words", [[], ["nowhere"]])
def test_without_tasks_it_says_how_to_get_them(words, monkeypatch):
    monkeypatch.delenv("MORPHSTORE_CACHE", raising=False)
    with pytest.raises(InputError, match="morphstore fetch"):
        replicate.replicate(replicate.parse(words))


def test_every_scale_names_models_that_its_studies_have():
    for run in (run for runs in scales.SCALES.values() for run in runs):
        models = [model for grid in running.grids(run, {}) for model in grid.model]
        assert {model.partition("=")[0] for model in models} >= set(run.models)


def test_differences_of_opposite_sign_do_not_cancel():
    Path("theirs.csv").write_text(
        f"{HEADER}{GERMAN},{MBERT},last,0,accuracy,0.52,0,3\n"
        f"{GERMAN},{MBERT},last,1,accuracy,0.86,0,3\n"
    )
    probes = pd.DataFrame(
        {"layers": ["0", "0", "1", "1"], "seed": [0, 1] * 2, "test_accuracy": [0.4, 0.6, 0.9, 0.9]}
    ).assign(task=GERMAN, model="mBERT", source=MBERT, pooling="last", test_f1=0.0)
    outcome = Outcome(Run(""), "mBERT", 1, probes=probes)
    cells = scores.paired([outcome, outcome], scores.read_published(Path("theirs.csv")))
    row = scores.summary(cells).iloc[0]
    assert [row["scores"], row["distance"], row["largest"]] == pytest.approx([2, 3, 4])
    assert row["noise"] == pytest.approx(7.9788 / 2, abs=1e-3)  # E|N(0, 10)|, and 0


def test_the_claims_follow_from_known_values():
    percents = {GERMAN: [60, 30, 10], "probes/case_noun/Hindi": [0, 70, 30]}
    values = pd.DataFrame(
        {"task": task, "player": player, "percent": share, "points": share / 2}
        for task, shares in percents.items()
        for player, share in zip(("-1", "0", "1"), shares, strict=True)
    )
    probes = pd.DataFrame(
        {"task": GERMAN, "perturbation": ["none", "targ"], "test_accuracy": [0.8, 0.6]}
    )
    table = claims.claims_table(
        [
            Outcome(Run(scales.SHAPLEY), "XLM-R", 2, values=values),
            Outcome(Run(scales.PERTURBATIONS), "XLM-R", 1, probes=probes),
        ]
    )
    assert dict(table.query("Ours != 'not measured'")[["Finding", "Ours"]].to_numpy()) == {
        "Effect of `targ`": "25.0%",
        "The target's Shapley share": "50.0%",
        "Left : right context": "60.0 : 40.0",
        "Largest Shapley player, German noun case": "-1",
        "Largest Shapley player, Hindi noun case": "the target, then +1",
    }
