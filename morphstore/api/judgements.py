"""The verb that asks a model which sentence of a minimal pair it prefers."""

from collections.abc import Container
from typing import Any

import pandas as pd

from morphstore.api.results import By
from morphstore.api.studies import swept
from morphstore.errors import InputError
from morphstore.learners.interventions import TaskEraser
from morphstore.query.examples import groups_table
from morphstore.query.judgements import judgements_table
from morphstore.query.query import Query
from morphstore.query.shapley import shapley_table
from morphstore.study.loading import StudySource, flag, given_flags, load_study, pop_options
from morphstore.study.settings import ERASING, JUDGING, Study


def judge(pairs: StudySource, /, **flags: Any) -> pd.DataFrame:
    """Score the minimal pairs that the store lacks, and return a row per task, model and scoring.

    `pairs` is a table with the columns `good` and `bad`, a file of BLiMP or MultiBLiMP, a task
    whose targets have an `alternative`, a folder or a list of those, or a TOML file.

    - `scoring=` is `auto`, `causal`, `original`, `word-l2r` or `target`.
    - `shapley=` names a game, and returns the Shapley values of the preference instead.
    - `erase=` names tasks whose feature is erased from each of `layers=` in turn, at `strength=`.
      It also takes `"own"`, for the task that the pairs come from, or what `eraser` returns.
    - `by=` names columns of the pairs, and gives the result for each of their values.
    - `dry_run=True` returns the plan instead.
    """
    by = pop_options(By, flags).by

    def table_of(query: Query) -> pd.DataFrame:
        if any(grid.study.shapley for grid in query.grids):
            return shapley_table(query, by=by)
        return groups_table(query, by) if by else judgements_table(query)

    return swept(_judging(pairs, flags), table_of)


def _judging(source: StudySource, flags: dict[str, Any]) -> Study:
    """Of a study file that has grids for both, only those with a scoring are judged."""
    study = load_study(source, flags)
    for name in given_flags(flags).keys() - {"tasks", *JUDGING}:
        raise InputError(f"{flag(name)} is a setting of probes, and `judge` trains none.")
    _check_erasing(study, given_flags(flags))
    judged = tuple(grid for grid in study.grids if grid.names("scoring"))
    if not judged:
        return load_study(study, {"scoring": "auto"})
    whole = len(judged) == len(study.grids)
    return study if whole else study.model_copy(update={"members": judged})


def _check_erasing(study: Study, flags: Container[str]) -> None:
    """A flag that would change nothing is a mistake."""
    erased = [own for grid in study.grids for own in grid.erase]
    for name in (name for name in ERASING if name in flags and name != "erase"):
        if not erased:
            raise InputError(
                f"{flag(name)} says how a feature is erased. Name its task in --erase."
            )
        if name != "strength" and all(isinstance(own, TaskEraser) for own in erased):
            raise InputError(
                f"{name}= does not apply to an eraser, which has its own. Leave it out."
            )
