"""The rows that examples read: one for each word of each span, or one for a whole sentence.

The reads of a task of single words are its examples, so nothing here is needed for one.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from morphstore.store.rows import Indices
from morphstore.tasks.examples import TASKS_AT_HAND
from morphstore.tasks.task import Task
from morphstore.views.perturbations import Perturbation


class Reads(NamedTuple):
    """By example, then by span, and then from left to right."""

    owners: Indices  # each read's example
    counts: Indices  # (examples, spans)
    bounds: Indices  # (examples, spans, 2). A sentence is one span.
    lengths: Indices  # of the examples' sentences

    def shown(self, perturbation: Perturbation) -> NDArray[np.bool_]:
        """Whether each word of each example is kept, end to end."""
        examples = np.arange(len(self.lengths)).repeat(self.lengths)
        places = np.arange(len(examples)) - self.starts[examples]
        return perturbation.shows_around(places, self.bounds[examples], examples)

    @property
    def starts(self) -> Indices:
        """Of each example's words in `shown`."""
        return np.cumsum(self.lengths) - self.lengths


@lru_cache(maxsize=TASKS_AT_HAND)
def reads_of(task: Task) -> Reads:
    examples = task.examples
    bounds = np.array([example.extents for example in examples], np.intp)
    counts = np.diff(bounds)[:, :, 0]
    counts = np.ones_like(counts) if task.kind == "sentence" else counts
    lengths = np.array([len(example.words) for example in examples], np.intp)
    return Reads(np.arange(len(examples)).repeat(counts.sum(axis=1)), counts, bounds, lengths)
