"""Scores of predictions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

# The prediction of a learner whose answer is none of the task's labels. It is always wrong.
NO_LABEL = -1

Parts = tuple[NDArray[np.bool_] | NDArray[np.int64], NDArray[np.int64]]
_Entity = tuple[int, int, str]  # its first word, last word and type


@dataclass(frozen=True, eq=False)
class Accuracy:
    """A task's main score, on its test examples. `column` is its name among `scores`."""

    name: ClassVar[str] = "accuracy"
    column: ClassVar[str] = "test_accuracy"

    labels: NDArray[np.int32]

    def parts(self, predictions: NDArray[np.int32]) -> Parts:
        """Hits and totals, from (probes, examples) and broadcastable to it.

        The score of any of the examples is the sum of their hits over the sum of their totals.
        """
        return predictions == self.labels, np.ones(len(self.labels), np.int64)

    def scores(self, predictions: NDArray[np.int32]) -> dict[str, float]:
        """Of one probe. F1 is the mean over classes."""
        return {
            "test_accuracy": accuracy(self.labels, predictions),
            "test_f1": macro_f1(self.labels, predictions),
        }


@dataclass(frozen=True, eq=False)
class EntityF1:
    """The main score of words that are tagged with entities. Its methods are as `Accuracy`'s."""

    name: ClassVar[str] = "entity F1"
    column: ClassVar[str] = "test_f1"

    labels: NDArray[np.int32]
    tags: Sequence[str]
    follows: NDArray[np.bool_]  # whether each word directly follows the last

    def parts(self, predictions: NDArray[np.int32]) -> Parts:
        """An entity counts at its first word."""
        found = [self._entities(own) for own in predictions]
        true = self._entities(self.labels)
        hits = [2 * self._starts(true & own) for own in found]
        return np.array(hits), self._starts(true) + np.array([self._starts(own) for own in found])

    def scores(self, predictions: NDArray[np.int32]) -> dict[str, float]:
        """Over exact spans and types."""
        true, found = self._entities(self.labels), self._entities(predictions)
        hits = len(true & found)
        return {
            "test_accuracy": accuracy(self.labels, predictions),
            "test_f1": 2 * hits / max(len(true) + len(found), 1),
            "test_precision": hits / max(len(found), 1),
            "test_recall": hits / max(len(true), 1),
        }

    def _starts(self, entities: set[_Entity]) -> NDArray[np.int64]:
        starts = np.array([start for start, _, _ in entities], int)
        return np.bincount(starts, minlength=len(self.labels))

    def _entities(self, sequence: NDArray[np.int32]) -> set[_Entity]:
        """As in CoNLL's scorer, a tag that cannot continue the entity before it starts one."""
        letters = np.array([tag[0] for tag in self.tags])
        prefixes = np.where(sequence == NO_LABEL, "O", letters[sequence])
        types = np.array([tag[2:] for tag in self.tags])[sequence]
        joined = np.isin(prefixes[:-1], ["B", "I"]) & np.isin(prefixes[1:], ["I", "E", "L"])
        joined &= self.follows[1:] & (types[:-1] == types[1:])
        starts = np.flatnonzero((prefixes != "O") & ~np.append(False, joined))
        ends = np.flatnonzero((prefixes != "O") & ~np.append(joined, False))
        return set(zip(starts.tolist(), ends.tolist(), types[starts].tolist(), strict=True))


Metric = Accuracy | EntityF1


def accuracy(labels: NDArray[np.int32], predictions: NDArray[np.int32]) -> float:
    return float(np.mean(labels == predictions))


def macro_f1(labels: NDArray[np.int32], predictions: NDArray[np.int32]) -> float:
    """The mean F1 of the classes that occur among the labels or the predictions."""
    occurrences = np.bincount(np.concatenate([labels, predictions[predictions != NO_LABEL]]))
    hits = np.bincount(labels[labels == predictions], minlength=len(occurrences))
    present = occurrences > 0
    return float(np.mean(2 * hits[present] / occurrences[present]))


def are_entity_tags(tags: Sequence[str]) -> bool:
    """BIO or BIOES, where 1 or U may stand for S, and L for E. Types are optional beside O."""
    typed = "?" if "O" in tags else ""
    return all(re.fullmatch(f"O|[BIES1UL](-.+){typed}", tag) for tag in tags)
