"""A study's results as the tables that analyses start from, from the ledger alone."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from morphstore import machine
from morphstore.encoders.identity import Model
from morphstore.encoders.names import parse_name
from morphstore.errors import InputError
from morphstore.games.game import SYNTAX
from morphstore.learners import controls
from morphstore.learners.finetune import FineTuneLearner
from morphstore.learners.learner import Condition, Learner
from morphstore.learners.majority import MajorityLearner, majority_result, tied_answers
from morphstore.progress import counted
from morphstore.store.ledger import Results
from morphstore.store.root import Store
from morphstore.store.rows import Indices
from morphstore.study import attribution, crossing, pooling
from morphstore.study.coalitions import seeds_of
from morphstore.study.grid import Grid, Pair, grids_of, load_pairs
from morphstore.study.points import (
    Point,
    by_size,
    changed,
    is_context_free,
    neighbours,
    point_of,
    points_of,
    reference_points,
    remoteness,
    resized,
)
from morphstore.study.reading import Finder, read_each
from morphstore.study.settings import Study
from morphstore.study.tallies import tally
from morphstore.study.tokenizers import stored_statistics
from morphstore.tasks.trees import has_trees

Row = dict[str, Any]

_GAMES = ("sides", "positions")


@dataclass(frozen=True)
class Gathered:
    study: Study
    grids: list[Grid]
    scores: pd.DataFrame  # as analysis/scores.py describes
    values: pd.DataFrame  # as analysis/profiles.py describes
    interactions: pd.DataFrame  # the same, with `other`, for each two players
    crossings: pd.DataFrame  # of transfer, at each source's reference
    tokenizers: pd.DataFrame
    lacking_probes: int
    lacking_coalitions: int
    unknown: list[str]  # the models that the store has never seen


@dataclass
class _Part:
    grid: Grid  # with its `best` pooling decided
    scores: dict[Point, Row] = field(default_factory=dict)
    values: list[tuple[Point, Row]] = field(default_factory=list)
    pairs: list[tuple[Point, Row]] = field(default_factory=list)
    lacking: dict[object, int] = field(default_factory=dict)  # probes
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
    rivals = {parse_name(text).label for text in extra}
    finder = Finder()

    def read(grid: Grid, results: Results) -> _Part:
        only = (
            references[grid.task, grid.label] if references_only or grid.label in rivals else None
        )
        return _read(finder, grid, results, only)

    threads = study.threads or machine.cores()
    parts = read_each(grids, store, read, threads)
    points = {point for part in parts for point in (*part.scores, *(p for p, _ in part.values))}
    ranks = {rank: n for n, rank in enumerate(sorted(set(map(remoteness, points))))}
    scores: dict[object, Row] = {}
    values: dict[object, Row] = {}
    interactions: dict[object, Row] = {}
    lacking: dict[object, int] = {}
    for grid, part in zip(grids, parts, strict=True):
        pair = grid.task, grid.label
        lacking |= {(*pair, point): count for point, count in part.lacking.items()}
        for point, row in (*part.scores.items(), *part.values):
            differing = zip(Point._fields, point, references[pair], strict=True)
            row["departs"] = frozenset(name for name, own, usual in differing if own != usual)
            row |= {"reference": not row["departs"], "remoteness": ranks[remoteness(point)]}
        for point, row in part.scores.items():
            rival = scores.get((*pair, point), row)
            scores[*pair, point] = max(
                rival, row, key=lambda r: (r["asked"], len(r["seed_scores"]))
            )
        for point, row in part.values:
            values.setdefault((*pair, point, row["game"], row["player"]), row)
        for point, row in part.pairs:
            interactions.setdefault((*pair, point, row["game"], row["player"], row["other"]), row)
    crossed = [] if references_only else crossing.stored([part.grid for part in parts], store)
    cells = crossing.read(crossed, store, threads)
    at_reference = [row for c, row in cells.items() if c.point == references[c.source, c.model]]
    return Gathered(
        study,
        grids,
        pd.DataFrame(scores.values()),
        pd.DataFrame(values.values()),
        pd.DataFrame(interactions.values()),
        pd.DataFrame(at_reference),
        pd.DataFrame() if references_only else _tokenizers(grids, store),
        sum(lacking.values()),
        sum(part.lacking_coalitions for part in parts),
        unknown_models(pairs),
    )


def unknown_models(pairs: Sequence[Pair]) -> list[str]:
    """With the tasks, for one that has a file for each language and lacks only some."""
    known = {label for _, _, label, learner in pairs if learner}
    lacking = Counter(
        label for _, label in {(t, n): 0 for _, t, n, learner in pairs if not learner}
    )
    return [
        f"{label} on {counted(n, 'task')}" if label in known else label
        for label, n in lacking.items()
    ]


def model_of(learner: Learner) -> Model | None:
    return learner.start if isinstance(learner, FineTuneLearner) else learner.model


def _read(finder: Finder, whole: Grid, results: Results, only: Point | None) -> _Part:
    part = _Part(whole)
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
) -> tuple[dict[str, list[float]], int]:
    """Each seed's measures, asked for or not; and how many results that are asked for lack."""
    if not grid.learner.model:
        return {}, 0
    places = {
        name: _places(finder, grid, point, replace(setting, control=name), results)
        for name in (None, *controls.CONTROLS)
    }
    found: dict[str, list[float]] = defaultdict(list)
    for seed, plain in enumerate(places.pop(None)):
        own = {str(name): results.at(at[seed]) for name, at in places.items() if at[seed] >= 0}
        if own and plain >= 0:
            each = controls.measures(results.at(plain), own, grid.task, setting.train_size)
            for name, value in each.items():
                found[name].append(100 * value if name in controls.ACCURACIES else value)
    return found, sum(int((places[name] < 0).sum()) for name in grid.controls)


