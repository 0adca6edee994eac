"""The table of `judge`: a row for each task, model and condition."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from morphstore.intervals import within
from morphstore.learners.judge import NO_CONTEXT
from morphstore.query import caveats
from morphstore.query.probes import Probes, probes_of
from morphstore.query.query import Query
from morphstore.query.series import Found
from morphstore.query.tables import Row

_SCORES = ("accuracy", "low", "high")
_COLUMNS = [
    *("task", "model", "scoring", "perturbation", "intervention", "layers", "pairs"),
    *(*_SCORES, "log_probability", "no_context"),
]


def judgements_table(query: Query) -> pd.DataFrame:
    """Scores are fractions."""
    answers = query.each(lambda found: list(_rows(query, found)))
    table = pd.DataFrame([row for own in answers.values for row in own], columns=_COLUMNS)
    unused = {
        "perturbation": (table["perturbation"] == "none").all(),
        "no_context": table["no_context"].isna().all(),
    }
    table = table.drop(columns=[name for name in unused if unused[name]])
    table = table.drop_duplicates(ignore_index=True)
    return caveats.added(table, answers.caveats)


def _rows(query: Query, found: Found) -> Iterator[Row]:
    return (_row(own) for each in map(partial(probes_of, query), found.series) for own in each)


def _row(probes: Probes) -> Row:
    series = probes.series
    grid, metric = series.grid, series.metric
    estimate = within.score(probes.tally())
    row = {
        "task": grid.task.name,
        "model": grid.label,
        "scoring": series.setting.scoring,
        "perturbation": probes.perturbation or "none",
        "intervention": "none",
        "pairs": len(grid.task.test),
        **{name: end / 100 for name, end in zip(_SCORES, estimate, strict=False)},
    }
    if grid.learner.origin:
        row["log_probability"] = metric.scores(probes.predictions[0])["test_log_probability"]
    if NO_CONTEXT in grid.companions and (runs := series.runs(NO_CONTEXT, None)):
        row["no_context"] = metric.scores(series.predictions(runs)[0])[metric.column]
    return row
