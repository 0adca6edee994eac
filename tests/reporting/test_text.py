"""Users' text stays text, as words, labels, models and the names of tasks."""

import csv
import json
import subprocess
from pathlib import Path

import ledgers
import pytest
from support import studies
from support.runner import need

import morphstore
from morphstore.tasks.examples import Example
from morphstore.tasks.read.tsv import write_examples
from morphstore.tasks.task import SPLITS

NAMES = ["<script>", "=1+1", "$x_1$", "%", "&", "[psor]", "*", "(a)", "_\\b{#~^", "a--b", "Ελ中"]
WORDS = [*NAMES, "</script><script>alert(1)</script>", "<!--", "{{7*7}}", "\x1b"]
MODELS = ["_$m^$ & <b>", "+%"]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    for number, name in enumerate(NAMES):
        task = folder / "tasks" / name
        task.mkdir(parents=True)
        (task / "task.json").write_text(
            json.dumps(dict.fromkeys(["language", "family", "pos"], name))
        )
        for split in SPLITS:
            words = (*WORDS, f"{split}{number}")
            examples = [Example(words, i, word) for i, word in enumerate(WORDS)]
            write_examples(task / f"{split}.tsv", examples * 2)
    models = [f"{m}={ledgers.write_model(folder / str(i), 2)}" for i, m in enumerate(MODELS)]
    flags = {"model": models, "store": folder / "store.zarr", "seeds": 1}
    studies.fill(folder / "tasks", **flags, perturb="none,targ,l2", shapley="sides")
    return morphstore.report(folder / "tasks", **flags, out=folder / "report").parent


def pdf_text(path):
    return subprocess.check_output(
        [need("pdftotext", "reading a PDF"), "-layout", path, "-"], text=True
    )


def test_in_the_page(report, visit):
    page = visit(report / "index.html")
    assert page.locator("script").count() == 2
    assert page.locator("b").count() == 0
    assert page.inner_text("h1").startswith(" and ".join(MODELS))
    assert set(page.locator("#table-accuracy_by_task td").all_text_contents()) >= {*NAMES, *MODELS}
    for name in NAMES:
        page.select_option("#filter-language", name)
        assert page.inner_text("#task h3") == f"{name}, {MODELS[0]}"
    assert (
        page.locator("#examples .sentence").first.locator("span").all_text_contents()[:-1] == WORDS
    )
    assert page.locator(".confusion tbody th").all_text_contents() == sorted(WORDS)
    assert min(page.locator("img").evaluate_all("images => images.map(i => i.naturalWidth)")) > 0


@pytest.mark.parametrize("figure", ["accuracy_by_language", "effect_map", "shapley_sides_tasks"])
def test_in_figures(report, figure):
    text = pdf_text(report / "figures" / f"{figure}.pdf")
    assert [name for name in (*NAMES[:8], *MODELS) if name not in text] == []


def test_in_spreadsheets(report):
    cells = {
        c for path in report.glob("tables/*.csv") for row in csv.reader(path.open()) for c in row
    }
    assert cells >= {"'=1+1", "'+%", *(name for name in NAMES if name != "=1+1")}
    assert not [cell for cell in cells if cell.startswith(("=", "+", "@"))]


def compiled(folder):
    flags = ["-interaction=nonstopmode", "-halt-on-error", f"-output-directory={Path.cwd()}"]
    run = subprocess.run(
        [need("pdflatex", "compiling tables"), *flags, "tables.tex"],
        cwd=folder,
        capture_output=True,
        errors="replace",
    )
    assert run.returncode == 0, run.stdout[-2000:]
    return pdf_text("tables.pdf")


def test_in_latex(report):
    text = compiled(report)
    assert [name for name in (*NAMES[:-1], *MODELS) if name not in text] == []
    assert "[U+4E2D]" in text


def test_the_tables_of_every_analysis_compile_and_fit_the_page(full_report):
    text = compiled(full_report.parent)
    assert text.count("Table ") == len(list(full_report.parent.glob("tables/*.csv")))
    assert "Overfull \\hbox" not in Path("tables.log").read_text(errors="replace")
