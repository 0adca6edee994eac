"""Which rows a disk budget keeps: the unperturbed ones, and then those that most views read."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from morphstore.run.rows.rowset import RowSet
from morphstore.store.rows import Indices
from morphstore.views.perturbations import Perturbation

# Above any count of views, since nearly every later study reads these rows too.
_UNPERTURBED = 1 << 30


def worth(rowset: RowSet) -> Indices:
    """Of each row."""
    views = np.zeros(len(rowset), np.intp)
    for view in rowset.rows:
        views[rowset.rows_of(view)] += _UNPERTURBED if view.perturbation == Perturbation() else 1
    return np.minimum(views, _UNPERTURBED)


def tally(rowset: RowSet, missing: Indices) -> Counter[int]:
    """How many of the missing rows have each worth."""
    values, counts = np.unique(worth(rowset)[missing], return_counts=True)
    return Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))


def share_out(room: int, tallies: Sequence[Counter[int]], row_bytes: Sequence[int]) -> list[int]:
    """How many rows each task and model may store. Among equals, the earlier goes first."""
    shares = [0] * len(tallies)
    for value in sorted(set().union(*tallies), reverse=True):
        for number, (own, size) in enumerate(zip(tallies, row_bytes, strict=True)):
            taken = min(own[value], room // size) if own[value] else 0
            shares[number] += taken
            room -= taken * size
    return shares


def best(rowset: RowSet, missing: Indices, count: int) -> Indices:
    if count >= len(missing):
        return missing
    return np.sort(missing[np.argsort(-worth(rowset)[missing], kind="stable")[:count]])
