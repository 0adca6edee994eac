"""Which flags read the results that a study lacks, where other defaults computed them."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import combinations
from typing import Any

from morphstore import progress
from morphstore.errors import MorphstoreError
from morphstore.query import pooling
from morphstore.query.points import changed
from morphstore.store.root import Store
from morphstore.study.grid import grids_of, pair_up
from morphstore.study.loading import flag_words, load_study
from morphstore.study.models import Learners
from morphstore.study.selection import tasks_by_grid
from morphstore.study.settings import Study


def other_flags(study: Study, store: Store, extra: Sequence[str] = ()) -> str:
    """A sentence with the fewest changes that find the most results, or none if none find more."""
    protocol = "paper" if study.protocol == "auto" else "auto"
    others: dict[str, str | bool] = {
        "protocol": protocol,
        "nfc": not study.nfc,
        "bos": not study.bos,
    }
    tasks = cache(lambda nfc: tasks_by_grid(load_study(study, {"nfc": nfc}), computing=False))
    results = cache(store.ledger.results)

    def found(changes: dict[str, Any]) -> int:
        """Of one seed, and of a game's fully masked coalition alone."""
        other, count = load_study(study, changes), 0
        with suppress(MorphstoreError):  # such a study cannot be read
            learners = Learners(other, store.catalog, offline=True)
            for grid in grids_of(pair_up(other, tasks(other.nfc), learners, extra)):
                perturb = (*grid.study.perturb, *("keep:0" for _ in grid.study.shapley[:1]))
                held = results(grid.task.digest)
                grid = pooling.decide_from(grid, held)
                count += len(changed(grid, perturb=perturb, shapley=(), seeds=1).among(held))
        return count

    choices = (
        dict(some) for n in range(len(others) + 1) for some in combinations(others.items(), n)
    )
    with progress.redirected(lambda level, text: None):  # the tasks' notices have been given
        best = max(choices, key=found) if store.exists else {}
    return f" It has results that {shlex.join(flag_words(best))} reads." if best else ""
