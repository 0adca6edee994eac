"""The notebook runs, and prints what it has saved."""

import ast
import json
import re
from pathlib import Path

import pandas as pd
import pytest
from support import models
from support.manual import MODEL, mirror, page, wording, write_taiga

TREEBANK = "UD_Russian-Taiga"
CELLS = [c for c in json.loads(page("docs/walkthrough.ipynb"))["cells"] if c["cell_type"] == "code"]


def tables(treebank, monkeypatch, changes):
    """For each cell that ends in a table: its code, the table, and the text that was saved."""
    mirror(TREEBANK, {path.name: path.read_bytes() for path in treebank.iterdir()}, monkeypatch)
    names, found = {}, []
    for cell in CELLS:
        code = "".join(cell["source"])
        for old, new in changes.items():
            code = code.replace(old, new)
        *steps, last = ast.parse(code).body
        exec(compile(ast.Module(steps, []), "cell", "exec"), names)
        value = eval(compile(ast.Expression(last.value), "cell", "eval"), names)
        if isinstance(value, pd.DataFrame):
            found.append((code, value, "".join(cell["outputs"][-1]["data"]["text/plain"])))
    assert Path("report/index.html").is_file()
    return found


def test_with_a_tiny_model_it_prints_the_same_tables(monkeypatch):
    """A noun's last letters show its case, and its context never varies."""
    write_taiga()
    model = models.save_bert(Path("six"), num_hidden_layers=6)
    smaller = {MODEL: str(model), "600,100,200": "36,12,24"}
    found = tables(Path(TREEBANK), monkeypatch, smaller)
    for _, table, saved in found:
        assert [*map(wording, table.to_string().splitlines())] == [
            *map(wording, saved.splitlines())
        ]
    audit, layers, values, judged = (table for _, table, _ in found)
    assert audit[["majority", "ending"]].to_numpy().tolist() == [[0.167, 1]]
    assert layers["layer"].tolist() == list(range(7))
    assert values.set_index("player")["points"].idxmax() == "target"
    moves = judged["accuracy"] - judged["accuracy"][0]
    assert judged["change"][1:].tolist() == pytest.approx(moves[1:].tolist(), abs=0.002)


@pytest.mark.real
@pytest.mark.full
def test_with_the_real_model_it_prints_the_same_figures(data, monkeypatch):
    """Within a point: other processors round otherwise, which moves where a probe stops."""

    def figures(text):
        return [float(figure) for figure in re.findall(r"-?\d+\.?\d*", text)]

    for code, table, saved in tables(data / "treebanks" / TREEBANK, monkeypatch, {}):
        point = 1 if ".round(1)" in code else 0.01
        assert figures(table.to_string()) == pytest.approx(figures(saved), abs=point)
