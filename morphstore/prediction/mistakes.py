"""The test examples that results in the ledger get wrong."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from morphstore.prediction.choice import Chosen
from morphstore.progress import counted, log
from morphstore.query import tables
from morphstore.tasks.columns import answer_column, joined
from morphstore.tasks.examples import sentence_texts, target_columns

_COLUMNS = ["example", "sentence", "target", "index", "target2", "index2"]
_COLUMNS += ["label", "value", "prediction", "error"]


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
    parts = list(map(_errors, chosen))
    owners = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    total = sum(len(one.result.predictions) for one in chosen)
    over = f", over {len(chosen):,} results" if len(chosen) > 1 else ""
    log.info(f"{counted(len(owners), 'error')} in {counted(total, 'test prediction')}{over}.")
    errors = joined([part for part in parts if len(part)] or parts[:1])
    errors = errors[[name for name in _COLUMNS if name in errors]]
    return results_table(chosen).iloc[owners].reset_index(drop=True).join(errors)


def _errors(one: Chosen) -> pd.DataFrame:
    task, predictions = one.grid.task, one.result.predictions
    numbers = task.metric.mistakes(predictions)
    wrong = [task.test[number] for number in numbers.tolist()]
    columns = {
        "example": numbers,
        "sentence": sentence_texts(wrong),
        **target_columns(wrong, task.kind),
        **answer_column(wrong, task.numeric),
        **{name: own[numbers] for name, own in task.metric.shown(predictions[None]).items()},
    }
    return pd.DataFrame(columns)
