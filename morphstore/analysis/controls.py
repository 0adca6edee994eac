"""The controls' measures by task, from the `controls` of the table of scores."""

import pandas as pd

from morphstore.analysis.accuracy import bounded
from morphstore.analysis.scores import ABOUT, SETTINGS, nearest, varied
from morphstore.analysis.statistics import means, with_estimates

_COLUMNS = [*ABOUT, *SETTINGS, "metric", "departs", "remoteness"]


def measures(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each condition and `measure`: its mean `value`, with its interval."""
    rows = [
        ({name: row[name] for name in _COLUMNS} | {"measure": measure}, estimate)
        for row in scores.to_dict("records")
        for measure, estimate in row["controls"].items()
    ]
    table = pd.DataFrame([about for about, _ in rows], columns=[*_COLUMNS, "measure"])
    return with_estimates(table, "value", [estimate for _, estimate in rows])


def comparable(table: pd.DataFrame) -> pd.DataFrame:
    """Each task's measures under one setting: the nearest to its reference."""
    return nearest(table, SETTINGS, ["task", "model", "measure"])


def overall(table: pd.DataFrame) -> pd.DataFrame:
    summary = means(table, ["model", "measure"], "value")
    accuracies = summary["measure"].str.endswith(("accuracy", "seen_forms"))
    return summary.mask(accuracies, bounded(summary, table), axis=0)


def by_task(table: pd.DataFrame) -> pd.DataFrame:
    """A column for each measure, and for each setting that varies."""
    wide = table.pivot_table("value", [*ABOUT, *varied(table)], "measure", sort=False)
    return wide.reset_index().rename_axis(columns=None)
