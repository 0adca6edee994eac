"""The documentation's pages, and the code in them."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [
    *(ROOT / f"{name}.md" for name in ("README", "CONTRIBUTING", "CHANGELOG")),
    *sorted(ROOT.glob("docs/*.md")),
]
MODEL = "distilbert/distilbert-base-multilingual-cased"  # which tests replace with a tiny one


def page(name):
    return (ROOT / name).read_text("utf-8")


def blocks(language, pages=PAGES):
    pattern = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
    found = (block for name in pages for block in pattern.findall(page(name)))
    return [code for own, code in found if own == language]


def commands(code):
    """The words after `morphstore` on each line that starts with it."""
    lines = re.findall(r"^(?:exec |\$ )?morphstore (.*)", code.replace("\\\n", ""), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def sessions(name):
    """Each command that a page shows after a prompt, with the lines of output under it."""
    for step in re.split(r"^(?=\$ )", "".join(blocks("console", [name])), flags=re.MULTILINE)[1:]:
        command, *output = step.splitlines()
        (words,) = commands(command)
        yield words, [line for line in output if line]
