"""A study's results as the tables that analyses start from, from the ledger alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from morphstore import machine
from morphstore.encoders.identity import Model
from morphstore.learners.finetune import FineTuneLearner
from morphstore.learners.learner import Condition, Learner
from morphstore.learners.majority import MajorityLearner, majority_result, tied_answers
from morphstore.store.ledger import Results
from morphstore.store.root import Store
from morphstore.store.rows import Indices
from morphstore.study import attribution
from morphstore.study.grid import Grid, grids_of, load_pairs, seeds_of
from morphstore.study.points import (
    Point,
    by_size,
    changed,
    neighbours,
    point_of,
    points_of,
    reference_points,
)
from morphstore.study.reading import Finder, read_each
from morphstore.study.settings import Study
from morphstore.study.tallies import tally
from morphstore.study.tokenizers import stored_statistics
from morphstore.tasks.task import Task

Row = dict[str, Any]

_GAMES = ("sides", "positions")


@dataclass(frozen=True)
class Gathered:
    study: Study
    grids: list[Grid]
    scores: pd.DataFrame  # as analysis/scores.py describes
    values: pd.DataFrame  # as analysis/profiles.py describes
    tokenizers: pd.DataFrame
    lacking_probes: int
    lacking_coalitions: int
    unknown: list[str]  # the models that the store has never seen


@dataclass
class _Part:
    scores: dict[Point, Row] = field(default_factory=dict)
    values: list[Row] = field(default_factory=list)
    lacking: dict[Point, int] = field(default_factory=dict)  # probes
    lacking_coalitions: int = 0


def gather(
    study: Study, store: Store, extra: Sequence[str] = (), references_only: bool = False
) -> Gathered:
    """What the ledger has of the study, with `extra` models, and of the grids next to its own."""
    pairs = load_pairs(study, store, offline=True, extra=extra)
    grids = grids_of(pairs)
    if not references_only:  # effects and most other analyses need the unperturbed probes
        grids = [
            changed(g, perturb=tuple(dict.fromkeys(("none", *g.study.perturb)))) for g in grids
        ]
    references = reference_points(grids)
    read = partial(_read, Finder(), references, references_only)
    parts = read_each(grids, store, read, study.threads or machine.cores())

    rows: dict[object, Row] = {}
    lacking: dict[object, int] = {}
    for grid, part in zip(grids, parts, strict=True):
        lacking |= {(grid.task, grid.label, point): n for point, n in part.lacking.items()}
        for point, row in part.scores.items():
            row["reference"] = point == references[grid.task, grid.label]
            rival = rows.get(name := (grid.task, grid.label, point), row)
            rows[name] = max(rival, row, key=lambda one: (one["asked"], len(one["seed_scores"])))
    return Gathered(
        study,
        grids,
        pd.DataFrame(rows.values()),
        _values([row for part in parts for row in part.values]),
        pd.DataFrame() if references_only else _tokenizers(grids, store),
        sum(lacking.values()),
        sum(part.lacking_coalitions for part in parts),
        list(dict.fromkeys(label for _, _, label, learner in pairs if not learner)),
    )


def model_of(learner: Learner) -> Model | None:
    return learner.start if isinstance(learner, FineTuneLearner) else learner.model


def _read(
    finder: Finder,
    references: dict[tuple[Task, str], Point],
    references_only: bool,
    whole: Grid,
    results: Results,
) -> _Part:
    part = _Part()
    for grid in by_size(whole):
        for point, setting in points_of(grid):
            if not references_only or point == references[grid.task, grid.label]:
                places = _places(finder, grid, point, setting, results)
                part.lacking[point] = int((places < 0).sum())
                if (places >= 0).any():
                    row = _row(grid, point, setting, places, results)
                    part.scores[point] = row | {"asked": True}
        if not references_only:
            _add_games(part, finder, grid, results)
    if part.scores and not references_only:
        _add_neighbours(part, finder, whole, results)
    return part


def _places(
    finder: Finder, grid: Grid, point: Point, setting: Condition, results: Results
) -> Indices:
    if isinstance(grid.learner, MajorityLearner):  # which needs no sweep
        return np.zeros(1, np.intp)
    seeds = seeds_of((point.perturbation,), len(grid.study.seed_range))
    places = finder.find(grid, setting, seeds, results).places
    return np.full_like(places, -1) if setting.pooling == "best" and not grid.best else places


def _add_neighbours(part: _Part, finder: Finder, whole: Grid, results: Results) -> None:
    """Those with as many seeds as the study's own, so that a game's coalitions do not count."""
    seeds = max(len(row["seed_scores"]) for row in part.scores.values())
    for grid in (each for sized in by_size(whole) for each in neighbours(sized, results)):
        for point, setting in points_of(grid):
            if point not in part.scores and setting.head:
                places = _places(finder, grid, point, setting, results)
                if (places >= 0).sum() >= seeds:
                    row = _row(grid, point, setting, places, results)
                    part.scores[point] = row | {"asked": False}


def _add_games(part: _Part, finder: Finder, grid: Grid, results: Results) -> None:
    if not grid.settings[0].head:
        return
    asked, masked = grid.study.shapley, seeds_of(("keep:0",), 1)
    begun = any(finder.find(grid, s, masked, results).places[0] >= 0 for s in grid.settings)
    for game in dict.fromkeys([*asked, *(_GAMES if begun else ())]):
        played = attribution.play(finder, changed(grid, shapley=(game,)), results)
        part.lacking_coalitions += played.lacking if game in asked else 0
        for setting, row in played.rows:
            part.values.append(row | _about(grid) | point_of(grid, setting, "none")._asdict())


def _row(grid: Grid, point: Point, setting: Condition, places: Indices, results: Results) -> Row:
    task, model = grid.task, model_of(grid.learner)
    seeds, places = np.flatnonzero(places >= 0), places[places >= 0]
    if isinstance(grid.learner, MajorityLearner):
        predictions, runs = tied_answers(task, setting.train_size), results.table.slice(0, 0)
    else:
        predictions = results.predictions(places)
        runs = results.table.select(["layer_weights", "seconds", "backend"]).take(places)
    hits, totals, scores = tally(task, predictions)
    majority = majority_result(task, setting.train_size or len(task.train))
    weights = [own for own in runs["layer_weights"].to_pylist() if own]
    identity = model.encoder.identity if model else {}
    return {
        **_about(grid),
        **point._asdict(),
        "train_size": setting.train_size,
        "best_pooling": grid.best if setting.pooling == "best" else "",
        "metric": "entity F1" if task.has_entities else "accuracy",
        "score": scores.mean(),
        "majority": 100 * (majority.test_f1 if task.has_entities else majority.test_accuracy),
        "hits": hits,
        "totals": totals,
        "seed_scores": dict(zip(seeds.tolist(), scores, strict=True))
        if setting.head
        else {None: scores.mean()},
        "predictions": predictions[0].copy(),
        "depth": max(model.encoder.layers - 1, 1) if model else np.nan,
        "layer_weights": np.mean(weights, axis=0) if weights else None,
        "weights": "" if identity.get("randomisation") else identity.get("weights", ""),
        "seconds": np.mean(runs["seconds"].to_pylist() or [0]),
        "backends": set(runs["backend"].drop_null().to_pylist()),
    }


def _about(grid: Grid) -> Row:
    names = ("language", "family", "pos", "feature")
    known = {name: getattr(grid.task, name) or "unknown" for name in names}
    return {"task": grid.task.name, **known, "model": grid.label}


def _values(rows: list[Row]) -> pd.DataFrame:
    """Where two grids have one game, the first's."""
    table = pd.DataFrame(rows)
    names = ["task", "model", "game", "player", *Point._fields]
    return table.drop_duplicates(names, ignore_index=True) if rows else table


def _tokenizers(grids: Sequence[Grid], store: Store) -> pd.DataFrame:
    tables = list(_statistics(grids, store))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _statistics(grids: Sequence[Grid], store: Store) -> Iterator[pd.DataFrame]:
    for (task, label), grid in {(grid.task, grid.label): grid for grid in grids}.items():
        model = model_of(grid.learner)
        tokenizer = model and model.encoder.identity.get("tokenizer")
        if tokenizer and (table := stored_statistics(store, task.digest, tokenizer)) is not None:
            yield table.assign(task=task.name, model=label)
