"""The table of `judge`: a row for each task, model and condition."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from morphstore.intervals import within
from morphstore.intervals.conditions import Tally
from morphstore.intervals.student import Estimate
from morphstore.learners.interventions import INTACT
from morphstore.learners.judge import NO_CONTEXT
from morphstore.query import caveats
from morphstore.query.probes import Probes, probes_of
from morphstore.query.query import Query
from morphstore.query.series import Found
from morphstore.query.tables import Row

_SCORES = ("accuracy", "low", "high")
CHANGES = ("change", "change_low", "change_high")
_COLUMNS = [
    *("task", "model", "scoring", "perturbation", "erased", "pooling", "strength"),
    *("intervention", "layers", "pairs", *_SCORES, *CHANGES, "log_probability", "no_context"),
]


class Judgement(NamedTuple):
    probes: Probes
    tally: Tally
    row: Row  # with scores and changes as fractions


def judgements_table(query: Query) -> pd.DataFrame:
    answers = query.each(lambda found: [own.row for own in judgements_of(query, found)])
    return caveats.added(table_of([row for own in answers.values for row in own]), answers.caveats)


def table_of(rows: list[Row]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=_COLUMNS).astype({"layers": "Int64"})
    unused = {
        "perturbation": (table["perturbation"] == "none").all(),
        "pooling": table["pooling"].nunique() <= 1,
        "no_context": table["no_context"].isna().all(),
        **dict.fromkeys(("erased", "strength", *CHANGES), table["erased"].isna().all()),
    }
    table = table.drop(columns=[name for name in unused if unused[name]])
    return table.drop_duplicates(ignore_index=True)


def judgements_of(query: Query, found: Found) -> Iterator[Judgement]:
    every = [(own, own.tally()) for series in found.series for own in probes_of(query, series)]
    tallies = {(own.series.setting, own.perturbation): tally for own, tally in every}
    for own, tally in every:
        row, setting = _row(own) | _fractions(_SCORES, within.score(tally)), own.series.setting
        intact = tallies.get((replace(setting, intervention=None), own.perturbation))
        if setting.intervention and intact is not None:
            row |= _fractions(CHANGES, within.difference(tally, intact))
        yield Judgement(own, tally, row)


def _fractions(names: tuple[str, ...], estimate: Estimate) -> Row:
    return {name: end / 100 for name, end in zip(names, estimate, strict=False)}


def _row(probes: Probes) -> Row:
    series = probes.series
    grid, metric = series.grid, series.metric
    row: Row = {
        "task": grid.task.name,
        "model": grid.label,
        "scoring": series.setting.scoring,
        "perturbation": probes.perturbation or "none",
        "intervention": INTACT,
        "pairs": len(grid.task.test),
    }
    if grid.learner.origin:
        row["log_probability"] = metric.scores(probes.predictions[0])["test_log_probability"]
    if own := series.setting.intervention:
        row |= {"intervention": own.kind, "erased": own.name, "layers": own.layer}
        row |= {"pooling": own.pooling, "strength": own.strength}
    elif NO_CONTEXT in grid.companions and (runs := series.runs(NO_CONTEXT, None)):
        row["no_context"] = metric.scores(series.predictions(runs)[0])[metric.column]
    return row
