"""The verb that asks a model which sentence of a minimal pair it prefers."""

from typing import Any

import pandas as pd

from morphstore.api.results import By
from morphstore.errors import InputError
from morphstore.query.examples import groups_table
from morphstore.query.judgements import judgements_table
from morphstore.query.query import Query, Scope
from morphstore.query.shapley import shapley_table
from morphstore.run import preflight
from morphstore.run.sweep import executing
from morphstore.study.loading import StudySource, flag, given_flags, load_study, pop_options
from morphstore.study.output import deliver
from morphstore.study.settings import JUDGING, Study


def judge(pairs: StudySource, /, **flags: Any) -> pd.DataFrame:
    """Score the minimal pairs that the ledger lacks, and return a row per task, model and scoring.

    `pairs` is a table with the columns `good` and `bad`, a file of BLiMP or MultiBLiMP, a task
    whose targets have an `alternative`, a folder or a list of those, or a TOML file.

    - `scoring=` is `auto`, `causal`, `original`, `word-l2r` or `target`.
    - `shapley=` names a game, and returns the Shapley values of the preference instead.
    - `by=` names columns of the pairs, and gives the result for each of their values.
    - `dry_run=True` returns the plan instead.
    """
    by = pop_options(By, flags).by
    study = _judging(pairs, flags)
    store = study.open_store()
    with executing(study, store) as execution:
        work, grids = execution.sweep(execution.grids())
    if study.dry_run:
        return deliver(preflight.plan_table(work, training=True), study.out)
    query = Query(study, store, Scope.DEFAULTS, grids)
    if any(grid.study.shapley for grid in grids):
        return deliver(shapley_table(query, by=by), study.out)
    return deliver(groups_table(query, by) if by else judgements_table(query), study.out)


def _judging(source: StudySource, flags: dict[str, Any]) -> Study:
    """Of a study file that has grids for both, only those with a scoring are judged."""
    study = load_study(source, flags)
    for name in given_flags(flags).keys() - {"tasks", *JUDGING}:
        raise InputError(f"{flag(name)} is a setting of probes, and `judge` trains none.")
    judged = tuple(grid for grid in study.grids if grid.names("scoring"))
    if not judged:
        return load_study(study, {"scoring": "auto"})
    whole = len(judged) == len(study.grids)
    return study if whole else study.model_copy(update={"members": judged})
