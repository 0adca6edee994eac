"""Telling a tagging file from a file with a sentence on each line."""

import re
from itertools import islice
from pathlib import Path

from morphstore.tasks.text import read_lines

# Enough for the examples to outvote a title, a header and a few faulty lines.
_SAMPLE_LINES = 200
_ROW_OF_CSV = re.compile(r"[,;|] ?[0-9]+ ?[,;|]")


def is_tagging(path: Path) -> bool:
    """Whether most of the first lines hold one word and its tag."""
    lines = list(islice((line for _, line in read_lines(path) if line.strip()), _SAMPLE_LINES))
    return 2 * sum(map(_is_word_and_tag, lines)) > len(lines)


def _is_word_and_tag(line: str) -> bool:
    return len(re.split("[\t ]+", line.strip("\t "))) == 2 and not _ROW_OF_CSV.search(line)
