"""A task's eraser, for people's own experiments."""

from typing import Any

from morphstore.errors import InputError
from morphstore.learners.interventions import TaskEraser
from morphstore.run import erasing, preflight
from morphstore.run.plan import plan_extraction
from morphstore.run.sweep import executing
from morphstore.study.erasing import check_erasable, layers_of, poolings_of
from morphstore.study.loading import StudySource, given_flags, load_study
from morphstore.tasks.read.records import some

_KEYWORDS = (
    *("model", "layers", "pooling", "language", "pos", "feature", "tag_column", "nfc", "bos"),
    *("model_language", "substitute", "store", "base", "keep_layers", "precision", "storage"),
    *("device", "threads", "scheduler", "workers"),
)


def eraser(task: StudySource, /, **flags: Any) -> TaskEraser:
    """Fit LEACE to one task's train rows in one layer, after encoding what the store lacks.

    `layers=` is that layer's number. Call the result on an array or a tensor (..., dim), perhaps
    with `strength=2`, or give it to `judge` as `erase=`. Its `control` is of shuffled labels.
    """
    study = load_study(task, flags)
    for name in given_flags(flags).keys() - {"tasks", *_KEYWORDS}:
        raise InputError(f"{name}= does not apply to an eraser. It takes {', '.join(_KEYWORDS)}.")
    store = study.open_store()
    with executing(study, store) as execution:
        grid, *others = execution.grids()
        if others:
            each = some(f"{own.task.name} with {own.label}" for own in (grid, *others))
            raise InputError(f"An eraser is of one task and one model, and these are {each}.")
        if (model := grid.learner.model) is None:
            raise InputError(f"model: {grid.label} has no activations to erase a feature from.")
        check_erasable(grid.task)
        layers, poolings = layers_of(grid.study, model), poolings_of(grid.study)
        if len(layers) * len(poolings) > 1:
            raise InputError("An eraser is of one layer and one pooling. Give one, as in layers=8.")
        grid = erasing.rows_grid(grid, grid.task, grid.learner, layers[0], poolings[0])
        rows = plan_extraction([grid], store)
        preflight.check_feasible(rows, study, store, training=True)
        execution.extract(rows)
    return erasing.eraser_of(grid, store)
