import inspect
import re
from pathlib import Path

from support.treebanks import write, write_treebank

from morphstore.cli.treebanks import tasks
from morphstore.study.loading import flag
from morphstore.treebanks.rules import Rules

SMALL = ("--sizes", "60,12,12", "--min-sentences", 10, "--min-class-count", 10, "--out", "out")


def test_tasks_lists_what_it_made_and_what_it_could_not(run):
    features = ("--feature", "Number[psor],Tense", "--feature", "Case")
    result = run("tasks", write_treebank(), "--pos", "NOUN", *features, *SMALL)
    assert result.status == 0
    assert re.search(r"number\[psor\]_noun/German +Germanic +2 +60 +12 +12 +written", result.out)
    assert re.search(r"tense_noun/German +no NOUN has", result.out)
    assert "2 tasks in out" in result.err


def test_making_no_task_is_a_failure(run):
    result = run("tasks", write_treebank(), "--out", "out")
    assert result.status == 2
    assert "180 short of --min-sentences 500" in result.out


def test_a_bad_file_gets_one_message_and_nothing_is_written(run):
    result = run("tasks", write_treebank(), write("tr_a-ud-dev.conllu", "\n1\tword\n"), *SMALL)
    assert result.status == 2
    assert "Error: tr_a-ud-dev.conllu:2: " in result.err
    assert not Path("out").exists()


def test_every_rule_is_a_documented_flag():
    page = (Path(__file__).parents[2] / "docs" / "treebanks.md").read_text("utf-8")
    assert set(Rules.model_fields) <= set(inspect.signature(tasks).parameters)
    assert [name for name in Rules.model_fields if f"`{flag(name)}`" not in page] == []
