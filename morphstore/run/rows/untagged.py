"""Storing the rows of a tagging task's untagged words, since its sentences are run anyway.

In a treebank they are the multiword tokens. A task over the trees reads them, and would otherwise
run every sentence that has one again.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import compress

from morphstore.run.rows.rowset import RowSet
from morphstore.store.root import Store
from morphstore.store.rows import Indices
from morphstore.tasks.examples import sentence_starts
from morphstore.tasks.task import Task
from morphstore.views.perturbations import Perturbation

# For each tagged word. Where more are untagged, the task is about a few words and not the text.
_MOST_UNTAGGED = 0.25


def widened(
    rowset: RowSet, missing: Indices, store: Store, layers: Sequence[int]
) -> tuple[RowSet, Indices]:
    """The rows to store in place of the missing ones, and their rowset."""
    whole = (v.perturbation == Perturbation() and rowset.rows[v].min() >= 0 for v in rowset.views)
    if len(missing) and rowset.task.tagging and all(whole) and (task := _every_word(rowset.task)):
        wide = RowSet.of(task, rowset.encoder, dict.fromkeys(rowset.rows, len(task.train)))
        return wide, wide.missing(store, layers)
    return rowset, missing


@lru_cache(maxsize=1)
def _every_word(task: Task) -> Task | None:
    firsts = list(compress(task.examples, sentence_starts(task.examples)))
    untagged = sum(len(first.words) for first in firsts) - len(task.examples)
    if not 0 < untagged <= _MOST_UNTAGGED * len(task.examples):
        return None
    words = [first._replace(anchor=n) for first in firsts for n in range(len(first.words))]
    return Task(task.name, words, (), (), tagging=True)
