"""A row for each probe: the table of `sweep`, and of `results`."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from morphstore.intervals import within
from morphstore.intervals.student import Floats
from morphstore.metrics import Metric
from morphstore.query import caveats, tables
from morphstore.query.probes import Probes, probes_of
from morphstore.query.query import Query
from morphstore.query.series import Found, Series
from morphstore.query.tables import Row
from morphstore.query.tallies import tally
from morphstore.store.ledger import Results
from morphstore.store.rows import Indices
from morphstore.tasks.task import Task

SCORES = ["dev_accuracy", "test_accuracy", "test_f1", "epochs", "backend"]


class _Part(NamedTuple):
    about: list[Row]  # of each series
    probes: pa.Table | None  # whose `series` is a place in `about`


def probes_table(query: Query, coalitions: bool = True) -> pd.DataFrame:
    answers = query.by_task(partial(_parts, query, coalitions))
    parts = [part for part in answers.values if part.probes]
    if not parts:
        return pd.DataFrame(columns=["task", "model", "perturbation", "seed", *SCORES])
    about = pd.DataFrame([row for part in parts for row in part.about])
    about = tables.frame(about, tables.RARELY_VARIED if query.exact else ())
    probes = pa.concat_tables([part.probes for part in parts], promote_options="permissive")
    starts = np.cumsum([0, *(len(part.about) for part in parts[:-1])])
    places = probes["series"].to_numpy() + np.repeat(starts, [len(p.probes or ()) for p in parts])
    unused = ["series"] if "optimizer" in about or not query.exact else ["series", "seconds"]
    scores = tables.frame(probes.drop_columns(unused).to_pandas())
    counted = caveats.added(about[["task", "model"]], answers.caveats)
    left, right = (
        own.iloc[places].reset_index(drop=True)
        for own in (about, counted[caveats.columns(counted)])
    )
    left.insert(
        left.columns.tolist().index("model") + 1, "perturbation", scores.pop("perturbation")
    )
    return pd.concat([left, scores, right], axis=1)


def _parts(query: Query, coalitions: bool, found: list[Found]) -> list[_Part]:
    """What two grids ask for is listed once, with the seeds and the controls of both."""
    first: dict[object, dict[str | None, Probes]] = {}
    lists: list[list[Probes]] = []
    for own in found:
        lists.append(mine := [])
        for series in own.series:
            listed = first.setdefault((own.grid.label, series.setting), {})
            for probes in probes_of(query, series, coalitions):
                if (earlier := listed.setdefault(probes.perturbation, probes)) is probes:
                    mine.append(probes)
                elif not own.grid.learner.instant:
                    earlier.runs.update(probes.runs)
                    for control, runs in probes.controls.items():
                        earlier.controls.setdefault(control, {}).update(runs)
    return [_part(query, own) if own else _Part([], None) for own in lists]


def _part(query: Query, listed: list[Probes]) -> _Part:
    """Of one grid, a perturbation at a time."""
    ranks = {name: n for n, name in enumerate(dict.fromkeys(p.perturbation for p in listed))}
    listed.sort(key=lambda probes: ranks[probes.perturbation])
    numbers = {series: n for n, series in enumerate(dict.fromkeys(p.series for p in listed))}
    task, results = listed[0].series.grid.task, listed[0].series.results
    metric = listed[0].series.metric
    places = np.fromiter(chain.from_iterable(probes.runs.values() for probes in listed), np.intp)
    owners = np.repeat(np.arange(len(listed)), [len(probes.runs) for probes in listed])
    cells = _cells(results, {*SCORES, "seconds", *results.metrics}, places)
    columns = {
        "series": np.array([numbers[probes.series] for probes in listed])[owners],
        "perturbation": pa.array([p.perturbation for p in listed], pa.string()).take(owners),
        "seed": pa.array(chain.from_iterable(probes.runs for probes in listed), pa.int64()),
        **{name: cells[name] for name in (*SCORES, "seconds")},
    }
    extra: list[Row] = []
    if any(probes.controls for probes in listed):
        extra = [p.measures(seed) if p.controls else {} for p in listed for seed in p.runs]
    columns |= {n: [row.get(n) for row in extra] for n in dict.fromkeys(chain(*extra))}
    for name in (name for name in results.metrics if name not in (*SCORES, "codelength")):
        if cells[name].null_count < len(places):
            columns[name] = cells[name]
    if metric is not metric.plain:  # a result of an earlier release may lack some of its columns
        each = [metric.scores(line) for line in results.predictions(places)]
        columns |= {name: [own[name] for own in each] for name in each[0] if name not in SCORES}
    columns |= {name: ends[owners] for name, ends in _intervals(task, metric, listed).items()}
    return _Part([_about(query, series) for series in numbers], pa.table(columns))


def _cells(results: Results, names: set[str], places: Indices) -> dict[str, pa.Array]:
    held = results.table.select(list(names.intersection(results.table.column_names))).take(places)
    lacking = dict.fromkeys(names, pa.nulls(len(places), pa.float64()))
    return lacking | dict(zip(held.column_names, held.columns, strict=True))


def _about(query: Query, series: Series) -> Row:
    grid, setting = series.grid, series.setting
    named = {name: getattr(grid.task, name) for name in ("language", "pos", "feature")}
    row = {"task": grid.task.name, **named, "model": grid.label, **tables.settings_of(setting)}
    return row if query.exact else row | tables.study_wide(grid, setting)


def _intervals(task: Task, metric: Metric, listed: Sequence[Probes]) -> dict[str, Floats]:
    """Of each condition's mean by the metric, and by its plain one."""
    # One seed has none, as is so for most of a game's coalitions.
    known = [n for n, probes in enumerate(listed) if len(probes.runs) > 1 or None in probes.runs]
    columns: dict[str, Floats] = {}
    for name, own in {each.column: each for each in (metric.plain, metric)}.items():
        tallies = [tally(task, own, listed[n].predictions, listed[n].seeds) for n in known]
        ends = np.full((2, len(listed)), np.nan)
        ends[:, known] = np.reshape([each[1:3] for each in within.scores(tallies)], (-1, 2)).T / 100
        columns |= {f"{name}_low": ends[0], f"{name}_high": ends[1]}
    return columns
