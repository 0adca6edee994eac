"""A lookup by word ending: how much of a task the target's last letters solve, with no model."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from morphstore.tasks.examples import Example
from morphstore.tasks.forms import form_key
from morphstore.tasks.task import Task

# Longer than nearly any chain of suffixes. Beyond it, an ending is the word itself.
_LONGEST = 8

_Pairs = Counter[tuple[str, str]]  # how often each form has each label


class EndingLookup(NamedTuple):
    length: int  # the longest ending that it uses, chosen on dev
    test_accuracy: float


def ending_lookup(task: Task) -> EndingLookup:
    """Answer with the commonest train label of the target's longest ending that train has.

    The empty ending is the majority baseline. As there, a tie scores the mean over its labels.
    """
    train, dev, test = map(_pairs, (task.train, task.dev, task.test))
    labels: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for (form, label), count in train.items():
        for ending in _endings(form, _LONGEST):
            labels[ending][label] += count
    answers = {ending: _commonest(counts) for ending, counts in labels.items()}
    length = max(range(1, _LONGEST + 1), key=lambda length: _accuracy(dev, answers, length))
    return EndingLookup(length, _accuracy(test, answers, length))


def _pairs(examples: Sequence[Example]) -> _Pairs:
    """A target that the task masks shows no ending."""
    return Counter(("" if e.hides_target else form_key(e.form), e.label) for e in examples)


def _endings(form: str, length: int) -> list[str]:
    """The longest first."""
    return [form[start:] for start in range(max(0, len(form) - length), len(form) + 1)]


def _commonest(counts: Counter[str]) -> set[str]:
    most = max(counts.values())
    return {label for label, count in counts.items() if count == most}


def _accuracy(pairs: _Pairs, answers: Mapping[str, set[str]], length: int) -> float:
    correct = 0.0
    for (form, label), count in pairs.items():
        tied = next(answers[ending] for ending in _endings(form, length) if ending in answers)
        correct += count * (label in tied) / len(tied)
    return correct / pairs.total()
