"""Figures fit a paper, hold the numbers of the tables, and show names as they are written."""

import io
import re
import subprocess
from pathlib import Path

import ledgers
import numpy as np
import pandas as pd
import pytest
from support import studies
from support.figures import drawn_texts, faults
from support.runner import lack, need

import morphstore
from morphstore.reporting import charts, curves, fonts, maps
from morphstore.reporting.style import Palette, label

pytestmark = pytest.mark.renders

LONG = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SCRIPTS = ["Русский", "العربية", "עברית", "हिन्दी", "中文"]


def dots(names, models=("m",)):
    rows = [(name, model) for name in names for model in models]
    table = pd.DataFrame(rows, columns=["group", "model"])
    table = table.assign(by="task", tasks=1, score=80.0, low=75.0, high=85.0)
    return charts.dots(table, "score", "Accuracy (%)", Palette(models))


def test_each_task_has_a_panel_with_its_mix_its_baselines_and_the_majority():
    tasks = studies.write_tasks(languages=["German", "Polish"])
    flags = {"model": [studies.write_models()[0], "chlstm", "majority"], "seeds": 2}
    ledgers.fill(tasks, studies.accuracy, **flags, layers="mix,each")
    tables, figure = morphstore.tables(**flags), morphstore.figures(**flags)["layers_by_task"]
    scores = tables["accuracy_by_task"].groupby("task")
    for axes, (task, own) in zip(
        figure.axes, tables["layers_by_task"].groupby("task"), strict=True
    ):
        curve, ring, *levels = axes.lines
        assert axes.get_title() == task
        assert curve.get_ydata().tolist() == own["score"].tolist()
        assert ring.get_xdata().tolist() == own.query("chosen")["layer"].tolist()
        heights = [line.get_ydata()[0] for line in levels]
        assert heights == pytest.approx(scores.get_group(task)["score"].tolist())
        assert axes.get_ylim()[0] < min(heights)
    names = ["base", "best on dev", "mix of all layers", "chlstm", "the majority label"]
    assert [text.get_text() for text in figure.legends[0].get_texts()] == names
    assert faults(figure) == []


@pytest.mark.full
def test_every_figure_of_a_study_fits_a_paper(analysed):
    assert {plot.name: found for plot in analysed.plots if (found := faults(plot.draw()))} == {}


def test_the_check_sees_what_overlaps_is_cut_off_or_is_too_small():
    figure = dots(["a"])[0]()
    figure.text(0.5, 0.5, "one", size=5)
    figure.text(0.5, 0.5, "two", rotation=45)
    figure.text(0.99, 0.5, "three")
    assert sorted(faults(figure)) == ["cut off: three", "overlap: one and two", "too small: one"]


@pytest.mark.full
def test_247_tasks_are_spread_over_figures_that_each_fit_a_page():
    names = [f"case_noun/Norwegian_Nynorsk{n}" for n in range(247)]
    table = pd.DataFrame([(n, x) for n in names for x in range(13)], columns=["panel", "layer"])
    table = table.assign(model=LONG, score=80.0, low=75.0, high=85.0)
    draws = curves.curves(table, "layer", "score", ("Layer", "Accuracy (%)"), Palette([LONG]))
    assert [name for draw in draws for name in draw.args[-1].names] == names
    assert faults(draws[0]()) == []
    draws = dots(names, [LONG, "b", "c"])
    assert sum(len(draw.args[4]) for draw in draws) == 247
    assert faults(draws[0]()) == []


@pytest.mark.full
@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (42, 15), (42, 42), (120, 70)])
def test_a_map_of_any_size_fits(rows, columns):
    cells = pd.MultiIndex.from_product(
        [[LONG, "b"], *([f"Language{n}" for n in range(own)] for own in (rows, columns))],
        names=["panel", "row", "column"],
    ).to_frame(index=False)
    cells["value"] = np.linspace(-100, 100, len(cells))
    assert faults(maps.heat_maps(cells, "Difference (points)", True)[0]()) == []


def test_names_are_whole():
    names = ["left-of_it", "x" * 70, LONG]
    figure = dots(names, [LONG, "_org/name"])[0]()
    shown = {text.get_text().replace("\n", "") for text in drawn_texts(figure)}
    assert shown >= {*names, "_org/name"}
    assert faults(figure) == []


def test_a_line_does_not_end_between_a_letter_and_its_marks():
    lines = label("e\N{COMBINING ACUTE ACCENT}" * 40, 0.5).splitlines()
    assert len(lines) > 1
    assert all(line.startswith("e") for line in lines)


def pixels(name):
    """Of the name alone, as a figure draws it."""
    figure = dots([name])[0]()
    (box,) = (o.get_extents() for t, o in drawn_texts(figure).items() if t.get_text() == name)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="raw", dpi=figure.dpi)
    image = np.frombuffer(buffer.getvalue(), np.uint8).reshape(-1, round(figure.bbox.width), 4)
    return image[::-1, :, 0][int(box.y0) : int(box.y1), int(box.x0) : int(box.x1)]


def test_arabic_joins_and_hebrew_runs_from_the_right():
    lam, alef = "\N{ARABIC LETTER LAM}", "\N{ARABIC LETTER ALEF}"
    assert fonts.width(lam + alef, 8) < 0.7 * (fonts.width(lam, 8) + fonts.width(alef, 8))
    # A yod is a small mark, and a shin has much ink.
    ink = (255 - pixels("\N{HEBREW LETTER SHIN}" * 3 + "\N{HEBREW LETTER YOD}" * 8)).sum(axis=0)
    assert ink[len(ink) // 2 :].sum() > 1.2 * ink[: len(ink) // 2].sum()


def test_every_script_has_glyphs_in_fonts_that_a_pdf_embeds(notices):
    if any(fonts._choose(name).lacking for name in SCRIPTS):
        lack("drawing Devanagari and Chinese needs fonts-noto-core and fonts-noto-cjk")
    figure = dots(SCRIPTS)[0]()
    figure.savefig("f.pdf")
    listed = subprocess.run([need("pdffonts", "listing fonts"), "f.pdf"], capture_output=True)
    rows = listed.stdout.decode().splitlines()[2:]
    assert listed.stderr == b""
    assert len(rows) > 1
    assert all(re.search(r"CID TrueType .* yes yes", row) for row in rows)
    figure.savefig("f.svg")
    assert "LastResort" not in Path("f.svg").read_text() + listed.stdout.decode()
    assert notices.text == ""


def test_a_script_that_no_font_has_gets_one_notice_with_the_remedy(monkeypatch, notices):
    monkeypatch.setattr(fonts, "_installed", list)
    monkeypatch.setattr(fonts, "_choose", fonts._choose.__wrapped__)
    fonts._told.cache_clear()
    for name in ("தமிழ்", "மொழி"):
        dots([name])[0]().savefig("f.svg")
    assert notices.text.count("No installed font has") == 1
    assert "TAMIL" in notices.text
    assert "fonts-noto-core" in notices.text
    assert "LastResort" in Path("f.svg").read_text()
