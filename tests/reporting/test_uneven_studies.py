"""Where settings or tasks differ, the report compares like with like, or says that it does not."""

import shutil
from pathlib import Path

import ledgers
import pytest
import tomli_w
from support import studies

import morphstore
from morphstore import StoreError
from morphstore.api.reports import contents
from morphstore.reporting.phrases import tails

LANGUAGES = ["Czech", "Dutch", "French", "German"]


@pytest.fixture
def models():
    studies.write_tasks(languages=LANGUAGES)
    return studies.write_models()


def study(*grids, **shared):
    Path("s.toml").write_text(
        tomli_w.dumps({"tasks": "tasks", "seeds": 1, **shared, "grid": grids})
    )
    studies.fill("s.toml")
    return "s.toml"


def read(source, **flags):
    report = contents(source, flags)
    findings = " ".join(text for section in report.sections for text in section.findings)
    return report, findings, {table.name: table.frame for table in report.tables}


def test_every_analysis_has_the_settings_of_the_scores(models):
    varied = {"train_size": [60, 240], "head": ["linear", "mlp50"], "pooling": ["first", "last"]}
    shared = {"model": models[0], "language": "Czech"}
    _, findings, tables = read(
        study({"layers": ["each", "mix"], "shapley": "sides"}, **shared, **varied)
    )
    plain = morphstore.tables("tasks", **shared, pooling="last", head="mlp50", train_size=240)
    assert (
        tables["layer_curves"].query("pooling == 'last'")["score"].tolist()
        == plain["layer_curves"]["score"].tolist()
    )
    assert tables["shapley_sides_profile"].equals(plain["shapley_sides_profile"])
    assert "unlike" not in findings


def test_other_settings_are_named_in_the_findings_and_the_methods(models):
    other = {"model": models[1], "perturb": "paper", "train_size": 20, "layers": 0}
    report, findings, _ = read(study({"model": models}, other))
    assert "For large, this uses layers 0, train size 20, unlike its accuracy" in findings
    assert "(there, large had layers 0, train size 20)" in report.methods.about


def test_perturbed_layers_are_no_layer_curve(models):
    _, _, tables = read(study({}, {"layers": "each", "perturb": "targ"}, model=models[0]))
    assert "layer_curves" not in tables


def test_unequal_training_is_pointed_out(models):
    _, findings, _ = read(
        study({"model": models[0]}, {"model": [models[1], "finetune:base"], "train_size": 30})
    )
    assert findings.count("But it was trained on 30 examples, against 240.") == 3


def test_a_pilot_on_one_task_does_not_lead_the_effects(models):
    grids = {"perturb": "none,targ,l2"}, {"perturb": "r2", "language": "Czech"}
    _, findings, tables = read(study(*grids, model=models[0]))
    assert tables["effects"].set_index("perturbation")["tasks"].to_dict() == {"targ": 4, "l2": 4}
    assert "In base (4 tasks in 4 languages)" in findings
    assert "; 1 task;" in findings


def test_a_model_s_effects_stand_together_when_two_grids_gave_them(models):
    report, _, _ = read(study({"perturb": "none,targ"}, {"perturb": "none,l2"}, model=models))
    figure = next(plot for plot in report.plots if plot.name == "effect_correlations").draw()
    assert [text.get_text() for text in figure.axes[0].get_yticklabels()] == ["targ", "l2"] * 2


def test_a_task_with_settings_of_its_own_stays_in(models):
    grids = {"language": LANGUAGES[1:]}, {"language": "Czech", "pooling": "first"}
    _, _, tables = read(study(*grids, model=models[0], perturb="none,l2"))
    assert tables["effects_by_task"]["task"].nunique() == 4


def test_a_baseline_on_one_task_does_not_make_it_the_hardest(models):
    source = study({"model": [models[0], "majority"]})
    ledgers.fill("tasks", lambda *_: 0.3, model="chlstm", language="French", seeds=1)
    alone = morphstore.tables("tasks", model=models[0], seeds=1)["hardest_tasks"]
    assert read(source, model=[models[0], "majority", "chlstm"])[2]["hardest_tasks"].equals(alone)


