"""Task files: a sentence, its target, the target's index and a label on each line, unquoted."""

import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from morphstore.errors import InputError
from morphstore.tasks.task import Example
from morphstore.tasks.text import read_lines

_COLUMNS = "the sentence, the target word, its index from 0 and the label"


def read_examples(path: Path, classes: set[str] | None = None) -> tuple[Example, ...]:
    """A split's examples. For dev and test, `classes` holds the labels seen in training."""
    examples = []
    lines = list(_lines(path))
    _refuse_quoting(path, lines)
    for number, fields in lines:
        try:
            example = _parse(fields)
        except ValueError as error:
            raise InputError(f"{path}:{number}: {error}") from None
        if classes is not None and example.label not in classes:
            known = ", ".join(sorted(classes)[:20]) + (", ..." if len(classes) > 20 else "")
            raise InputError(
                f"{path}:{number}: the label {example.label!r} is not in train.tsv, which has "
                f"{known}. Correct it, drop the line, or add training examples with that label."
            )
        examples.append(example)
    if not examples:
        raise InputError(f"{path}: there are no examples. Each line needs {_COLUMNS}.")
    return tuple(examples)


def write_examples(path: Path, examples: Iterable[Example]) -> None:
    lines = (f"{' '.join(e.words)}\t{e.words[e.target]}\t{e.target}\t{e.label}\n" for e in examples)
    path.write_text("".join(lines), encoding="utf-8")


def _lines(path: Path) -> Iterator[tuple[int, list[str]]]:
    # str.splitlines and str.split() would also cut at U+2028 or a no-break space inside a word.
    for number, line in read_lines(path):
        if line.strip():
            yield number, [field.strip(" ") for field in line.rstrip("\t ").split("\t")]


def _refuse_quoting(path: Path, lines: list[tuple[int, list[str]]]) -> None:
    """Spreadsheets quote a sentence that has a comma or a quotation mark, and double its marks.

    Real sentences may start and end with one too, so every line with a mark must look quoted.
    """
    marked = [(number, fields) for number, fields in lines if '"' in fields[0]]
    if marked and all(_looks_quoted(fields) for _, fields in marked):
        raise InputError(
            f"{path}:{marked[0][0]}: the sentence looks quoted, as a spreadsheet saves it. "
            "Save the file with no quoting, and with spaces round any real quotation mark."
        )


def _looks_quoted(fields: list[str]) -> bool:
    inside = re.fullmatch(r'"(?! )((?:[^"]|"")*)"', fields[0])
    return inside is not None and (bool(set(inside[1]) & {",", '"'}) or fields[-1].startswith('"'))


def _parse(fields: list[str]) -> Example:
    if len(fields) != 4:
        remedy = (
            "Separate them with tabs, and remove any title or comment."
            if len(fields) == 1
            else "Remove the extra columns; offsets to mask are not read."
            if len(fields) > 4
            else "Add the missing ones."
        )
        raise ValueError(f"expected 4 columns ({_COLUMNS}) but found {len(fields)}. {remedy}")
    sentence, target, index, label = fields
    if not index.isdecimal():
        raise ValueError(
            f"the index in column 3 is {index!r}, not a whole number from 0. "
            f"The columns are {_COLUMNS}, with no header line."
        )
    words = tuple(sys.intern(word) for word in sentence.split(" ") if word)
    position = int(index)
    if words[position : position + 1] != (target,):
        raise ValueError(_misplaced(words, target, position))
    return Example(words, position, label.strip())


def _misplaced(words: tuple[str, ...], target: str, index: int) -> str:
    if index < len(words):
        cause = f"word {index} is {words[index]!r}, not the target {target!r}."
    else:
        cause = f"index {index} is past the end of a sentence of {len(words)} words."
    if index > 0 and words[index - 1 : index] == (target,):
        return f"{cause} Indices count from 0, so use {index - 1}."
    if target in words:
        return f"{cause} The target is at index {words.index(target)}."
    return f"{cause} The target must be one of the sentence's words, which spaces separate."
