"""The manual's commands run, and print the tables that their pages show.

Tiny models and generated treebanks stand for the real ones, so the figures differ.
"""

import re
import shutil
from pathlib import Path

import pytest
from support import models, tasks, treebanks
from support.manual import (
    MODEL,
    PAGES,
    blocks,
    commands,
    mirror,
    page,
    sessions,
    wording,
    write_taiga,
)
from support.suite import FULL
from typer.main import get_command

from morphstore.cli.main import build_app

SHOWN = [
    words for kind in ("sh", "console", "") for code in blocks(kind) for words in commands(code)
]
# The pages go on from one another, so they run in the order in which they are read.
ORDER = [
    "treebanks",
    "probing",
    "layers",
    "controls",
    "results",
    "shapley",
    "judge",
    "erasure",
    "tokenizers",
    "store",
]
SMALLER = {"600,200,200": "120,20,60", "600,100,200": "36,12,24", "200": "24"}


@pytest.mark.parametrize("words", SHOWN, ids=range(len(SHOWN)))
def test_every_command_parses(words):
    command = get_command(build_app(words[0]))
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    assert command.make_context(command.name, words).args == []


@pytest.fixture
def sequoia(monkeypatch):
    """A mirror with a treebank of that name, whose nouns end in their gender."""

    def text(split):
        return "".join(
            treebanks.line(1, "she", "PRON", head=2, relation="nsubj")
            + treebanks.line(2, "sees", "VERB", relation="root")
            + treebanks.line(3, f"{split}{n}{ending}", "NOUN", f"Gender={gender}", 2, "obj")
            + treebanks.line(4, ".", "PUNCT", head=2, relation="punct")
            + "\n"
            for n in range(100)
            for ending, gender in {"a": "Fem", "o": "Masc"}.items()
        ).encode()

    files = {f"fr_sequoia-ud-{split}.conllu": text(split) for split in ("train", "dev", "test")}
    mirror("UD_French-Sequoia", files, monkeypatch)


def test_the_tutorial_goes_from_a_treebank_to_a_report(run, sequoia, encoded):
    def output(*words):
        done = run(*words)
        assert done.status == 0, (words, done.err)
        return done.out.strip()

    def expanded(word):
        inner = re.fullmatch(r"\$\((.*)\)", word)
        return output(*commands(inner[1])[0]) if inner else SMALLER.get(word, word)

    def squeezed(text):
        return " ".join(text.split())

    tutorial, model = "docs/tutorial.md", models.save_bert(Path("six"), num_hidden_layers=6)
    (study,) = blocks("toml", [tutorial])
    Path("study.toml").write_text(study.replace(MODEL, str(model)))
    shown, rows = [], []
    for words in commands("".join(blocks("sh", [tutorial]))):
        shown.append(squeezed(output(*map(expanded, words))))
        rows.append(len(encoded))
    made, audit, plan, scores, values, _, linear = shown

    assert "gender_noun/French Romance 2 120 20 60 written" in made
    assert "Shared forms 0 in train and dev, 0 in train and test, 0 in dev and test" in audit
    assert re.search(r"Majority 50\.0% .* Word ending 100\.0%", audit)

    # The model has the layers of the page's, so only the rows and the scores differ.
    probes = re.search(r"and (\d+) probes", squeezed(page(tutorial)))[1]
    assert re.search(rf" {rows[-1]} [\d.]+ [kM]B {probes} {probes}$", plan)
    assert rows == [0, 0, 0, *[rows[-1]] * 4]  # the first sweep alone encodes
    headings = re.findall(r"^(?:layers|player) .*", "".join(blocks("", [tutorial])), re.MULTILINE)
    for heading, table in zip(headings, (scores, values), strict=True):
        assert squeezed(heading) in table
    assert re.findall(r"(\w+) 10 [\d.%]+ \[", scores) == ["mix", *"0123456"]
    assert "head linear" in linear

    shares = dict(re.findall(r"(left|target|right) \W*? ?(-?[\d.]+) \[", values))
    assert max(shares, key=lambda player: float(shares[player])) == "target"
    report = Path("report/index.html").read_text("utf-8")
    assert f"the target supplies {shares['target']}%" in report
    for name in ("figures/layer_curves.pdf", "tables/layer_curves.tex", "methods.txt"):
        assert Path("report", name).is_file()


def test_each_command_prints_the_lines_that_its_page_shows(run):
    """A folder with a model's hub name is read in place of that model."""
    write_taiga()
    tasks.write_task(Path("tasks/number_noun/English"))
    tasks.write_numbers(Path("position.csv"))
    Path("mine.csv").write_text(*blocks("", ["docs/judge.md"]))
    bert = models.save_bert(Path("google-bert/bert-base-multilingual-cased"), num_hidden_layers=12)
    shutil.copytree(bert, "openai-community/gpt2")

    pages = sorted(PAGES, key=lambda path: [*ORDER, path.stem].index(path.stem))
    steps = [step for name in pages for step in sessions(name)]
    if not FULL:  # judging takes as long as all the rest
        steps = [(words, shown) for words, shown in steps if words[0] != "judge"]
    assert len(steps) > len(ORDER)
    for words, shown in steps:
        brief = ["--max-epochs=1"] * (words[0] in ("sweep", "compare", "shapley", "predict"))
        done = run(*(SMALLER.get(word, word) for word in words), *brief)
        assert done.status == 0, (words, done.err)
        printed = [wording(line) for line in done.out.splitlines()]
        ours = [line for line in shown if line[0].isascii()]  # the real task's words are Russian
        assert [line for line in ours if wording(line) not in printed] == [], done.out
