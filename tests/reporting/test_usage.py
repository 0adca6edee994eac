import shlex
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from support.judging import save_bigrams, write_agreement, write_paired_task

import morphstore
from morphstore.api.reports import contents
from morphstore.reporting.phrases import number

_OWN = {"Encoded and used", "Erasure", "Probes beside erasure", "The preference's game"}
_OWN |= {"The probe's game beside the preference's", "Judgements"}


def usage_of(report):
    (section,) = (section for section in report.sections if section.name == "usage")
    return section, {table.name: table.frame for table in section.tables}


def test_judgements_alone_make_a_report_that_claims_only_clear_falls():
    model = save_bigrams(Path("bigrams"), write_agreement("cue.tsv", "<b>agree.tsv"))
    flags = {"model": model, "erase": "cue.tsv", "layers": 0}
    judged = morphstore.judge("<b>agree.tsv", **flags, strength=[2, 0.01])
    report = contents(None, {})
    section, tables = usage_of(report)
    assert report.gap is None
    _, reversed_, faint = section.findings
    assert "reversing cue lowers accuracy on <b>agree" in reversed_
    assert "does not clearly lower accuracy" in faint
    for name, kind in (("change", "erase"), ("control", "control")):
        changes = judged["change"][judged["intervention"] == kind]
        assert_allclose(tables["erasure"][name], 100 * changes)
    assert "LEACE" in report.methods.about
    page = morphstore.report().read_text()
    assert "Task browser" not in page
    assert "<b>" not in page
    assert len(usage_of(contents(None, {"strength": 2}))[1]["erasure"]) == 1


def test_of_many_erasures_the_clear_falls_are_the_findings():
    model = save_bigrams(Path("bigrams"), write_agreement("cue.tsv", "agree.tsv"))
    strengths = [0.01, 0.02, 0.03, 2]
    morphstore.judge("agree.tsv", model=model, erase="cue.tsv", layers=0, strength=strengths)
    assert "reversing cue lowers accuracy" in usage_of(contents(None, {}))[0].findings[1]


def test_its_commands_complete_both_figures(run, quick):
    task = write_paired_task(Path("tasks/case_noun/Toy"))
    morphstore.sweep(task, **quick | {"model": [quick["model"], "majority"]})
    for _ in range(3):
        for missing in (own for own in contents(None, {}).missing if own.title in _OWN):
            verb, *words = shlex.split(missing.command)[1:]
            fast = ["--seeds=2", "--max-epochs=3"] if verb == "sweep" else []
            assert run(verb, *words, *fast).status == 0
    report = contents(task, {"model": [quick["model"], "majority"]})
    assert not _OWN & {missing.title for missing in report.missing}
    section, tables = usage_of(report)
    assert list(report.context.references["task"].unique()) == ["case_noun/Toy"]

    layers = morphstore.results(task, layers="each", head="mlp50").groupby("layers")
    assert_allclose(tables["erasure_probes"]["score"], 100 * layers["test_accuracy"].mean())
    (above, below), (probe, preference) = (plot.draw().axes for plot in section.plots)
    assert_allclose(above.lines[0].get_ydata(), tables["erasure_probes"]["score"])
    assert_allclose(below.lines[0].get_ydata(), tables["erasure"]["change"])

    values = tables["preference"].groupby("of")
    judged = morphstore.judge(task, model=quick["model"], shapley="sides")
    assert_allclose([bar.get_height() for bar in preference.patches], judged["points"])
    assert_allclose(
        [bar.get_height() for bar in probe.patches], values.get_group("probe")["points"]
    )
    # The probe's game is of the examples that have an alternative, and of no others.
    examples = morphstore.results(task, examples=True, layers="mix", perturb="none", head="mlp50")
    same = examples["correct"][examples["alternative"].fillna("") != ""]
    first = values.get_group("probe").iloc[0]
    assert first["examples"] == len(same) < len(examples)
    assert first["accuracy_all"] == pytest.approx(100 * same.mean())


def test_the_mean_over_sets_counts_a_task_s_pairs_once(bert):
    for seed in range(4):
        write_paired_task(Path(f"tasks/case_noun/Toy{seed}"), seed)
    morphstore.judge("tasks/case_noun/Toy0", model=bert)
    every = morphstore.judge("tasks", model=bert, all_splits=True)
    section, tables = usage_of(contents(None, {}))
    assert len(tables["judgements"]) == 5
    assert section.findings[0].startswith("On 4 sets of pairs")
    assert f"is {number(100 * every['accuracy'].mean())}% [" in section.findings[0]


@pytest.mark.full
def test_a_study_that_lacks_its_erasures_says_so(bert):
    task = write_paired_task(Path("tasks/case_noun/Toy"))
    morphstore.judge(task, model=bert)
    Path("s.toml").write_text(f'tasks="tasks"\nmodel="{bert}"\nscoring="auto"\nerase="own"\n')
    (missing,) = contents("s.toml", {}).missing
    assert missing.command.startswith("morphstore judge tasks")
    assert "--erase own" in missing.command
