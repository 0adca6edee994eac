from pathlib import Path

import pandas as pd
import pytest
from support import studies
from support.pictures import rendering

import morphstore
from morphstore import InputError


@pytest.fixture
def study():
    tasks, flags = studies.write_tasks(languages=["German"]), {"model": studies.write_models()[0]}
    studies.fill(tasks, **flags, perturb="none,targ")
    return tasks, flags


def files(folder="report"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_each_figure_and_table_has_both_of_its_files(full_report, analysed, tables):
    folder = full_report.parent
    assert {p.name for p in folder.glob("tables/*")} == {
        f"{n}.{s}" for n in tables for s in ("csv", "tex")
    }
    pd.testing.assert_frame_equal(
        pd.read_csv(folder / "tables/effects_by_task.csv"),
        tables["effects_by_task"],
        check_dtype=False,
    )
    assert {p.name for p in folder.glob("figures/*")} == {
        f"{plot.name}.{s}" for plot in analysed.plots for s in ("pdf", "png")
    }


@pytest.mark.renders
def test_a_rerun_gives_the_same_bytes_and_removes_only_its_own_stale_files(study):
    tasks, flags = study
    morphstore.report(tasks, **flags)
    Path("report/figures/mine.png").write_text("mine")
    before = files()
    morphstore.report(tasks, **flags)
    assert files() == before
    assert b"/FontFile2" in before[Path("report/figures/effects.pdf")]  # TrueType
    assert before[Path("report/figures/effects.png")].startswith(b"\x89PNG")
    with rendering():
        morphstore.report(tasks, model="majority")
    assert Path("report/figures/effects.png") in before.keys() - files().keys()
    assert Path("report/figures/mine.png").read_text() == "mine"


@pytest.mark.parametrize(
    ("mine", "out", "cause"),
    [
        ("site/figures", "site", "cannot write"),
        ("notes", "notes", "names a file"),
        ("notes", "notes/report", "cannot write"),
        ("notes", "report.html", "Give a folder"),
    ],
)
def test_nothing_of_the_user_s_is_overwritten(task, mine, out, cause):
    Path(mine).parent.mkdir(exist_ok=True)
    Path(mine).write_text("mine")
    before = files(".")
    with pytest.raises(InputError, match=f"--out: .*{cause}"):
        morphstore.report(task, model="majority", out=out)
    assert files(".") == before


def test_a_study_file_s_out_is_left_to_the_sweep(task):
    Path("study.toml").write_text(
        f'tasks = "{task}"\nmodel = "majority,chlstm"\nout = "r.csv"\nseeds = 1\nmax_epochs = 1'
    )
    morphstore.sweep("study.toml")
    before = Path("r.csv").read_bytes()
    for verb in (morphstore.compare, morphstore.tables):
        assert len(verb("study.toml"))
    assert Path("r.csv").read_bytes() == before
