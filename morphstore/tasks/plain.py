"""Plain text, whose words are what lies between spaces."""

from collections import Counter
from pathlib import Path

from morphstore.errors import InputError
from morphstore.tasks.text import filled_lines


def count_words(path: Path) -> Counter[str]:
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
