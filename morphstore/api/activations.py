"""A study's rows, for people's own analyses."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, overload

import pandas as pd

from morphstore.errors import InputError
from morphstore.run import plan, preflight
from morphstore.run.sweep import executing
from morphstore.study.loading import StudySource, load_study

if TYPE_CHECKING:
    from xarray import DataArray


@overload
def activations(study: StudySource, /, *, dry_run: Literal[True], **flags: Any) -> pd.DataFrame: ...
@overload
def activations(study: StudySource, /, **flags: Any) -> "DataArray": ...
def activations(study: StudySource, /, **flags: Any) -> "DataArray | pd.DataFrame":
    """Return the study's rows as float32 (row, layer, dim), after encoding what the store lacks.

    Coordinates say what each row is. A large array is read from the store as it is indexed.
    The arguments are those of `extract`. With `dry_run=True`, return the plan instead.
    """
    from morphstore.run.rows import labelled  # xarray would slow the start of every other verb

    if flags.get("out") is not None:
        raise InputError("out: activations writes no file. Call to_zarr on the array it returns.")
    settings = load_study(study, flags)
    store = settings.open_store()
    with executing(settings, store) as execution:
        grids = execution.decided(execution.grids())
        if grid := next((grid for grid in grids if grid.undecided), None):
            raise InputError(
                f"{grid.undecided[0]}: probes choose the best, and none has yet for {grid.label} "
                f"on {grid.task.name}. Sweep with the same keywords first, or name a value."
            )
        work = plan.plan_extraction(grids, store)
        labelled.check_alike(work)
        if settings.extract == "stream":
            work = [replace(own, disk=0) for own in work]
        preflight.announce(work, training=False)
        if settings.dry_run:
            return preflight.plan_table(work, training=False)
        preflight.check_feasible(work, settings, store, training=True)
        if settings.extract != "stream":
            execution.run(work, training=False)
    return labelled.rows_of(work, settings, store)
