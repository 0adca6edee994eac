"""The documentation's pages, and the code in them."""

import re
import shlex
from pathlib import Path

from support import servers, treebanks

ROOT = Path(__file__).parents[2]
PAGES = [
    *(ROOT / f"{name}.md" for name in ("README", "CONTRIBUTING", "CHANGELOG")),
    *sorted(ROOT.glob("docs/*.md")),
]
MODEL = "distilbert/distilbert-base-multilingual-cased"  # which tests replace with a tiny one
CASES = {"Nom": "ta", "Gen": "ka", "Dat": "te", "Acc": "ke", "Ins": "to", "Loc": "ko"}
FIGURE = r"\b[\da-f]{8}\b|\de-\d|\b[kMG]B\b|[^A-Za-z_]"  # with ids, bars and units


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


def write_taiga():
    """Every noun occurs in each case, which its last two letters show."""
    for split, lemmas in {"train": 150, "dev": 25, "test": 25}.items():
        sentences = (
            treebanks.line(1, "we", "PRON", head=3, relation="nsubj")
            + treebanks.line(2, lemma + ending, "NOUN", f"Case={case}", 3, "obj", lemma=lemma)
            + treebanks.line(3, "go", "VERB", relation="root")
            + "\n"
            for lemma in (f"{split[2]}{n}" for n in range(lemmas))
            for case, ending in CASES.items()
        )
        treebanks.write(f"UD_Russian-Taiga/ru_taiga-ud-{split}.conllu", "".join(sentences))


def wording(line):
    return re.sub(FIGURE, " ", line.replace(f"{Path.cwd()}/", "")).split()


def mirror(treebank, files, monkeypatch):
    """`fetch` then finds these files under the treebank's name."""
    path = Path("mirror/UniversalDependencies", treebank, "archive/refs/tags/r2.17.tar.gz")
    path.parent.mkdir(parents=True)
    path.write_bytes(servers.archive(files))
    monkeypatch.setenv("MORPHSTORE_MIRROR", "mirror")
    monkeypatch.delenv("MORPHSTORE_CACHE", raising=False)
