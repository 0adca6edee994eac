"""The scorings. Each makes a sentence's score the sum of its answers to some questions."""

from typing import NamedTuple

import numpy as np

from morphstore.store.rows import Indices
from morphstore.views.perturbations import Sentence

UNSCORED = -1

Answers = dict[bytes, float]  # by a digest of the question


class Stimulus(NamedTuple):
    """A sentence to score. Its masked words are read, and are not scored."""

    words: Sentence
    target: int = 0
    text: bool = True  # it is running text, and not cut into words as a task's sentences are


class Tokens(NamedTuple):
    ids: Indices  # with the special ones round the sentence
    words: Indices  # a number that the pieces of one word share, or UNSCORED
    target: range  # the places of its pieces


class Question(NamedTuple):
    """How likely is a token, by the model's output at one place of what it reads?"""

    ids: bytes
    place: int
    token: int


def resolved(scoring: str, causal: bool, text: bool) -> str | None:
    """What `auto` stands for, or the scoring itself. None if it does not suit the model."""
    if scoring == "auto":
        return "causal" if causal else "word-l2r" if text else "target"
    return scoring if scoring == "target" or causal == (scoring == "causal") else None


def questions_of(tokens: Tokens, scoring: str, mask: int | None) -> list[Question]:
    """A causal model has no `mask`. It reads what is before a token, so the first has no score."""
    ids, words, target = tokens
    places = target if scoring == "target" else np.flatnonzero(words != UNSCORED).tolist()
    if mask is None:
        return [Question(ids[:at].tobytes(), at - 1, int(ids[at])) for at in places if at]
    questions = []
    for at in places:
        read = ids.copy()
        read[at] = mask
        if scoring == "target":
            read[at : target.stop] = mask
        elif scoring == "word-l2r":
            read[at:][words[at:] == words[at]] = mask
        questions.append(Question(read.tobytes(), at, int(ids[at])))
    return questions
