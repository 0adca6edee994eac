"""The verb that trains on one language and tests on others."""

from typing import Any

import pandas as pd

from morphstore.errors import InputError
from morphstore.progress import log
from morphstore.query import caveats
from morphstore.query import transfer as crossing
from morphstore.query.query import Query, Scope
from morphstore.run import preflight
from morphstore.run.sweep import executing
from morphstore.study.loading import StudySource, load_study
from morphstore.study.output import deliver
from morphstore.study.settings import PLAIN
from morphstore.tasks.flaws import copied_split
from morphstore.tasks.read.records import some


def transfer(study: StudySource, /, **flags: Any) -> pd.DataFrame:
    """Train on each task, and test on every other that has its feature and part of speech.

    Return a row for each `source`, `target` and model. Its `score` is the accuracy in percent over
    the labels that the two share, with a 95% interval. The arguments are those of `sweep`.
    """
    from morphstore.analysis.transfer import by_pair

    settings = load_study(study, flags | PLAIN)
    out = settings.out if flags.get("out") else None  # a study file's `out` keeps its results
    store = settings.open_store()
    with executing(settings, store) as execution:
        tasks = list(dict.fromkeys(task for own in execution.tasks for task in own))
        grids = execution.grids()
        pairs = crossing.crossings(grids, tasks)
        for task in dict.fromkeys(pair.grid.task for pair in pairs):
            if fault := copied_split(task):
                raise InputError(f"{fault}. Leave out one of the two tasks.")
        sources = {pair.source for pair in pairs if pair.source is not pair.target}
        if not sources and not settings.shard:
            if all(task.tagging for task in tasks):
                raise InputError(
                    "Transfer cuts two tasks to the labels that they share, and a tagging or a "
                    "tree task must keep whole sentences. Give sampled tasks, such as relation."
                )
            raise InputError(
                "Transfer needs two tasks with one feature and part of speech and at least two "
                "labels in common, and a model that reads both. Give a folder such as case_noun."
            )
        if alone := [task.name for task in tasks if task not in sources and not settings.shard]:
            log.warning(
                f"Leaving out {some(alone)}: no other task shares two labels and a feature."
            )
        grids = [grid for grid in grids if grid.task in sources]
        # The tasks themselves go first, so that their rows are stored and their `best` is chosen.
        work, grids = execution.sweep(grids)
        pairs = crossing.crossings(grids, tasks)
        if settings.dry_run:
            log.info(f"{len(pairs) - len(grids):,} pairs then train probes on the same rows.")
            return deliver(preflight.plan_table(work, training=True), out)
        pairs = [pair for pair in pairs if not pair.grid.undecided]  # its trial failed
        execution.sweep([pair.grid for pair in pairs])

    cells = crossing.read(pairs, Query(settings, store, Scope.DEFAULTS, ()))
    table = caveats.nonzero(pd.DataFrame(cells))
    return deliver(by_pair(table) if cells else table, out)
