"""The commands that run a study: extract, sweep and shapley."""

from typing import Annotated, Any

import typer

from morphstore.api import studies
from morphstore.cli import show
from morphstore.cli.flags import StudyArgument, Values, study_command, with_study_flags
from morphstore.progress import log
from morphstore.study.loading import command
from morphstore.study.settings import Study


@study_command
def extract(study: Study) -> None:
    show.table(studies.extract(study))


@study_command
def sweep(study: Study) -> None:
    results = studies.sweep(study)
    if study.dry_run or results.empty:  # as for a shard with no task
        show.table(results)
        return
    asked = {name for grid in study.grids for name in grid.perturb}
    show.sweep(results[results["perturbation"].isin(asked) | results["perturbation"].isna()])
    if any(grid.shapley for grid in study.grids):
        log.info(f"For the coalitions' Shapley values, run:\n  {command('shapley', study)}")


@with_study_flags
def shapley(
    study: StudyArgument,
    interactions: Annotated[
        bool, typer.Option("--interactions", help="Give each pair of players' interaction instead.")
    ] = False,
    by: Annotated[
        Values,
        typer.Option(
            help="Give values for each value of these columns of the examples.", metavar="A,B,..."
        ),
    ] = None,
    **flags: Any,
) -> None:
    table = studies.shapley(study, interactions=interactions, by=by, **flags)
    is_plan = "player" not in table
    (show.table if is_plan else show.interactions if interactions else show.shapley)(table)
