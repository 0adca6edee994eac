"""For a report: what models do with minimal pairs, beside what probes find in the same models.

The probes are those of the erased task and of the pairs' own, whether or not the report names them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pandas as pd

from morphstore import progress
from morphstore.encoders.names import PRETRAINED, STORED, parse_name
from morphstore.intervals import within
from morphstore.learners.interventions import CONTROL, ERASE
from morphstore.learners.probe import ProbeLearner
from morphstore.query import scores
from morphstore.query.judgements import Judgement, judgements_of, table_of
from morphstore.query.played import Games, games_played
from morphstore.query.probes import Probes
from morphstore.query.query import Query, Scope
from morphstore.query.series import NONE, Found, Held, Series, series_of
from morphstore.query.tables import Row
from morphstore.study.grid import Grid
from morphstore.study.settings import FileStudy, Study
from morphstore.tasks.task import Task

PROBE, PREFERENCE = "probe", "preference"


@dataclass(frozen=True)
class Usage:
    """Only `judgements` has fractions. The rest is in percent and in points."""

    grids: list[Grid]  # of the pairs and models that have results
    judgements: pd.DataFrame  # as `judge` gives them
    erasures: pd.DataFrame  # a row for each layer, with its `p` against the control
    layers: pd.DataFrame  # for each erased task and model, the probes of single layers
    values: pd.DataFrame  # of games. `of` is PROBE or PREFERENCE, and `task` the pairs.
    sources: dict[str, str]  # by digest, the names of the erased tasks and of the pairs' own
    caveats: pd.DataFrame  # by task and model
    lacks: bool  # whether the study asks for judgements that the ledger lacks


@dataclass
class _Part:
    judgements: list[Row] = field(default_factory=list)
    erasures: list[Row] = field(default_factory=list)
    values: list[Row] = field(default_factory=list)
    lacks: bool = False


def can_judge(model: str) -> bool:
    return parse_name(model).kind in (PRETRAINED, STORED)


def gather_usage(study: Study, tasks: Sequence[Sequence[Task]], games: Games) -> Usage:
    """`tasks` are those of each grid. Only the minimal pairs among them are read."""
    members = tuple(map(_judging, study.grids))
    pairs = [
        [task for task in own if task.pairs and grid.model]
        for grid, own in zip(members, tasks, strict=True)
    ]
    study = (
        study.model_copy(update={"members": members})
        if isinstance(study, FileStudy)
        else members[0]
    )
    query = Query.of(study, Scope.ALIKE, tasks=pairs)
    ledger = cache(lambda digest: Held(query.store.ledger.results(digest)))

    def probes(grid: Grid, digest: str | None) -> Found | None:
        with progress.redirected(lambda level, text: None):  # a task's notices are not news here
            task = query.erasable.stored(digest) if digest else None
        if not task or not (model := grid.learner.origin):
            return None
        own = Grid(grid.study.defaults(), task, grid.name, ProbeLearner(model=model))
        return Found(own, series_of(own, ledger(digest), exact=False), asked=False)

    def read(found: Found) -> _Part:
        grid = found.grid
        if not grid.learner.origin:
            return _Part()
        every = [own for own in judgements_of(query, found) if own.row["perturbation"] == "none"]
        part = _Part([own.row for own in every], list(_erasures(every)), _preferences(found, games))
        if part.values and grid.task.pairs and (source := probes(grid, grid.task.pairs.source)):
            part.values += _probes_values(source, grid.task, part.values, games)
        wanted = (
            every,
            part.erasures or not grid.study.erase,
            part.values or not grid.study.shapley,
        )
        part.lacks = grid.study.names("scoring") and not all(wanted)
        return part

    answers = query.each(read)
    parts, layers, sources = answers.values, [], {}
    grids = [grid for grid, part in zip(answers.grids, parts, strict=True) if part.judgements]
    curves = {
        (row["digest"], grid.label): (grid, row)
        for grid, part in zip(answers.grids, parts, strict=True)
        for row in reversed(part.erasures)
    }
    for (digest, _), (grid, row) in curves.items():
        sources[digest] = row["erased"]
        if found := probes(grid, digest):
            layers += [own | {"erased": row["erased"]} for own in _layers(found, row["pooling"])]
    for grid in grids:
        if grid.task.pairs and (digest := grid.task.pairs.source):
            sources.setdefault(digest, grid.task.name.rpartition("/")[0])
    return Usage(
        grids,
        table_of([row for part in parts for row in part.judgements]),
        pd.DataFrame([row for part in parts for row in part.erasures]).drop_duplicates(),
        pd.DataFrame(layers),
        pd.DataFrame([row for part in parts for row in part.values]).drop_duplicates(),
        sources,
        answers.caveats,
        any(part.lacks for part in parts)
        or any(own.study.names("scoring") for own in query.unknown),
    )


def _judging(grid: Study) -> Study:
    """Without the perturbations and the models that only its probes can have."""
    models = {"model": tuple(filter(can_judge, grid.model))} if grid.names("model") else {}
    return grid.model_copy(update={"perturb": ("none",), **models})


def _erasures(every: list[Judgement]) -> Iterator[Row]:
    by_setting = {own.probes.series.setting: own for own in every}
    for setting, own in by_setting.items():
        if not (done := setting.intervention) or done.kind != ERASE:
            continue
        control = by_setting.get(replace(setting, intervention=replace(done, kind=CONTROL)))
        if control and "change" in own.row:  # which an interrupted run may lack
            names = ("task", "model", "scoring", "erased", "pooling", "strength")
            yield {name: own.row[name] for name in names} | {
                "digest": done.task,
                "layer": done.layer,
                "accuracy": 100 * own.row["accuracy"],
                "change": 100 * own.row["change"],
                "low": 100 * own.row["change_low"],
                "high": 100 * own.row["change_high"],
                "control": 100 * control.row["change"],
                "p": within.difference(own.tally, control.tally).p,
            }


def _layers(found: Found, pooling: str) -> Iterator[Row]:
    """Of one setting: with the eraser's pooling if any has it, and then with the most layers."""
    alike: dict[object, list[Series]] = defaultdict(list)
    for series in found.series:
        if isinstance(series.setting.layers, int) and series.runs(NONE, None):
            alike[replace(series.setting, layers=None)].append(series)

    def rank(own: list[Series]) -> tuple[object, ...]:
        return own[0].setting.pooling != pooling, -len(own), scores.remoteness(own[0], None)

    for series in min(alike.values(), key=rank, default=[]):
        row = scores.row_of(Probes(series, NONE.name, series.runs(NONE, None), {}))
        ends = dict(zip(("score", "low", "high"), within.score(row["tally"]), strict=False))
        yield row | ends | {"layer": series.setting.layers}


def _preferences(found: Found, games: Games) -> list[Row]:
    intact = found._replace(series=[own for own in found.series if not own.setting.intervention])
    about = {"of": PREFERENCE, "examples": len(found.grid.task.test)}
    return [row | about for own in games_played(intact, games) for _, row in own.values]


def _probes_values(found: Found, pairs: Task, preferences: list[Row], games: Games) -> list[Row]:
    """Of the games that the pairs have, on the test examples that are among the pairs."""
    judged = {example[:2] for example in pairs.test}
    among = np.array([example[:2] in judged for example in found.grid.task.test])
    if not among.any():
        return []
    names = {row["game"] for row in preferences}
    group: Row = {"task": pairs.name, "of": PROBE, "examples": int(among.sum())}
    each = games_played(found, [own for own in games if own[0] in names], [(group, among)])
    values = sorted(
        (value for own in each for value in own.values), key=lambda v: scores.remoteness(v[0], None)
    )
    nearest: dict[object, Row] = {}
    for series, row in values:
        nearest.setdefault((row["game"], row["player"]), row | scores.texts_of(series, None))
    return list(nearest.values())
