"""A quick reader for tasks that are exactly in the authors' four columns, as most are.

It reports nothing. At the first irregularity it gives up, and the general reader takes over.
"""

import sys
from collections.abc import Mapping
from pathlib import Path

from morphstore.tasks import limits
from morphstore.tasks.layout import are_quoted
from morphstore.tasks.partition import Splits
from morphstore.tasks.task import Example

# A file is read whole here, so one that is far too large to be a task must not be.
_MOST_BYTES = 64 << 20


def read_clean(files: Mapping[str, Path]) -> Splits | None:
    try:
        splits = {split: _examples(path) for split, path in files.items()}
    except (OSError, ValueError, IndexError):
        return None
    labels = {split: {example.label for example in own} for split, own in splits.items()}
    classes = set().union(*labels.values())
    bare = all(label and label == label.strip() for label in classes)
    complete = classes == labels["train"] and 2 <= len(classes) <= limits.CLASSES
    return splits if bare and complete else None


def _examples(path: Path) -> tuple[Example, ...]:
    if path.stat().st_size > _MOST_BYTES:
        raise ValueError
    text = path.read_bytes().decode()
    lines = text.removesuffix("\n").split("\n")
    unusual = any(mark in text for mark in "\ufeff\0\r")
    if unusual or max(map(len, lines)) > limits.LINE_CHARACTERS or are_quoted(lines):
        raise ValueError
    examples = []
    for line in lines:
        sentence, target, index, label = line.split("\t")
        words, place = tuple(map(sys.intern, sentence.split(" "))), int(index)
        regular = index == str(abs(place)) and words[place] == target and "" not in words
        if not regular or len(words) > limits.SENTENCE_WORDS:
            raise ValueError
        examples.append(Example(words, place, label))
    return tuple(examples)
