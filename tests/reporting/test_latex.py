"""The tables and the methods paragraph, in somebody else's paper."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.papers import compiled, pdf_text
from support.suite import FULL

from morphstore.reporting import fitting, latex
from morphstore.reporting.cells import columns_of
from morphstore.reporting.parts import Spread, Table

NAMES = {
    "base": "google-bert/bert-base-multilingual-cased",
    "large": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "tuned": "W" * 60,
    "case_noun/Polish": 'przypadek/Język "þ" «ą»',
    "case_noun/Czech": "падеж/Русский",
    "case_noun/Dutch": "格_名词/العربية",
}
PAPER = r"""\documentclass[a4paper,%s]{article}
\usepackage{booktabs,graphicx}
\begin{document}
%s
\end{document}
"""


def scores(tasks, models):
    rows = pd.MultiIndex.from_product([range(tasks), range(models)], names=["t", "m"]).to_frame()
    frame = pd.DataFrame(
        {
            "task": [f"number_propn/Language{t:03}" for t in rows["t"]],
            "model": [f"{NAMES['base']}-{m}" for m in rows["m"]],
            "score": 100 + np.arange(len(rows)) / 10,
        }
    )
    return frame.assign(best=rows["m"].to_numpy() == 1, clear=rows["m"].to_numpy() == 2)


def spread(frame):
    return Table("spread", "Scores.", frame, Spread("task", "model", "score"))


@pytest.fixture(scope="module")
def inputs(analysed):
    """Every table with long and foreign names, and one of 247 tasks by 12 models."""
    tables = [
        replace(table, frame=table.frame.head(None if FULL else 45).replace(NAMES))
        for table in analysed.tables
    ]
    methods = re.sub("base|large|tuned", lambda name: NAMES[name[0]], analysed.methods.about)
    methods += f" {' and '.join(NAMES.values())}."
    return [latex.paragraph(methods), *map(latex.table_source, [*tables, spread(scores(247, 12))])]


@pytest.mark.parametrize(
    "options",
    [
        "onecolumn",
        "twocolumn",
        *(pytest.param(f"{n}column,12pt", marks=pytest.mark.full) for n in ("one", "two")),
    ],
)
def test_everything_fits_a_paper_and_can_be_read(inputs, options):
    Path("paper.tex").write_text(PAPER % (options, "".join(inputs)))
    pattern = r'yMin="([\d.]+)" xMax="[\d.]+" yMax="([\d.]+)">(.*)<'
    words = re.findall(pattern, pdf_text(compiled(Path("paper.tex")), "-bbox"))
    counts = Counter(word.rstrip("†") for _, _, word in words)
    assert [s for s in scores(247, 12)["score"] if not counts[f"{s:.1f}"]] == []
    assert counts[f"{len(inputs) - 1}:"] == 1 > counts[f"{len(inputs)}:"]  # one number a table
    # A digit's box is 0.89 of its type's size, so nothing is shrunk below 6 points.
    heights = [float(b) - float(a) for a, b, word in words if re.fullmatch(r"\d+\.\d", word)]
    assert min(heights) > 0.89 * 6


def test_pieces_hold_each_cell_once_beside_its_row_s_names(tables):
    frame = pd.concat([tables["difference_by_group"].assign(by=name) for name in "ab"])
    columns = columns_of(Table("", "", frame))
    blocks = [block for blocks in fitting.floats(columns) for block in blocks]
    assert len({block.rows[0] for block in blocks}) > 1 < len({len(b.columns) for b in blocks})
    assert all(block.columns[:2] == columns[:2] for block in blocks)
    cells = Counter((c.heading, row) for b in blocks for c in b.columns for row in b.rows)
    assert {cells[c.heading, row] for c in columns[4:] for row in range(len(frame))} == {1}


def test_long_names_of_models_stand_once_over_their_rows(tables):
    frame = tables["difference_by_task"]
    source = latex.table_source(
        Table("a", "Differences.", frame.groupby("model").head(3).replace(NAMES))
    )
    _, *groups = source.replace("\\allowbreak{}", "").split("\\multicolumn")
    for model, group in zip(["large", "tuned"], groups, strict=True):
        assert f"model {NAMES[model]}, against {NAMES['base']}" in group
        own = frame[frame["model"] == model][:3]
        rows = re.findall(r"& 240 & 240 & ([\d.]+)", group)
        assert list(map(float, rows)) == pytest.approx(own["score"].tolist(), abs=0.051)


def test_marks_stay_on_their_cells():
    frame = scores(2, 3).drop(index=3).assign(unspelt=[0, 0, 4, 0, 0])
    rows = latex.table_source(spread(frame)).partition("\\midrule\n")[2].splitlines()[:2]
    raised = r"\rlap{\textsuperscript{%s}} \\"
    assert [row.split(" & ")[1:] for row in rows] == [
        ["100.0", r"\textbf{100.1}", "100.2" + raised % r"$\dagger$$\ddagger$"],
        [r"\textendash{}", r"\textbf{100.4}", "100.5" + raised % r"$\dagger$"],
    ]
