"""Scores from what a probe made of each test example."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from morphstore import correlations

# The prediction of a learner whose answer is none of the task's labels. It is always wrong.
NO_LABEL = -1

# For each test example the index of a class, or one float, or a line of floats. Those of several
# probes have the probes as their first axis.
Outcomes = NDArray[Any]
Parts = tuple[NDArray[Any], NDArray[Any]]
Among = NDArray[np.bool_] | slice  # some of the test examples
EVERY = slice(None)

_Entity = tuple[int, int, str]  # its first word, last word and type


class Metric(ABC):
    """How outcomes on a task's test examples are scored. A score is at most 1, which is best."""

    name: ClassVar[str]
    slug: ClassVar[str]  # its name within a file's
    column: ClassVar[str]  # the main score's name among `scores`
    dev_column: ClassVar[str | None] = "dev_accuracy"  # what `best` goes by
    further: ClassVar[tuple[str, ...]] = ()  # a result's other scores that a report reads
    floor: ClassVar[float] = 0  # the worst score
    trivial: ClassVar[str] = "the majority label"  # the answer that needs no input
    predicts: ClassVar[str] = "classes"  # what a learner and its head must be able to predict
    defaults: ClassVar[Mapping[str, Any]] = {}  # of settings, where they are not the usual ones

    @abstractmethod
    def parts(self, outcomes: Outcomes) -> Parts:
        """Hits and totals of several probes, broadcastable to (probes, examples).

        A probe's score is the sum of its hits over the sum of its totals. Intervals take it that
        the score would move as that ratio does if an example counted twice.
        """

    def grouped(self, outcomes: Outcomes, groups: Sequence[Among]) -> Iterator[Parts]:
        """The `parts` of each group of examples. Its totals are all 0 if it has no score."""
        hits, totals = self.parts(outcomes)
        return ((hits[..., among], totals[..., among]) for among in groups)

    @abstractmethod
    def scores(self, outcomes: Outcomes) -> dict[str, float]:
        """One probe's columns."""

    @abstractmethod
    def shown(self, outcomes: Outcomes) -> dict[str, NDArray[Any]]:
        """The columns of `results --examples`, from the probes of one condition."""

    def mistakes(self, outcomes: Outcomes) -> NDArray[np.intp]:
        """The examples that one probe gets wrong. If some are worse, those come first."""
        hits, totals = self.plain.parts(outcomes[None])
        return np.flatnonzero(hits < totals)

    @property
    def plain(self) -> "Metric":
        """The nearest metric whose totals do not depend on the outcomes, as a game needs."""
        return self


@dataclass(frozen=True, eq=False)
class Accuracy(Metric):
    name = slug = "accuracy"
    column = "test_accuracy"

    labels: NDArray[np.int32]
    classes: Sequence[str] = ()

    def parts(self, outcomes: Outcomes) -> Parts:
        return outcomes == self.labels, np.ones(len(self.labels), np.int64)

    def scores(self, outcomes: Outcomes) -> dict[str, float]:
        """F1 is the mean over classes."""
        return {
            "test_accuracy": accuracy(self.labels, outcomes),
            "test_f1": macro_f1(self.labels, outcomes),
        }

    def shown(self, outcomes: Outcomes) -> dict[str, NDArray[Any]]:
        """The commonest prediction. On a tie, that of the earliest seed."""
        votes = np.array([(outcomes == line).sum(axis=0) for line in outcomes])
        chosen = np.take_along_axis(outcomes, votes.argmax(axis=0)[None], axis=0)[0]
        names = np.array([*self.classes, None], object)  # NO_LABEL takes the last
        return {"prediction": names[chosen], "correct": (outcomes == self.labels).mean(axis=0)}


