"""The verbs that take a study."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from morphstore.api.results import By
from morphstore.query import best
from morphstore.query.listing import probes_table
from morphstore.query.query import Query, Scope
from morphstore.query.shapley import shapley_table
from morphstore.run import erasing, plan, preflight
from morphstore.run.sweep import executing
from morphstore.study.loading import StudySource, load_study, pop_options
from morphstore.study.output import deliver
from morphstore.study.settings import Study


def extract(study: StudySource, /, **flags: Any) -> pd.DataFrame:
    """Encode the rows that the store lacks, and return the plan: a row per task and model.

    `study` is a task folder, a table's file, a DataFrame, a list of those, or a TOML file.
    Each flag of the command line is a keyword, such as `model=`, `perturb=` or `train_size=`, and
    takes one value or a list.
    """
    settings = load_study(study, flags)
    store = settings.open_store()
    with executing(settings, store) as execution:
        decided = execution.decided(execution.grids())
        work = plan.plan_extraction([own for g in decided for own in best.either(g)], store)
        work += erasing.plan_rows(erasing.fits_of(decided), store)
        preflight.announce(work, training=False)
        if not settings.dry_run:
            preflight.check_feasible(work, settings, store, training=False)
            execution.run(work, training=False)
    return deliver(preflight.plan_table(work, training=False), settings.out)


def sweep(study: StudySource, /, **flags: Any) -> pd.DataFrame:
    """Train the probes that the store lacks, and return a row per probe.

    `test_accuracy_low` and `_high` are the 95% interval of the mean over a condition's seeds.
    The arguments are those of `extract`. With `dry_run=True`, return the plan instead.
    """
    return swept(load_study(study, flags), probes_table)


def swept(study: Study, table_of: Callable[[Query], pd.DataFrame]) -> pd.DataFrame:
    """Compute what the ledger lacks, and deliver a table of the study, or a dry run's plan."""
    store = study.open_store()
    with executing(study, store) as execution:
        work, grids = execution.sweep(execution.grids())
    if study.dry_run:
        return deliver(preflight.plan_table(work, training=True), study.out)
    return deliver(table_of(Query(study, store, Scope.DEFAULTS, grids)), study.out)


def shapley(study: StudySource, /, *, interactions: bool = False, **flags: Any) -> pd.DataFrame:
    """Return Shapley values from the store alone, a row per player.

    The arguments are those of `extract`, and the game is `positions` unless `shapley=` names one.
    With `interactions=True`, return the interaction values instead, a row per pair of players.
    With `by=`, each value of some columns of the examples has values of its own.
    With `dry_run=True`, return the plan of the sweep that would supply the results.
    """
    by = pop_options(By, flags).by
    settings = load_study(study, flags)
    if not any(grid.shapley for grid in settings.grids):
        settings = load_study(settings, {"shapley": "positions"})
    if settings.dry_run:
        return sweep(settings)
    return deliver(
        shapley_table(Query.of(settings, Scope.DEFAULTS), interactions, by), settings.out
    )
