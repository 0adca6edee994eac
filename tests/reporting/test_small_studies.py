"""Whatever a study has or lacks, its report is sound."""

import html
import math
import re
import shlex
import shutil
from pathlib import Path

import ledgers
import pytest
from support import stores, studies
from support.tasks import write_task

import morphstore
from morphstore import StoreError
from morphstore.api.reports import contents
from morphstore.reporting.phrases import contrast


def prose(page):
    text = re.sub(r"(?s)<(script|style)\b.*?</\1>|<[^>]*>", " ", page.read_text())
    assert not re.search(r"\b(nan|NaN|None|inf)\b", text)
    return html.unescape(text)


def keywords(command):
    _, verb, place, *words = shlex.split(command)
    flags = {
        flag[2:].replace("-", "_"): value.startswith("--") or value
        for flag, value in zip(words, [*words[1:], "--"], strict=True)
        if flag.startswith("--")
    }
    return verb, place, flags


@pytest.fixture
def one():
    """A task, and the flags of one model and one seed."""
    return studies.write_tasks(languages=["German"]), {
        "model": studies.write_models()[0],
        "seeds": 1,
    }


def test_an_untested_tie_has_no_direction():
    row = {"difference": 0.0, "tasks": 1} | dict.fromkeys(["low", "high", "p_corrected"], math.nan)
    assert contrast(row, "B", "A").startswith("B less A is 0.0 points, which may be chance")


def test_one_task_and_one_seed(one):
    tasks, flags = one
    studies.fill(tasks, **flags, perturb="paper", shapley="sides")
    text = prose(morphstore.report(tasks, **flags))
    assert re.search(r"On case_noun/German, accuracy is \S+% for base", text)
    assert re.search(r"base less majority is \S+ points, which may be chance \(1 task", text)
    assert "In base, one seed gives no test" in text
    assert "result from one seed has neither" in text
    assert "scores are from one seed" in text
    assert "incomplete" not in text
    assert morphstore.tables(tasks, **flags)["accuracy_by_task"]["seed_sd"].isna().all()


def test_the_tasks_of_one_language_speak_of_it_alone(one):
    tasks, flags = one
    studies.write_tasks(kinds=["number_noun"], languages=["German"])
    studies.fill(tasks, **flags | {"seeds": 5}, perturb="paper")
    built = contents(tasks, flags | {"seeds": 5})
    findings = " ".join(finding for section in built.sections for finding in section.findings)
    assert re.search(r"base is \S+ points \[.*\] above majority \(2 tasks in 1 language", findings)
    assert "the left context matters more" in findings
    assert "says nothing of other languages" in built.methods.about


def test_missing_coalitions_leave_out_only_their_own_games(notices):
    tasks = studies.write_tasks(languages=["German", "Polish"])
    flags = {"model": studies.write_models()[0], "shapley": "sides"}
    studies.fill(tasks, **flags, language="German")
    studies.fill(tasks, model=flags["model"], perturb="none,targ", seeds=3)
    text = prose(morphstore.report(tasks, **flags))
    assert "The store lacks 7 coalitions" in text
    assert "lacks 7 coalitions" in notices.text
    assert "(sides, case_noun/German)" in text
    assert "averaged over 3 to 10 seeds" in text
    assert re.search(r"morphstore sweep tasks .*--shapley sides", text)


def test_a_game_with_no_clear_gain_has_no_percentages(one):
    tasks, flags = one
    flags |= {"seeds": 2}
    ledgers.fill(tasks, lambda grid, condition: 1.0, **flags, shapley="sides", perturb="paper")
    assert "shares of the gain are too uncertain" in prose(morphstore.report(tasks, **flags))


def test_probes_that_are_always_wrong(one):
    tasks, flags = one
    flags |= {"seeds": 2}
    ledgers.fill(tasks, lambda grid, condition: 0.0, **flags, perturb="paper")
    assert "accuracy is 0.0% [0.0, 1.8]" in prose(morphstore.report(tasks, **flags))


def test_a_game_of_more_than_three_positions_names_the_largest(one):
    tasks, flags = one
    flags |= {"seeds": 3}
    ledgers.fill(
        tasks, lambda _, c: 0.9 if c.perturbation.keeps(1) else 0.3, **flags, shapley="window:2"
    )
    text = prose(morphstore.report(tasks, **flags, shapley="window:2"))
    assert "Of the context, position +1 clearly adds most" in text


def test_a_game_s_coalitions_are_not_taken_for_perturbations(one):
    tasks, flags = one
    studies.fill(tasks, model=flags["model"], shapley="sides")
    tables = morphstore.tables(tasks, model=flags["model"])
    assert "shapley_sides_profile" in tables
    assert "effects_by_task" not in tables


def test_each_command_supplies_its_analysis(task, quick):
    flags = quick | {"max_epochs": 1, "pooling": "best"}
    needing_more = ["Typology", "Encoded and used", "Transfer"]  # tasks, or pairs
    morphstore.sweep(task, **flags)
    for missing in contents(task, dict(flags)).missing:
        if missing.title not in needing_more:
            verb, place, own = keywords(missing.command)
            getattr(morphstore, verb)(place, **own)
            if missing.title == "Fine-tuning":
                flags["model"] += f",{own['model']}"
    assert [missing.title for missing in contents(task, dict(flags)).missing] == needing_more


def test_the_majority_baseline_alone_needs_no_store(task):
    assert "accuracy is 50.0%" in prose(morphstore.report(task, model="majority"))
    assert not stores.DEFAULT.exists()


def test_a_model_without_results_is_named_and_the_rest_reported(one):
    tasks, flags = one
    studies.fill(tasks, **flags)
    text = prose(morphstore.report(tasks, seeds=1, model=["some/other", flags["model"]]))
    assert "lacks every result of some/other" in text
    assert "No task has results for both some/other and another model" in text


def test_without_results_the_error_has_the_sweep(one):
    tasks, flags = one
    with pytest.raises(StoreError, match=r"no such store yet.*\n  morphstore sweep tasks"):
        morphstore.report(tasks, **flags)
    studies.fill(tasks, **flags, perturb="targ")
    with pytest.raises(StoreError, match=r"lacks the results of 1 probe"):
        morphstore.report(tasks, **flags, perturb="none")
    with pytest.raises(StoreError, match="unperturbed"):
        morphstore.report(tasks, **flags, perturb="targ")
    assert not Path("report").exists()


def test_it_needs_neither_features_nor_the_model(quick, bert, tmp_path):
    task, model = write_task(tmp_path / "toy"), shutil.copytree(bert, "copy")
    flags = quick | {"model": f"tiny=./{model},chlstm", "max_epochs": 1}
    morphstore.sweep(task, **flags)
    for folder in (stores.DEFAULT / "features", model):
        shutil.rmtree(folder)
    methods = morphstore.report(task, **flags).with_name("methods.txt").read_text()
    tables = morphstore.tables(task, **flags)
    assert tables["tasks"]["digest"][0] in methods
    assert f"tiny (copy, revision {tables['models']['revision'][0]}, run in float32)" in methods
    assert "for at most one epoch, and scores are averaged over 2 seeds" in methods
    assert "For chlstm, a classifier with one hidden layer of 50 ReLU units" in methods
