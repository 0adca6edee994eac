"""The verbs that take a study."""

from typing import Any

import pandas as pd

from morphstore.progress import log
from morphstore.store.root import Store
from morphstore.study import attribution, execute, plan, tables
from morphstore.study.grid import load_grids
from morphstore.study.loading import StudySource, load_study
from morphstore.study.settings import Study


def extract(study: StudySource, /, **flags: Any) -> pd.DataFrame:
    """Encode the rows that the store lacks, and return the plan: a row per task and model.

    `study` is a task folder, a CSV or TSV file, a DataFrame, a list of those, or a TOML file.
    Each flag of the command line is a keyword, such as `model=`, `perturb=` or `train_size=`, and
    takes one value or a list.
    """
    settings = load_study(study, flags)
    store = Store(settings.store)
    work = plan.plan_extraction(load_grids(settings, store), store)
    log.info(plan.describe(work, training=False))
    if not settings.dry_run:
        plan.check_feasible(work, settings, training=False)
        execute.run_extraction(work, settings, store)
    return _deliver(tables.plan_table(work, training=False), settings)


def sweep(study: StudySource, /, **flags: Any) -> pd.DataFrame:
    """Train the probes that the ledger lacks, and return a row per probe.

    The arguments are those of `extract`. With `dry_run=True`, return the plan instead.
    """
    settings = load_study(study, flags)
    store = Store(settings.store)
    grids = load_grids(settings, store)
    work = plan.plan_sweep(grids, store)
    log.info(plan.describe(work, training=True))
    for notice in dict.fromkeys(w.choice.notice for w in work if w.choice and w.choice.notice):
        log.warning(notice)
    if settings.dry_run:
        return _deliver(tables.plan_table(work, training=True), settings)
    plan.check_feasible(work, settings, training=True)
    execute.run_sweep(work, settings, store)
    return _deliver(tables.sweep_table(grids, store), settings)


def shapley(study: StudySource, /, **flags: Any) -> pd.DataFrame:
    """Return Shapley values from the ledger alone, a row per player.

    The arguments are those of `extract`, and the game is `positions` unless `shapley=` names one.
    With `dry_run=True`, return the plan of the sweep that would supply the results.
    """
    settings = load_study(study, flags)
    settings = load_study(settings, {"shapley": settings.shapley or "positions"})
    if settings.dry_run:
        return sweep(settings)
    return _deliver(attribution.shapley_table(settings, Store(settings.store)), settings)


def _deliver(table: pd.DataFrame, study: Study) -> pd.DataFrame:
    if study.out:
        tables.write_table(table, study.out)
    return table
