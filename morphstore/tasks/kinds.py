"""What kind of file this is, so that none is read as another."""

import re
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Literal

from morphstore.errors import InputError
from morphstore.tasks.columns import NEEDED, recognised
from morphstore.tasks.layout import SAMPLE_LINES, SEPARATORS, find_layout, loose_cells
from morphstore.tasks.text import Line, read_lines

Kind = Literal["a sentence", "a word and its tag"]  # what a line holds

TREEBANK_REMEDY = "Sample tasks from it with `morphstore tasks`."
OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".numbers", ".parquet", ".json", ".jsonl")
_CONLLU_WORD = re.compile(r"[0-9]+(\t[^\t]+){5}\t([0-9]+|_)(\t[^\t]+){3}")
_INDEX_IN_CSV = re.compile(r"[,;|] ?[0-9]+ ?[,;|]")
_WORD_AND_TAG_IN_CSV = re.compile(r'([^\s,;|]+|"[^\s]+") ?[,;|] ?[^\s,;|]+')


def kind_of(path: Path) -> Kind | None:
    """By the first lines. None if they do not say, and a reader must find the faulty one."""
    if path.suffix.lower() in OTHER_FORMATS:
        raise InputError(
            f"{path}: a task cannot be a {path.suffix} file. Save it as CSV in UTF-8, or read it "
            "with pandas and give the DataFrame in Python."
        )
    sample = list(islice((line for line in read_lines(path) if line[1].strip()), SAMPLE_LINES))

    def mostly(test: Callable[[str], object]) -> bool:
        return most(test(line.strip("\t ")) for _, line in sample if not line.startswith("# "))

    layout = find_layout(sample)
    if layout and layout.header:
        named = recognised(loose_cells(dict(sample)[layout.header], layout.separator))
        if "sentence" in named and len(named) > 2:
            return "a sentence"
    if mostly(is_conllu_word):
        raise InputError(f"{path}: this is a CoNLL-U treebank, not a task. {TREEBANK_REMEDY}")
    if mostly(_is_word_and_tag):
        return "a word and its tag"
    if layout and not layout.header:
        return "a sentence"
    if mostly(_WORD_AND_TAG_IN_CSV.fullmatch):
        raise InputError(
            f"{path}:{sample[0][0]}: the lines hold a word and a tag, with no tab between them. "
            "Save a tagging file with tabs, and a blank line between sentences."
        )
    if layout is None and mostly(_is_word_and_tags) and _has_blank_lines(sample):
        raise InputError(
            f"{path}:{sample[0][0]}: the lines have more than 2 columns. For a tagging task keep "
            f"the word and one tag. For a table, add a header that names {NEEDED}."
        )
    return None


def most(flags: Iterable[object]) -> bool:
    """Whether more than half are true."""
    answers = [bool(flag) for flag in flags]
    return 2 * sum(answers) > len(answers)


def is_conllu_word(line: str) -> bool:
    return _CONLLU_WORD.fullmatch(line) is not None


def _is_word_and_tag(line: str) -> bool:
    if "\t" in line:
        return len(re.split("[\t ]+", line)) == 2
    # Not `word, tag`, nor a sentence of two words in a CSV file.
    word, *tags = re.split(" +", line)
    separated = len(word) > 1 and word[-1] in SEPARATORS
    return len(tags) == 1 and not separated and not _INDEX_IN_CSV.search(line)


def _is_word_and_tags(line: str) -> bool:
    return len(line.split()) > 2 and not ("\t" in line and " " in line)


def _has_blank_lines(sample: list[Line]) -> bool:
    """The sample holds no blank lines, so a gap in its numbers shows one."""
    return sample[-1][0] - sample[0][0] >= len(sample)
