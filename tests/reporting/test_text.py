"""Users' text stays text, as words, labels, models and the names of tasks."""

import csv
import json
from dataclasses import replace

import ledgers
import pytest
from support import studies
from support.papers import compiled, pdf_text
from support.pictures import rendering

from morphstore.api import reports
from morphstore.reporting.browser import browser_data
from morphstore.reporting.sections.context import Context
from morphstore.tasks.examples import Example
from morphstore.tasks.read.tsv import write_examples
from morphstore.tasks.task import SPLITS

NAMES = ["<script>", "=1+1", "$x_1$", "%", "&", "[psor]", "*", "(a)", "_\\b{#~^", "a--b", "Ελ中"]
WORDS = [*NAMES, "</script><script>alert(1)</script>", "<!--", "{{7*7}}", "\x1b"]
MODELS = ["_$m^$ & <b>", "+%"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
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
    return reports.contents(folder / "tasks", flags)


@pytest.fixture(scope="module")
def report(built, tmp_path_factory):
    with rendering("svg"):
        return reports.write(built, tmp_path_factory.mktemp("report")).parent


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


def test_a_player_keeps_its_hyphen_in_the_task_browser(built):
    gathered = built.context.gathered
    players = gathered.values["player"].map({"left": "-1", "target": "a-b", "right": "1"})
    data = browser_data(Context(replace(gathered, values=gathered.values.assign(player=players))))
    shown = data[0]["models"][0]["games"][0]["players"]
    assert [player["name"] for player in shown] == ["\N{MINUS SIGN}1", "a-b", "+1"]


@pytest.mark.renders
@pytest.mark.parametrize("figure", ["accuracy_by_language", "effect_map", "shapley_sides_tasks"])
def test_in_figures(built, figure):
    next(plot for plot in built.plots if plot.name == figure).draw().savefig("figure.pdf")
    text = pdf_text("figure.pdf")
    assert [name for name in (*NAMES[:8], *MODELS) if name not in text] == []


def test_in_spreadsheets(report):
    cells = {
        c for path in report.glob("tables/*.csv") for row in csv.reader(path.open()) for c in row
    }
    assert cells >= {"'=1+1", "'+%", *(name for name in NAMES if name != "=1+1")}
    assert not [cell for cell in cells if cell.startswith(("=", "+", "@"))]


def test_in_latex(report):
    text = pdf_text(compiled(report / "tables.tex"))
    assert [name for name in (*NAMES[:-1], *MODELS) if name not in text] == []
    assert "[U+4E2D]" in text
    assert text.count("Table 1:") == text.count(f"Table {len(list(report.glob('*/*.csv')))}:") == 1
