"""What the ledger has of one grid and of the grids next to it, as rows of the analyses' tables."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from morphstore.errors import InputError
from morphstore.games.game import SYNTAX
from morphstore.intervals.student import Estimate
from morphstore.learners import controls
from morphstore.learners.learner import Condition
from morphstore.learners.majority import MajorityLearner, majority_result, tied_answers
from morphstore.query import controlled, pooling
from morphstore.query import shapley as attribution
from morphstore.query.points import (
    Point,
    by_size,
    changed,
    is_context_free,
    neighbours,
    point_of,
    points_of,
    resized,
)
from morphstore.query.reading import Finder
from morphstore.query.tallies import tally
from morphstore.store.ledger import Results
from morphstore.store.rows import Indices
from morphstore.study.coalitions import seeds_of
from morphstore.study.grid import Grid
from morphstore.study.models import model_of
from morphstore.tasks.trees import has_trees

Row = dict[str, Any]

# Those that are looked for in the ledger even if the study does not name them.
_GAMES = ("sides", "positions")


@dataclass
class GridResults:
    grid: Grid  # with its `best` pooling decided
    scores: dict[Point, Row] = field(default_factory=dict)
    values: list[tuple[Point, Row]] = field(default_factory=list)
    interactions: list[tuple[Point, Row]] = field(default_factory=list)
    lacking: dict[object, int] = field(default_factory=dict)  # how many probes, by point
    lacking_coalitions: int = 0


def read_grid(finder: Finder, whole: Grid, results: Results, only: Point | None) -> GridResults:
    """With `only`, just that point: no controls, games or neighbours."""
    part = GridResults(whole)
    for grid in by_size(whole):
        for point, setting in points_of(grid):
            if only in (None, point):
                places = _places(finder, grid, point, setting, results)
                part.lacking[point] = int((places < 0).sum())
                if (places >= 0).any() and _is_decided(grid, setting):
                    row = _row(grid, point, setting, places, results)
                    found, lacking = (
                        ({}, 0) if only else _controls(finder, grid, point, setting, results)
                    )
                    part.scores[point] = row | {"asked": True, "controls": found}
                    part.lacking[point] += lacking
        if not only:
            _add_games(part, finder, grid, results)
    if pooling.undecided(whole):  # the trial's other half
        trial = changed(pooling.trial(whole), pooling=("first",))
        lacking = len(trial.conditions) - len(trial.among(results))
        part.lacking["trial"] = max(lacking, 0 if any(part.lacking.values()) else 1)
    if part.scores and not only:
        _add_neighbours(part, finder, whole, results)
    return part


def _is_decided(grid: Grid, setting: Condition) -> bool:
    return setting.pooling != "best" or grid.best is not None


def _places(
    finder: Finder, grid: Grid, point: Point, setting: Condition, results: Results
) -> Indices:
    if isinstance(grid.learner, MajorityLearner):  # which needs no sweep
        return np.zeros(1, np.intp)
    seeds = seeds_of((point.perturbation,), len(grid.study.seed_range))
    return finder.find(grid, setting, seeds, results).places


def _controls(
    finder: Finder, grid: Grid, point: Point, setting: Condition, results: Results
) -> tuple[dict[str, Estimate], int]:
    """The measures, asked for or not; and how many results that are asked for lack."""
    if not grid.learner.model:
        return {}, 0
    places = {
        name: _places(finder, grid, point, replace(setting, control=name), results)
        for name in (None, *controls.CONTROLS)
    }
    runs = {}
    for seed, plain in enumerate(places.pop(None)):
        own = {str(name): results.at(at[seed]) for name, at in places.items() if at[seed] >= 0}
        if own and plain >= 0:
            runs[seed] = results.at(plain), own
    found = controlled.estimates(runs, grid.task, setting.train_size)
    return found, sum(int((places[name] < 0).sum()) for name in grid.controls)


def _add_neighbours(part: GridResults, finder: Finder, whole: Grid, results: Results) -> None:
    """Add those with as many seeds as the study's own, so that a game's coalitions do not count."""
    seeds = max(len(row["seed_scores"]) for row in part.scores.values())
    sizes = resized(whole, results)
    for grid in [*(each for sized in by_size(whole) for each in neighbours(sized)), *sizes]:
        for point, setting in points_of(grid):
            if point not in part.scores and setting.head and _is_decided(grid, setting):
                places = _places(finder, grid, point, setting, results)
                if (places >= 0).sum() >= seeds:
                    row = _row(grid, point, setting, places, results)
                    part.scores[point] = row | {"asked": False, "controls": {}}
    played = {sized.settings[0].train_size for sized in by_size(whole)}
    for grid in sizes:
        if grid.settings[0].train_size not in played:
            _add_games(part, finder, grid, results)


def _add_games(part: GridResults, finder: Finder, grid: Grid, results: Results) -> None:
    if not grid.settings[0].head:
        return
    # The fully masked coalition shows whether any game has been begun.
    asked, masked = grid.study.shapley, seeds_of(("keep:0",), 1)
    begun = any(finder.find(grid, s, masked, results).places[0] >= 0 for s in grid.settings)
    usual = (*_GAMES, SYNTAX) if begun and has_trees(grid.task) else _GAMES
    for game in dict.fromkeys([*asked, *(usual if begun and not is_context_free(grid) else ())]):
        try:
            played = attribution.play(
                finder, changed(grid, shapley=(game,)), results, interactions=True
            )
        except InputError:  # the trees are not sound, which matters only if they are asked for
            if game in asked:
                raise
            continue
        part.lacking_coalitions += played.lacking if game in asked else 0
        for rows, into in ((played.values, part.values), (played.interactions, part.interactions)):
            for setting, row in rows:
                point = point_of(grid, setting, "none")
                into.append((point, row | _about(grid) | point._asdict()))


def _row(grid: Grid, point: Point, setting: Condition, places: Indices, results: Results) -> Row:
    task, model = grid.task, model_of(grid.learner)
    seeds, places = np.flatnonzero(places >= 0), places[places >= 0]
    if isinstance(grid.learner, MajorityLearner):
        predictions, runs = tied_answers(task, setting.train_size), results.table.slice(0, 0)
    else:
        predictions = results.predictions(places)
        runs = results.table.select(["layer_weights", "seconds", "backend"]).take(places)
    tallied = tally(task, predictions, seeds.tolist() if setting.head else ())
    scores = tallied.scores
    majority = majority_result(task, setting.train_size or len(task.train))
    weights = [own for own in runs["layer_weights"].to_pylist() if own]
    identity = model.encoder.identity if model else {}
    return {
        **_about(grid),
        **point._asdict(),
        "train_size": setting.train_size,
        "small": setting.small,
        "best_pooling": grid.best if setting.pooling == "best" else "",
        "metric": "entity F1" if task.has_entities else "accuracy",
        "score": scores.mean(),
        "majority": 100 * (majority.test_f1 if task.has_entities else majority.test_accuracy),
        "tally": tallied,
        "seed_scores": dict(zip(seeds.tolist(), scores, strict=True))
        if setting.head
        else {None: scores.mean()},
        "predictions": predictions[0].copy(),
        "depth": max(model.encoder.layers - 1, 1) if model else np.nan,
        "layer_weights": np.mean(weights, axis=0) if weights else None,
        "mixed": model.layers if model else (),
        "weights": "" if identity.get("randomisation") else identity.get("weights", ""),
        "seconds": np.mean(runs["seconds"].to_pylist() or [0]),
        "backends": set(runs["backend"].drop_null().to_pylist()),
    }


def _about(grid: Grid) -> Row:
    names = ("language", "family", "pos", "feature")
    known = {name: getattr(grid.task, name) or "unknown" for name in names}
    return {"task": grid.task.name, **known, "model": grid.label}
