"""The documentation's examples run."""

import re
from pathlib import Path

import pytest
from support import servers, treebanks
from support.manual import MODEL, blocks, commands
from support.tasks import write_task
from typer.main import get_command

import morphstore
from morphstore.cli.main import build_app
from morphstore.study.loading import load_study

SHOWN = [words for code in (*blocks("sh"), *blocks("")) for words in commands(code)]


@pytest.mark.renders
@pytest.mark.parametrize("code", blocks("python"), ids=range(len(blocks("python"))))
def test_python_examples_print_something(code, bert, capsys):
    morphstore.extract(write_task(Path("tasks")), model=bert)
    exec(code.replace(MODEL, str(bert)).replace("/case_noun/Russian", ""), {})
    assert capsys.readouterr().out


def test_the_study_file_loads():
    Path("study.toml").write_text(*blocks("toml", ["docs/studies.md"]))
    assert [grid.seeds for grid in load_study("study.toml", {}).grids] == [5, 5]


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
        nouns = [(f"{split}{n}{e}", g) for n in range(350) for e, g in ("aF", "oM")]
        genders = {"F": "Gender=Fem", "M": "Gender=Masc"}
        return "".join(treebanks.sentence(noun, genders[g]) for noun, g in nouns).encode()

    files = {f"fr_sequoia-ud-{split}.conllu": text(split) for split in ("train", "dev", "test")}
    path = Path("mirror/UniversalDependencies/UD_French-Sequoia/archive/refs/tags/r2.17.tar.gz")
    path.parent.mkdir(parents=True)
    path.write_bytes(servers.archive(files))
    monkeypatch.setenv("MORPHSTORE_MIRROR", "mirror")
    monkeypatch.delenv("MORPHSTORE_CACHE", raising=False)


def test_the_tutorial_goes_from_a_treebank_to_a_report(run, sequoia, bert, encoded):
    def output(*words):
        done = run(*words)
        assert done.status == 0, (words, done.err)
        return done.out.strip()

    def expanded(word):
        inner = re.fullmatch(r"\$\((.*)\)", word)
        return output(*commands(inner[1])[0]) if inner else word

    tutorial = ["docs/tutorial.md"]
    Path("study.toml").write_text(*(t.replace(MODEL, str(bert)) for t in blocks("toml", tutorial)))
    for words in commands("".join(blocks("sh", tutorial))):
        encoded.clear()
        output(*map(expanded, words))
    assert not encoded  # by the last step, which only changes the head
    page = Path("report/index.html").read_text("utf-8")
    assert "the target supplies" in page
    assert Path("report/tables/layer_curves.tex").exists()
