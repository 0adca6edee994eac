"""What could make a task's scores mislead: imbalance, overlap between splits, repeated examples."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from morphstore.tasks.task import SPLITS, Task


class Repeats(NamedTuple):
    """Counts of examples. Two ask the same if their sentence, target and masks are equal."""

    duplicates: int  # that ask the same as an earlier one, and have its label
    conflicts: int  # that ask the same as one with another label
    leaks: int  # in dev and test, that ask the same as one in train


def class_counts(task: Task) -> dict[str, list[int]]:
    """Each class's examples in train, dev and test, the commonest in train first."""
    splits = [Counter(example.label for example in getattr(task, split)) for split in SPLITS]
    classes = sorted(task.classes, key=lambda label: -splits[0][label])
    return {label: [split[label] for split in splits] for label in classes}


def imbalance(counts: Sequence[int]) -> float:
    """The commonest class over the rarest, of those that a split has."""
    return max(counts) / min(filter(None, counts))


def shared_forms(task: Task) -> dict[tuple[str, str], int]:
    """How many target forms each pair of splits has in common."""
    forms = {split: {e.words[e.target] for e in getattr(task, split)} for split in SPLITS}
    return {(a, b): len(forms[a] & forms[b]) for a, b in combinations(SPLITS, 2)}


def repeats(task: Task) -> Repeats:
    # A tagged sentence's examples share one tuple of words, which is hashed once and not for each.
    numbers: dict[tuple[str, ...], int] = {}
    tuples = {id(example.words): example.words for example in task.examples}
    number = {key: numbers.setdefault(words, len(numbers)) for key, words in tuples.items()}
    questions = [(number[id(e.words)], e.target, e.masked) for e in task.examples]

    answers = defaultdict(set)
    for question, example in zip(questions, task.examples, strict=True):
        answers[question].add(example.label)
    train = set(questions[: len(task.train)])
    return Repeats(
        duplicates=len(questions) - sum(map(len, answers.values())),
        conflicts=sum(len(answers[question]) > 1 for question in questions),
        leaks=sum(question in train for question in questions[len(task.train) :]),
    )
