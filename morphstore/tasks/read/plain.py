"""The words of one file: a tagged corpus, or plain text, whose words lie between spaces."""

from collections import Counter
from pathlib import Path

from morphstore.errors import InputError
from morphstore.tasks.read.conll import read_conll
from morphstore.tasks.read.kinds import (
    first_lines,
    has_tag_columns,
    is_table,
    is_treebank,
    refuse_tags_in_csv,
)
from morphstore.tasks.read.tagging import sentences_of
from morphstore.tasks.read.text import filled_lines


def is_tagged(path: Path) -> bool:
    sample = first_lines(path)
    return has_tag_columns(sample) and not is_treebank(sample) and not is_table(sample)


def count_words(path: Path) -> Counter[str]:
    if is_tagged(path):
        return Counter(word for *_, words in sentences_of(read_conll(path)) for word in words)
    refuse_tags_in_csv(path, first_lines(path))
    words: Counter[str] = Counter()
    lines = tabbed = first_tabbed = 0
    for number, line in filled_lines(path):
        words.update(line.split())
        lines += 1
        if "\t" in line.strip():
            tabbed, first_tabbed = tabbed + 1, first_tabbed or number
    if not words:
        raise InputError(f"{path}: there are no words. Check that this is the right file.")
    # Read as text, a task's labels or a treebank's tags would count as words.
    if 2 * tabbed > lines:
        raise InputError(
            f"{path}:{first_tabbed}: most lines have tabs, so this is not plain text. Give a "
            "task's folder, or end a table's name in .tsv and a treebank's in .conllu. "
            "In text, put spaces for the tabs."
        )
    return words
