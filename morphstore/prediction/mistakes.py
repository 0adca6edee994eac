"""The test examples that results in the ledger get wrong."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from morphstore.metrics import NO_LABEL
from morphstore.prediction.choice import Chosen
from morphstore.progress import counted, log
from morphstore.query import tables

COLUMNS = ["example", "sentence", "target", "index", "label", "prediction"]


def results_table(chosen: Sequence[Chosen]) -> pd.DataFrame:
    """A row for each result, with the columns that tell it apart in a sweep's table."""
    rows = [
        {
            "task": one.grid.task.name,
            "model": one.grid.label,
            "perturbation": one.condition.perturbation and one.condition.perturbation.name,
            **tables.settings_of(one.condition),
            "seed": one.condition.seed,
        }
        for one in chosen
    ]
    return tables.frame(rows, unless_constant=tables.RARELY_VARIED)


def errors_table(chosen: Sequence[Chosen]) -> pd.DataFrame:
    owners, rows = [], []
    for owner, one in enumerate(chosen):
        task, predictions = one.grid.task, one.result.predictions
        for number in np.flatnonzero(predictions != task.test_labels).tolist():
            words, index, label, *_ = task.test[number]
            answer = predictions[number]
            prediction = None if answer == NO_LABEL else task.classes[answer]
            rows.append((number, " ".join(words), words[index], index, label, prediction))
            owners.append(owner)
    total = sum(len(one.result.predictions) for one in chosen)
    over = f", over {len(chosen):,} results" if len(chosen) > 1 else ""
    log.info(f"{counted(len(rows), 'error')} in {counted(total, 'test prediction')}{over}.")
    errors = pd.DataFrame(rows, columns=COLUMNS).astype({"example": int, "index": int})
    return results_table(chosen).iloc[owners].reset_index(drop=True).join(errors)