def _add_neighbours(part: _Part, finder: Finder, whole: Grid, results: Results) -> None:
    """Those with as many seeds as the study's own, so that a game's coalitions do not count."""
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


def _add_games(part: _Part, finder: Finder, grid: Grid, results: Results) -> None:
    if not grid.settings[0].head:
        return
    asked, masked = grid.study.shapley, seeds_of(("keep:0",), 1)
    begun = any(finder.find(grid, s, masked, results).places[0] >= 0 for s in grid.settings)
    usual = (*_GAMES, SYNTAX) if begun and has_trees(grid.task) else _GAMES
    for game in dict.fromkeys([*asked, *(usual if begun and not is_context_free(grid) else ())]):
        try:
            played = attribution.play(finder, changed(grid, shapley=(game,)), results, True)
        except InputError:  # the trees are not sound, which matters only if they are asked for
            if game in asked:
                raise
            continue
        part.lacking_coalitions += played.lacking if game in asked else 0
        for rows, into in ((played.rows, part.values), (played.pairs, part.pairs)):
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
        "mixed": model.layers if model else (),
        "weights": "" if identity.get("randomisation") else identity.get("weights", ""),
        "seconds": np.mean(runs["seconds"].to_pylist() or [0]),
        "backends": set(runs["backend"].drop_null().to_pylist()),
    }


def _about(grid: Grid) -> Row:
    names = ("language", "family", "pos", "feature")
    known = {name: getattr(grid.task, name) or "unknown" for name in names}
    return {"task": grid.task.name, **known, "model": grid.label}


def _tokenizers(grids: Sequence[Grid], store: Store) -> pd.DataFrame:
    tables = list(_statistics(grids, store))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _statistics(grids: Sequence[Grid], store: Store) -> Iterator[pd.DataFrame]:
    for (task, label), grid in {(grid.task, grid.label): grid for grid in grids}.items():
        model = model_of(grid.learner)
        tokenizer = model and model.encoder.identity.get("tokenizer")
        if tokenizer and (table := stored_statistics(store, task.digest, tokenizer)) is not None:
            yield table.assign(task=task.name, model=label)