@dataclass(frozen=True, eq=False)
class EntityF1(Metric):
    """Of words that are tagged with entities."""

    name = "entity F1"
    slug = "entity_f1"
    column = "test_f1"

    labels: NDArray[np.int32]
    tags: Sequence[str]
    follows: NDArray[np.bool_]  # whether each word directly follows the last

    @property
    def plain(self) -> Metric:
        return Accuracy(self.labels, self.tags)

    def shown(self, outcomes: Outcomes) -> dict[str, NDArray[Any]]:
        return self.plain.shown(outcomes)

    def parts(self, outcomes: Outcomes) -> Parts:
        """An entity counts at its first word."""
        found = [self._entities(own) for own in outcomes]
        true = self._entities(self.labels)
        hits = [2 * self._starts(true & own) for own in found]
        return np.array(hits), self._starts(true) + np.array([self._starts(own) for own in found])

    def scores(self, outcomes: Outcomes) -> dict[str, float]:
        """Over exact spans and types."""
        true, found = self._entities(self.labels), self._entities(outcomes)
        hits = len(true & found)
        return {
            "test_accuracy": accuracy(self.labels, outcomes),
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


@dataclass(frozen=True, eq=False)
class Correlation(Metric):
    """Of predicted numbers with the true ones. Predictions that are all alike have none: 0."""

    name = "Spearman's correlation"
    slug = "spearman"
    column = "test_spearman"
    dev_column = "dev_spearman"
    floor = -1
    trivial = "the mean value"
    predicts = "numbers"
    defaults: ClassVar[Mapping[str, Any]] = {"head": "ridge"}

    values: NDArray[np.float64]

    def parts(self, outcomes: Outcomes) -> Parts:
        """A correlation is no ratio of sums, but it is the mean of its pseudo-values."""
        hits = np.array([correlations.pseudo_values(self.values, line) for line in outcomes])
        return hits, np.full(len(self.values), int(np.ptp(self.values) > 0))

    def grouped(self, outcomes: Outcomes, groups: Sequence[Among]) -> Iterator[Parts]:
        """Each group has ranks of its own."""
        return (Correlation(self.values[among]).parts(outcomes[:, among]) for among in groups)

    def scores(self, outcomes: Outcomes) -> dict[str, float]:
        return {
            "test_pearson": correlations.pearson(self.values, outcomes),
            "test_spearman": correlations.spearman(self.values, outcomes),
            "test_r2": correlations.explained(self.values, outcomes),
        }

    def shown(self, outcomes: Outcomes) -> dict[str, NDArray[Any]]:
        prediction = outcomes.mean(axis=0)
        return {"prediction": prediction, "error": prediction - self.values}

    def mistakes(self, outcomes: Outcomes) -> NDArray[np.intp]:
        sizes = np.abs(outcomes - self.values)
        return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]


def of_labels(labels: NDArray[Any]) -> Metric:
    """For bare class indices or numbers."""
    return Correlation(labels) if labels.dtype.kind == "f" else Accuracy(labels)


@dataclass(frozen=True, eq=False)
class Preference(Metric):
    """From the log-probabilities of each pair's good and bad sentence. A tie counts a half.

    The classes weigh the same, or the more frequent form would win with no context.
    """

    name = slug = "accuracy"
    column = "test_accuracy"
    dev_column = None
    trivial = "chance"
    predicts = "pairs"

    labels: NDArray[np.int32]

    def parts(self, outcomes: Outcomes) -> Parts:
        counts = np.bincount(self.labels)
        weights = len(self.labels) / np.count_nonzero(counts) / counts[self.labels]
        return self._right(outcomes) * weights, weights

    def scores(self, outcomes: Outcomes) -> dict[str, float]:
        hits, totals = self.parts(outcomes)
        return {
            "test_accuracy": float(hits.sum() / totals.sum()),
            "test_log_probability": float(outcomes[:, 0].mean()),
        }

    def shown(self, outcomes: Outcomes) -> dict[str, NDArray[Any]]:
        good, bad = outcomes.mean(axis=0).T
        right = self._right(outcomes).mean(axis=0)
        return {"correct": right, "log_probability": good, "log_probability_bad": bad}

    @staticmethod
    def _right(outcomes: Outcomes) -> NDArray[np.float64]:
        return np.asarray((np.sign(outcomes[..., 0] - outcomes[..., 1]) + 1) / 2)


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
