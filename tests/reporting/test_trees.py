from pathlib import Path

import pytest
from matplotlib.patches import PathPatch
from support.trees import Geometry, write_parsed

import morphstore

STUDY = {"layers": "each", "seeds": 2, "lr": 0.02, "max_epochs": 4}


@pytest.fixture
def swept():
    morphstore.make_tasks(write_parsed(sizes=(60, 15, 15)), "tasks", syntax="arc,depth,tree")
    return morphstore.sweep("tasks", model=Geometry(), shuffled=True, **STUDY)


def test_the_report_has_the_scores_of_the_best_layer_and_draws_its_trees(swept):
    own = swept.query("task == 'tree/German' and layers == '1'")
    chain = morphstore.sweep("tasks/tree", model="chain", store="other.zarr").iloc[0]
    tables = morphstore.tables()
    (row,) = tables["trees"].to_dict("records")
    assert "layers 1" in row["settings"]
    for name, column in {"score": "uuas", "spearman": "spearman", "root": "root"}.items():
        assert row[name] == pytest.approx(100 * own[f"test_{column}"].mean())
    assert row["chain"] == pytest.approx(100 * chain["test_uuas"])
    assert tables["trees_by_layer"]["score"].tolist()[1] == pytest.approx(row["score"])
    assert own["shuffled_accuracy"].mean() + 0.1 < own["test_uuas"].mean()
    rivals = [tables[f"difference_by_task{suffix}"] for suffix in ("", "_spearman", "_uuas")]
    assert [table[["task", "against"]].to_numpy().tolist() for table in rivals] == [
        [["arc/German", "distance"]],
        [["depth/German", "position"]],
        [["tree/German", "chain"]],
    ]
    assert tables["layer_curves_uuas"]["score"].tolist()[1] == pytest.approx(row["score"])
    compared = morphstore.compare("tasks", model=Geometry(), against="majority", **STUDY)
    overall = compared.query("scope == 'all' and layers == '1'").set_index("metric")
    assert overall["tasks"].to_dict() == {"accuracy": 1, "Spearman's correlation": 1}

    figures = morphstore.figures("tasks/tree")
    assert figures["trees_by_layer"].axes[0].lines[-1].get_ydata()[0] == pytest.approx(row["chain"])
    words = morphstore.results("tasks/tree", examples=True, layers=1, seeds=1)
    shares = []
    for axes in figures["trees_1"].axes:
        sentence = words[words["sentence"].str.startswith(f"{axes.texts[0].get_text()} ")]
        arcs = [patch for patch in axes.patches if isinstance(patch, PathPatch)]
        above = [arc for arc in arcs if arc.get_path().vertices[0, 1] > 0]
        assert len(arcs) == 2 * len(above) == 2 * sentence["correct"].count()
        assert sum(arc.get_linestyle() == "solid" for arc in above) == sentence["correct"].sum()
        shares.append(sentence["correct"].mean())
    assert shares[0] >= shares[1] >= shares[2] < shares[0]


@pytest.mark.full
def test_the_page_lists_the_edges_that_a_probe_misses(swept, visit):
    page = visit(morphstore.report("tasks/tree"))
    errors = morphstore.predict("tasks/tree", model=Geometry(), **STUDY | {"layers": 1})
    assert page.locator("#errors .target").all_inner_texts() == errors["target"].tolist()
    assert "for the chain" in page.inner_text("#task")
    assert "Scores" in page.inner_text("#accuracy h2")
    assert "Confusion" not in page.inner_text("#task")
    assert "a structural probe read each word's" in Path("report/methods.txt").read_text()
