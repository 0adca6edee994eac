import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support.judging import write_paired_task
from typer.main import get_command

from morphstore.cli.commands import COMMANDS, STORE_COMMANDS
from morphstore.cli.main import build_app

NAMES = [*(c.name for c in COMMANDS), *(f"store {c.name}" for c in STORE_COMMANDS)]
NEEDS_MORE = ("demo", "fetch", "tasks")  # a real model, a server or a treebank


def examples(run, name):
    shown = run(*name.split(), "--help").out.partition("Examples:")[2]
    return [shlex.split(line)[1:] for line in shown.strip().splitlines()]


@pytest.mark.parametrize("name", ["", "store", *NAMES])
def test_every_help_has_an_example_of_its_command(run, name):
    words = name.split()
    assert {tuple(example[: len(words)]) for example in examples(run, name)} == {tuple(words)}


@pytest.mark.parametrize("name", NEEDS_MORE)
def test_examples_that_cannot_run_here_parse(run, name):
    command = get_command(build_app(name)).commands[name]
    for _, *words in examples(run, name):
        assert any(command.make_context(name, words).params.values())


def test_the_other_examples_run_in_the_order_of_the_help(run, bert, roberta):
    for seed, language in enumerate(("German", "Polish")):
        write_paired_task(Path("tasks/case_noun", language), seed)
    Path("sentences.txt").write_text("the cat sleeps\n")
    for name in (name for name in NAMES if name not in NEEDS_MORE):
        is_study = "--max-epochs" in run(*name.split(), "--help").out
        for example in examples(run, name):
            words = [re.sub(r"FacebookAI/[\w-]+", str(roberta), word) for word in example]
            if is_study and "--input" not in words:
                words += ["--max-epochs=1", "--seeds=1", "--precision=float32"]
                words += [] if "--model" in words else [f"--model={bert}"]
            elif name == "judge" and "--model" not in words:
                words.append(f"--model={bert}")
            done = run(*words)
            assert done.status == 0, (words, done.err)
            if "--out" in words:
                assert Path(words[words.index("--out") + 1]).exists(), words
            assert done.out.strip(), words


def test_the_list_of_commands_imports_no_heavy_package():
    command = [sys.executable, "-X", "importtime", "-m", "morphstore", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "pyarrow", "pydantic", "torch"}
    assert all(f"\n  {c.name} " in done.stdout for c in COMMANDS)
