"""A study's Shapley values, from the ledger alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from morphstore import machine
from morphstore.errors import StoreError
from morphstore.games import game as games
from morphstore.games.shapley import Scores, Values, shapley_values
from morphstore.learners.learner import Condition
from morphstore.learners.majority import majority_result
from morphstore.progress import counted
from morphstore.store.root import Store
from morphstore.study.grid import Grid, coalitions_of, load_learners
from morphstore.study.loading import command
from morphstore.study.selection import load_tasks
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
    tasks = load_tasks(study)
    played: list[_Played] = []
    missing = 0
    learners = load_learners(study, store, offline=True)
    for label, learner in learners.items():
        for task in tasks:
            if learner is None:
                missing += sum(len(games.parse(name).coalitions) for name in study.shapley)
                continue
            complete, lacking = _collect(Grid(study, task, label, learner), store)
            played += complete
            missing += lacking
    if missing:
        unknown = ", ".join(label for label, learner in learners.items() if learner is None)
        hint = f" It has nothing of the model {unknown}." if unknown else ""
        raise StoreError(
            f"The ledger of {study.store} lacks results for {counted(missing, 'coalition')}."
            f"{hint if store.exists else ' There is no such store yet.'} "
            f"Compute them with:\n  {command('sweep', study)}"
        )
    values = shapley_values([each.scores for each in played], study.threads or machine.cores())
    rows = [row for pair in zip(played, values, strict=True) for row in _rows(*pair)]
    return frame(rows, unless_constant=SETTINGS)


def _collect(grid: Grid, store: Store) -> tuple[list[_Played], int]:
    """The grid's complete games, and how many coalitions the others lack."""
    task, stored = grid.task, grid.stored(store)
    labels = task.labels[task.splits()[2]]
    number: dict[tuple[str, ...], int] = {}
    sentences = np.array([number.setdefault(e.words, len(number)) for e in task.test], np.int32)
    played, missing = [], 0
    for game in map(games.parse, grid.study.shapley):
        coalitions = coalitions_of(game, task, grid.study.seeds)
        incomplete = np.zeros(len(coalitions.seeds), bool)
        for setting in grid.settings:
            keys = [
                [grid.key(condition) for condition in grid.seeded(setting, perturbation, seeds)]
                for perturbation, seeds in coalitions.seeds.items()
            ]
            lacking = np.array([any(key not in stored for key in view) for view in keys])
            incomplete |= lacking
            if lacking.any():
                continue
            correct = [np.array([stored[k].predictions == labels for k in view]) for view in keys]
            empty, full = (
                float(np.mean([stored[key].test_accuracy for key in keys[view]]))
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
            **settings_of(played.setting),
            "player": player,
            **dict(zip(("percent", "percent_low", "percent_high"), values.percent[p], strict=True)),
            **dict(zip(("points", "points_low", "points_high"), values.points[p], strict=True)),
            "accuracy_none": played.accuracy_none,
            "accuracy_all": played.accuracy_all,
            "majority": majority,
            "seed_error": values.seed_error[p],
            "exists": np.mean((-left <= offset) & (offset <= right)),
        }
