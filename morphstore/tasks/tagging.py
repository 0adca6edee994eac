"""Tagging files: a word, a tab and its tag on each line, and a blank line between sentences."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from morphstore import metrics
from morphstore.errors import InputError
from morphstore.progress import counted, log
from morphstore.tasks import limits
from morphstore.tasks.examples import Example
from morphstore.tasks.text import Line, read_lines

UNTAGGED = "_"  # such a word is context, and no target

_WORDS = "(word|token|form|text)s?"
_SCHEME = "[ux]?pos|part.of.speech|ner?|entity|bio|bioes|iob2?"
_TAGS = f"({_SCHEME}|((gold|{_SCHEME})[-_ ]?)?(tag|label|class))s?"
_HEADER = re.compile(rf"\W*{_WORDS}\W+{_TAGS}\W*", re.IGNORECASE)
_REVERSED_HEADER = re.compile(rf"\W*{_TAGS}\W+{_WORDS}\W*", re.IGNORECASE)
# In fewer words, any tag may occur only once, and tags may outnumber forms.
_TELLING_WORDS = 100
# A spreadsheet quotes a comma, and a word with a quotation mark, which it doubles.
_QUOTED_WORD = re.compile(r'","|"[^"]*(""[^"]*)+"')
_DOCUMENT = "-DOCSTART-"
_LAYOUT = "Put a word, a tab and its tag on each line, and a blank line between sentences."

Tagged = Sequence[tuple[str, str]]


class _TaggedWord(NamedTuple):
    number: int
    word: str
    tag: str


def read_tagging(path: Path, spelled: Callable[[str], str] = str) -> tuple[Example, ...]:
    """An example for each tagged word. Those of a sentence share its tuple of words."""
    examples: list[Example] = []
    first_lines: dict[str, int] = {}  # of each tag
    for sentence in _sentences(path):
        words = tuple(line.word for line in sentence)
        for target, line in enumerate(sentence):
            if line.tag != UNTAGGED:
                examples.append(Example(words, target, spelled(line.tag)))
                first_lines.setdefault(line.tag, line.number)
        if len(first_lines) > limits.CLASSES:
            raise InputError(
                f"{path}:{sentence[-1].number}: there are more than {limits.CLASSES:,} tags. "
                "Check that the word comes first and the tag second."
            )
    if not examples:
        raise InputError(f"{path}: there is no tagged word. {_LAYOUT}")
    _check_columns(path, examples, first_lines)
    _check_entity_tags(path, first_lines)
    return tuple(examples)


def write_tagging(path: Path, sentences: Iterable[Tagged]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for sentence in sentences:
            file.writelines([*(f"{word}\t{tag}\n" for word, tag in sentence), "\n"])


def _sentences(path: Path) -> Iterator[list[_TaggedWord]]:
    sentence: list[_TaggedWord] = []
    tabbed = any("\t" in text for _, text in _body(path))  # a word may then hold a space
    for number, text in _body(path):
        if not text:
            if sentence:
                yield sentence
            sentence = []
        elif len(sentence) == limits.SENTENCE_WORDS:
            raise InputError(
                f"{path}:{sentence[0].number}: this sentence has more than "
                f"{limits.SENTENCE_WORDS:,} words. Put a blank line between sentences."
            )
        else:
            sentence.append(_parse(path, number, text, tabbed))
    if sentence:
        yield sentence


def _body(path: Path) -> Iterator[Line]:
    """Lines without their padding, a header, or the marks between CoNLL's documents."""
    started, header = False, None
    for number, line in read_lines(path):
        text = line.rstrip("\t ")
        if text and not started:
            if _REVERSED_HEADER.fullmatch(text):
                raise InputError(f"{path}:{number}: the tag's column comes first. {_LAYOUT}")
            started, header = True, text if _HEADER.fullmatch(text) else None
        bare = text.removeprefix("\ufeff")  # joined files repeat the mark, and the header
        yield number, "" if bare == header or bare.startswith(_DOCUMENT) else text


def _parse(path: Path, number: int, text: str, tabbed: bool) -> _TaggedWord:
    fields = [f.strip(" ") for f in text.split("\t")] if tabbed else re.findall("[^ ]+", text)
    if len(fields) != 2 or not all(fields):
        found = (
            "the word is empty"
            if len(fields) == 2
            else f"found {counted(len(fields), 'column')}, not 2"
        )
        raise InputError(f"{path}:{number}: {found}. {_LAYOUT} Remove any title or comment.")
    word, tag = fields
    if _QUOTED_WORD.fullmatch(word):
        word = word[1:-1].replace('""', '"')
    if len(tag) > 2 and tag[0] == tag[-1] == '"':
        raise InputError(
            f"{path}:{number}: this looks quoted, as a spreadsheet saves it. "
            "Save the file with no quoting."
        )
    return _TaggedWord(number, sys.intern(word.replace(" ", "_")), sys.intern(tag.strip()))


def _check_columns(path: Path, examples: Sequence[Example], first_lines: dict[str, int]) -> None:
    """An unknown header and swapped columns both read as words and tags."""
    if len(examples) < _TELLING_WORDS:
        return
    first = examples[0].label
    if len(first_lines) > len({e.words[e.target] for e in examples}):
        log.warning(f"{path}: it has more tags than forms. Check that the word comes first.")
    elif examples[0].target == 0 and sum(example.label == first for example in examples) == 1:
        log.warning(
            f"{path}:{first_lines[first]}: no other word has the tag {first!r}. If this line is "
            "a header or a title, remove it."
        )


def _check_entity_tags(path: Path, first_lines: dict[str, int]) -> None:
    """One mistyped tag would turn entity-level F1 into another score."""
    others = [tag for tag in first_lines if not metrics.are_entity_tags(["O", tag])]
    if others and any(re.match("[BI][-_].", tag, re.IGNORECASE) for tag in first_lines):
        log.warning(
            f"{path}:{first_lines[others[0]]}: {others[0]!r} is no BIO or BIOES tag, so F1 is a "
            "mean over tags and not over entities. Write O, or a prefix and a type, such as B-PER."
        )
