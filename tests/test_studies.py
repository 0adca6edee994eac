"""The studies that ship with morphstore."""

import re
from pathlib import Path

import pytest
from support import models, tasks

import morphstore
from morphstore.encoders.names import parse_name
from morphstore.study.loading import load_study

ROOT = Path(__file__).parents[1]
STUDIES = {
    path.relative_to(ROOT / "studies").as_posix(): path
    for path in sorted(ROOT.glob("studies/*/*.toml"))
}
_HUB_NAME = re.compile(r"(?<=[=:])[\w-]+/[\w-]+(?=\")")


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    return models.save_bert(tmp_path_factory.mktemp("models") / "deep", num_hidden_layers=16)


@pytest.mark.parametrize("name", STUDIES)
def test_it_validates_and_is_listed_in_the_docs(name):
    assert all(str(grid.tasks[0]).startswith("fetch:") for grid in load(name).grids)
    assert f"`{name}`" in (ROOT / "docs" / "studies.md").read_text("utf-8")


@pytest.mark.parametrize("name", [n for n in STUDIES if Path(n).stem not in ("fasttext", "stanza")])
def test_it_can_be_planned_with_a_small_model_for_each_of_its_own(name, deep):
    Path("s.toml").write_text(_HUB_NAME.sub(str(deep), STUDIES[name].read_text()))
    plan = morphstore.sweep(["s.toml", tasks.write_task(Path("t"))], dry_run=True)
    labels = {parse_name(model).label for grid in load(name).grids for model in grid.model}
    assert sorted(plan["model"]) == sorted(labels)
    assert (plan["probes"] > 0).all()


def load(name):
    return load_study(STUDIES[name], {})
