"""What could make a task's scores mislead: imbalance, overlap between splits, repeated examples."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from morphstore.progress import counted
from morphstore.tasks.examples import questions_of
from morphstore.tasks.forms import form_key
from morphstore.tasks.task import SPLITS, Task

COPIED_REMEDY = (
    "Give each split examples of its own. Dev may be left out, and one table with no split column "
    "is split for you. `morphstore audit` counts what is shared."
)


class Repeats(NamedTuple):
    """Counts of examples. Two ask the same if they agree in sentence, target and masks."""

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
    spelled = {split: {e.form for e in getattr(task, split)} for split in SPLITS}
    forms = {split: set(map(form_key, own)) for split, own in spelled.items()}
    return {(a, b): len(forms[a] & forms[b]) for a, b in combinations(SPLITS, 2)}


def repeats(task: Task) -> Repeats:
    questions = questions_of(task.examples)
    answers = defaultdict(set)
    for question, example in zip(questions, task.examples, strict=True):
        answers[question].add(example.label)
    return Repeats(
        duplicates=len(questions) - sum(map(len, answers.values())),
        conflicts=sum(len(answers[question]) > 1 for question in questions),
        leaks=leaked(task) + task.leaks["dev", "train"],
    )


def leaked(task: Task) -> int:
    """How many test examples train has too. This builds no words, and is counted once."""
    return task.leaks["test", "train"]


def copied_split(task: Task) -> str | None:
    """Why the task's scores would mean nothing, if most of one split is in another."""
    for (split, other), count in task.leaks.items():
        if 2 * count > (size := len(getattr(task, split))):
            return (
                f"{task.name}: {count:,} of {counted(size, f'{split} example')} are in {other} "
                f"too, so a {split} score would not be one on new examples"
            )
    return None
