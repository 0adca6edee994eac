"""The verbs that take a study."""

from typing import Any

import pandas as pd

from morphstore.progress import log
from morphstore.store.root import Store
from morphstore.study import attribution, plan, pooling, tables
from morphstore.study.execute import executing
from morphstore.study.grid import Grid
from morphstore.study.loading import StudySource, load_study
from morphstore.study.settings import Study


def extract(study: StudySource, /, **flags: Any) -> pd.DataFrame:
    """Encode the rows that the store lacks, and return the plan: a row per task and model.

    `study` is a task folder, a CSV or TSV file, a DataFrame, a list of those, or a TOML file.
    Each flag of the command line is a keyword, such as `model=`, `perturb=` or `train_size=`, and
    takes one value or a list.
    """
    settings = load_study(study, flags)
    store = settings.open_store()
    with executing(settings, store) as execution:
        decided = _decided(execution.grids(), store)
        work = plan.plan_extraction([own for g in decided for own in pooling.either(g)], store)
        plan.announce(work, training=False)
        if not settings.dry_run:
            plan.check_feasible(work, settings, store, training=False)
            execution.run(work, training=False)
    return _deliver(tables.plan_table(work, training=False), settings)


def sweep(study: StudySource, /, **flags: Any) -> pd.DataFrame:
    """Train the probes that the ledger lacks, and return a row per probe.

    The arguments are those of `extract`. With `dry_run=True`, return the plan instead.
    """
    settings = load_study(study, flags)
    store = settings.open_store()
    with executing(settings, store) as execution:
        grids = _decided(execution.grids(), store)
        trials = pooling.trials(grids)
        work = plan.plan_sweep(trials + grids, store)
        plan.announce(work, training=True)
        if settings.dry_run:
            return _deliver(tables.plan_table(work, training=True), settings)
        plan.check_feasible(work, settings, store, training=True)
        if trials:
            log.info("Choosing the best pooling.")
            execution.run(plan.plan_sweep(trials, store), training=True)
            grids = _decided(grids, store)
            work = plan.plan_sweep([grid for grid in grids if not pooling.undecided(grid)], store)
            plan.check_feasible(work, settings, store, training=True)  # the first plan took `last`
        execution.run(work, training=True)
    return _deliver(tables.sweep_table(grids, store), settings)


def shapley(study: StudySource, /, **flags: Any) -> pd.DataFrame:
    """Return Shapley values from the ledger alone, a row per player.

    The arguments are those of `extract`, and the game is `positions` unless `shapley=` names one.
    With `dry_run=True`, return the plan of the sweep that would supply the results.
    """
    settings = load_study(study, flags)
    if not any(grid.shapley for grid in settings.grids):
        settings = load_study(settings, {"shapley": "positions"})
    if settings.dry_run:
        return sweep(settings)
    return _deliver(attribution.shapley_table(settings, settings.open_store()), settings)


def _decided(grids: list[Grid], store: Store) -> list[Grid]:
    return [pooling.decide(grid, store) for grid in grids]


def _deliver(table: pd.DataFrame, study: Study) -> pd.DataFrame:
    if study.out:
        tables.write_table(table, study.out)
    return table
