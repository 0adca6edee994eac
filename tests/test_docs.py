"""The documentation's examples run, and its reference is complete."""

import re
from pathlib import Path

import pytest
from support.tasks import write_task

import morphstore
from morphstore.study.loading import flag, load_study
from morphstore.study.settings import Study

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    pattern = re.compile(rf"```{language}\n(.*?)```", re.DOTALL)
    return [block for page in PAGES for block in pattern.findall(page.read_text("utf-8"))]


@pytest.mark.parametrize("code", blocks("python"), ids=range(len(blocks("python"))))
def test_python_examples_print_something(code, bert, capsys):
    morphstore.extract(write_task(Path("tasks")), model=bert)
    exec(code.replace("distilbert/distilbert-base-multilingual-cased", str(bert)), {})
    assert capsys.readouterr().out


def test_the_study_file_loads():
    Path("study.toml").write_text(*blocks("toml"))
    assert [grid.seeds for grid in load_study("study.toml", {}).grids] == [5, 5]


def test_every_flag_is_documented():
    documented = set(re.findall(r"`(--[a-z-]+)`", (ROOT / "docs" / "usage.md").read_text("utf-8")))
    assert documented >= {flag(name) for name in Study.model_fields if name != "tasks"}


def test_links_lead_to_files():
    pattern = re.compile(r"\]\((?!https:)([^)#]+)")
    links = [p.parent / link for p in PAGES for link in pattern.findall(p.read_text("utf-8"))]
    assert links
    assert [link for link in links if not link.exists()] == []
