"""A study's Shapley values, from the ledger alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from morphstore import machine
from morphstore.encoders.names import parse_name
from morphstore.errors import InputError, StoreError
from morphstore.games import game as games
from morphstore.games.shapley import Scores, Values, shapley_values
from morphstore.learners.learner import Condition
from morphstore.learners.majority import majority_result
from morphstore.progress import counted, log
from morphstore.store.root import Store
from morphstore.study import pooling
from morphstore.study.grid import Grid, Pair, coalitions_of, grids_of, load_pairs
from morphstore.study.loading import command
from morphstore.study.settings import Study
from morphstore.study.tables import SETTINGS, frame, settings_of


@dataclass(frozen=True)
class _Played:
    """A game whose every probe is in the ledger."""

    grid: Grid
    game: games.Game
    setting: Condition
    scores: Scores
    accuracy_none: float
    accuracy_all: float


def shapley_table(study: Study, store: Store) -> pd.DataFrame:
    played: list[_Played] = []
    pairs = _maskable_pairs(study, store)
    unresolved = [(own, label) for own, _, label, learner in pairs if own.shapley and not learner]
    missing = sum(_coalition_count(own) for own, _ in unresolved)
    for grid in (pooling.decide(g, store) for g in grids_of(pairs) if g.study.shapley):
        if pooling.undecided(grid):
            missing += _coalition_count(grid.study)
            continue
        complete, lacking = _collect(grid, store)
        played += complete
        missing += lacking
    if missing:
        unknown = ", ".join(dict.fromkeys(label for _, label in unresolved))
        hint = f" It has nothing of the model {unknown}." if unknown else ""
        raise StoreError(
            f"The ledger of {study.store} lacks results for {counted(missing, 'coalition')}."
            f"{hint if store.exists else ' There is no such store yet.'} "
            f"Compute them with:\n  {command('sweep', study)}"
        )
    values = shapley_values([each.scores for each in played], study.threads or machine.cores())
    rows = [row for pair in zip(played, values, strict=True) for row in _rows(*pair)]
    table = frame(rows, unless_constant=SETTINGS).drop_duplicates(ignore_index=True)
    return table if table["seeds"].nunique(dropna=False) > 1 else table.drop(columns="seeds")


def _coalition_count(study: Study) -> int:
    return sum(len(games.parse(name).coalitions) for name in study.shapley)


def _maskable_pairs(study: Study, store: Store) -> list[Pair]:
    """Stanza has one result whatever is masked, so its values would all be zero."""
    names = [parse_name(text) for grid in study.grids if grid.shapley for text in grid.model]
    taggers = list(dict.fromkeys(name.label for name in names if name.kind == "stanza"))
    cause = "Stanza tags only the unperturbed sentence, and has no Shapley values"
    if all(name.kind == "stanza" for name in names):
        raise InputError(f"--model: {cause}. Add a model that can be masked, such as chlstm.")
    if taggers:
        log.warning(f"Leaving out {', '.join(taggers)}: {cause}.")
    pairs = load_pairs(study, store, offline=True)
    return [pair for pair in pairs if pair[2] not in taggers]


def _collect(grid: Grid, store: Store) -> tuple[list[_Played], int]:
    """The grid's complete games, and how many coalitions the others lack."""
    task, stored = grid.task, grid.stored(store)
    labels = task.test_labels
    number: dict[tuple[str, ...], int] = {}
    sentences = np.array([number.setdefault(e.words, len(number)) for e in task.test], np.int32)
    played, missing = [], 0
    for game in map(games.parse, grid.study.shapley):
        coalitions = coalitions_of(game, task, grid.study.seeds)
        incomplete = np.zeros(len(coalitions.seeds), bool)
        for setting in grid.settings:
            views = [grid.seeded(setting, p, seeds) for p, seeds in coalitions.seeds.items()]
            lacking = np.array([any(c not in stored for c in view) for view in views])
            incomplete |= lacking
            if lacking.any():
                continue
            correct = [np.array([stored[c].predictions == labels for c in view]) for view in views]
            empty, full = (
                float(np.mean([stored[condition].test_accuracy for condition in views[view]]))
                for view in coalitions.views[[0, -1]]
            )
            scores = Scores(correct, coalitions.views, sentences)
            played.append(_Played(grid, game, setting, scores, empty, full))
        missing += int(incomplete[coalitions.views].sum())
    return played, missing


def _rows(played: _Played, values: Values) -> Iterator[dict[str, Any]]:
    task, game = played.grid.task, played.game
    majority = majority_result(task, played.setting.train_size).test_accuracy
    left, right = task.context[task.splits()[2]].T
    for p, (player, offset) in enumerate(zip(game.players, game.offsets, strict=True)):
        yield {
            "task": task.name,
            "model": played.grid.label,
            "game": game.name,
            **settings_of(played.grid, played.setting),
            "seeds": played.grid.study.seeds,
            "player": player,
            **dict(zip(("percent", "percent_low", "percent_high"), values.percent[p], strict=True)),
            **dict(zip(("points", "points_low", "points_high"), values.points[p], strict=True)),
            "accuracy_none": played.accuracy_none,
            "accuracy_all": played.accuracy_all,
            "majority": majority,
            "seed_error": values.seed_error[p],
            "exists": np.mean((-left <= offset) & (offset <= right)),
        }
