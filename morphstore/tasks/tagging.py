"""Tagging files: a word, a tab and its tag on each line, and a blank line between sentences."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from morphstore.errors import InputError
from morphstore.tasks import limits
from morphstore.tasks.task import Example
from morphstore.tasks.text import read_lines

UNTAGGED = "_"  # such a word is context, and no target

Tagged = Sequence[tuple[str, str]]


def read_tagging(path: Path) -> tuple[Example, ...]:
    """An example for each tagged word."""
    examples: list[Example] = []
    for sentence in _sentences(path):
        words = tuple(word for word, _ in sentence)
        examples += (Example(words, i, t) for i, (_, t) in enumerate(sentence) if t != UNTAGGED)
    return tuple(examples)


def write_tagging(path: Path, sentences: Iterable[Tagged]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for sentence in sentences:
            file.writelines([*(f"{word}\t{tag}\n" for word, tag in sentence), "\n"])


def _sentences(path: Path) -> Iterator[Tagged]:
    sentence: list[tuple[str, str]] = []
    for number, line in read_lines(path):
        if not line.strip("\t "):
            if sentence:
                yield sentence
            sentence = []
            continue
        word, _, tag = line.partition("\t")
        sentence.append((sys.intern(word), sys.intern(tag)))
        if len(sentence) > limits.SENTENCE_WORDS:
            raise InputError(f"{path}:{number}: the sentence is too long.")
    if sentence:
        yield sentence
