"""Scores of predictions."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# The prediction of a learner whose answer is none of the task's labels. It is always wrong.
NO_LABEL = -1


def accuracy(labels: NDArray[np.int32], predictions: NDArray[np.int32]) -> float:
    return float(np.mean(labels == predictions))


def macro_f1(labels: NDArray[np.int32], predictions: NDArray[np.int32]) -> float:
    """The mean F1 of the classes that occur among the labels or the predictions."""
    occurrences = np.bincount(np.concatenate([labels, predictions[predictions != NO_LABEL]]))
    hits = np.bincount(labels[labels == predictions], minlength=len(occurrences))
    present = occurrences > 0
    return float(np.mean(2 * hits[present] / occurrences[present]))


class EntityScores(NamedTuple):
    precision: float
    recall: float
    f1: float


def are_entity_tags(tags: Sequence[str]) -> bool:
    """BIO or BIOES, where 1 or U may stand for S, and L for E. Types are optional beside O."""
    typed = "?" if "O" in tags else ""
    return all(re.fullmatch(f"O|[BIES1UL](-.+){typed}", tag) for tag in tags)


def entity_scores(
    tags: Sequence[str],
    labels: NDArray[np.int32],
    predictions: NDArray[np.int32],
    follows: NDArray[np.bool_],
) -> EntityScores:
    """Over exact spans and types. `follows` says whether each word directly follows the last.

    As in CoNLL's scorer, a tag that cannot continue the entity before it starts one.
    """
    true, predicted = (_entities(tags, sequence, follows) for sequence in (labels, predictions))
    hits = len(true & predicted)
    return EntityScores(
        hits / max(len(predicted), 1),
        hits / max(len(true), 1),
        2 * hits / max(len(true) + len(predicted), 1),
    )


def entity_counts(
    tags: Sequence[str],
    labels: NDArray[np.int32],
    predictions: NDArray[np.int32],
    follows: NDArray[np.bool_],
) -> NDArray[np.int64]:
    """(2, words): the numerator and the denominator of entity F1, at each entity's first word."""
    true, predicted = (_entities(tags, sequence, follows) for sequence in (labels, predictions))

    def count(entities: set[tuple[int, int, str]]) -> NDArray[np.intp]:
        starts = np.array([start for start, _, _ in entities], int)
        return np.bincount(starts, minlength=len(labels))

    return np.array([2 * count(true & predicted), count(true) + count(predicted)])


def _entities(
    tags: Sequence[str], sequence: NDArray[np.int32], follows: NDArray[np.bool_]
) -> set[tuple[int, int, str]]:
    """Each one's first word, last word and type."""
    prefixes = np.where(sequence == NO_LABEL, "O", np.array([tag[0] for tag in tags])[sequence])
    types = np.array([tag[2:] for tag in tags])[sequence]
    joined = np.isin(prefixes[:-1], ["B", "I"]) & np.isin(prefixes[1:], ["I", "E", "L"])
    joined &= follows[1:] & (types[:-1] == types[1:])
    starts = np.flatnonzero((prefixes != "O") & ~np.append(False, joined))
    ends = np.flatnonzero((prefixes != "O") & ~np.append(joined, False))
    return set(zip(starts.tolist(), ends.tolist(), types[starts].tolist(), strict=True))