def test_games_and_mixes_beside_the_study_are_found(models):
    study(
        {"layers": "mix,2"}, {"shapley": "sides", "train_size": 100, "layers": 2}, model=models[0]
    )
    _, findings, tables = read("tasks", model=models[0])
    assert tables.keys() >= {"layer_weights", "shapley_sides_profile"}
    assert "this uses layers 2, train size 100" in findings
    report, _, tables = read("tasks", layers=2)
    assert "layer_weights" not in tables
    assert "own --layers leaves out" in next(
        m.cause for m in report.missing if m.title == "Layer curves"
    )


def test_the_commands_of_an_incomplete_study_complete_it(models):
    for language in LANGUAGES[2:]:
        shutil.rmtree(Path("tasks/case_noun", language))
    flags = {"model": models[0], "seeds": 1, "perturb": "targ", "shapley": "sides"}
    studies.fill("tasks", **flags)
    studies.fill("tasks", model=models[1], seeds=1)
    assert read("tasks", **flags, against=models[1])[0].gap is None
    assert "Did you mean --against base?" in read("tasks", **flags, against="bas")[0].gap.cause
    studies.fill("tasks", model=models[0], seeds=2, language="Czech")
    studies.fill("tasks", model=models[0], seeds=2, perturb="targ")
    commands = read("tasks", model=models[0], seeds=2, perturb="targ")[0].gap.command.splitlines()
    assert ["--perturb targ" in command for command in commands] == [True, False]


def test_an_undecided_best_pooling_lacks_only_the_rest_of_its_trial(models):
    studies.fill("tasks", model=models[0], seeds=2, pooling="best")
    for verb in (morphstore.tables, morphstore.compare):
        with pytest.raises(StoreError, match="lacks the results of 8 probes"):
            verb("tasks", model=models[0], seeds=3, pooling="best")


def test_best_stands_for_a_model_and_its_trials_give_their_sections(models):
    asked = {"model": models[0], "pooling": "best", "layers": "best"}
    studies.fill("tasks", **asked, seeds=2, max_epochs=5)
    probes = morphstore.sweep("tasks", **asked, seeds=2, max_epochs=5)
    report, _, tables = read("tasks", **asked)
    assert report.gap is None
    means = 100 * probes.groupby("task")["test_accuracy"].mean()
    assert tables["accuracy_by_task"]["score"].tolist() == pytest.approx(means.tolist())
    assert tables.keys() >= {"layer_curves", "pooling_differences"}
    listed = morphstore.results(pooling="best", layers="best")
    assert listed[probes.columns].equals(probes)


def test_fasttext_has_no_perturbations_that_nobody_ran_and_a_partial_export_opens(models):
    for language in LANGUAGES:
        Path(f"{language}.vec").write_text(f"1 2\n{language} 0.5 1\n")
    flags = {"model": ["ft=fasttext:{language}.vec", "majority"], "seeds": 1, "store": "cluster"}
    studies.fill("tasks", **flags, language=LANGUAGES[:3])
    report, _, tables = read("tasks", **flags)
    assert "effects_by_task" not in tables
    assert "every result of ft on 1 task" in report.gap.cause
    morphstore.store_export("tasks", **flags, nfc=True, out="ft.zip")
    for vectors in Path().glob("*.vec"):
        vectors.unlink()
    morphstore.store_import("ft.zip")
    imported, _, again = read("morphstore.zarr/studies/ft.toml")
    assert (
        again["accuracy_by_task"]["score"].tolist() == tables["accuracy_by_task"]["score"].tolist()
    )
    assert "NFC" in imported.methods.about


def test_accuracy_and_entity_f1_have_means_of_their_own(models):
    Path("tasks/ner").mkdir()
    for split in ("train", "dev", "test"):
        Path("tasks/ner", f"{split}.tsv").write_text(
            "".join(f"{w}\tB-PER\n{split}\tO\n\n" for w in "cdef")
        )
    _, findings, _ = read(study({"model": models[0]}))
    assert "Mean accuracy over 4 tasks" in findings
    assert "On ner, entity F1 is" in findings


def test_short_names_stay_distinct():
    names = ["org/bert", "random:org/bert", "run/1/final", "run/2/final", "a", "b/a"]
    assert list(tails(names).values()) == ["bert", "random:bert", "1/final", "2/final", "a", "b/a"]
