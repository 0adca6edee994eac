"""Sampled games against distil-mBERT's exact game of positions on German noun case."""

from dataclasses import replace
from typing import Any

import numpy as np

import morphstore
from benchmarks.timing import DISTIL, Options, show
from morphstore.games import game as games
from morphstore.games import sampling
from morphstore.games.shapley import Sample, Scores, shapley_values
from morphstore.query.query import Query, Scope
from morphstore.query.series import Found
from morphstore.query.shapley import game_scores, places_of
from morphstore.study.loading import StudySource, load_study

_BUDGETS = (32, 64, 128, 256)
_RESAMPLINGS = 200


def exact_game(source: StudySource, flags: dict[str, Any]) -> Scores:
    def read(found: Found) -> Scores:
        (series,), grid = found.series, found.grid
        coalitions = grid.coalitions(games.parse(grid.study.shapley[0]))
        places, counts, _ = places_of(series, coalitions, None, exact=True)
        return game_scores(series, coalitions, places, counts)

    return Query.of(load_study(source, flags), Scope.DEFAULTS).each(read).values[0]


def sampled(game: Scores, budget: int, seed: int) -> Scores:
    """The results that a sweep of this sample would have."""
    members = sampling.sample(game.players, budget, seed)
    views, places = np.unique(game.views[members], return_inverse=True)
    kept = np.isin(np.repeat(np.arange(len(game.seeds)), game.seeds), views)
    sample = Sample(members, 2**game.players - 1)
    return replace(
        game, correct=game.correct[kept], seeds=game.seeds[views], views=places, sample=sample
    )


def compare(game: Scores) -> None:
    exact = shapley_values(game).points
    margin = (exact[:, 2] - exact[:, 1]).mean() / 2
    show("exact", "", f"sentences and seeds alone give a margin of {margin:.2f} points")
    for budget in _BUDGETS:
        runs = [shapley_values(sampled(game, budget, seed)) for seed in range(_RESAMPLINGS)]
        errors = np.abs([run.points[:, 0] - exact[:, 0] for run in runs])
        margins = np.array([run.sampling_margin for run in runs])
        note = f"a margin of {margins.mean():.2f} covers {(errors <= margins).mean():.1%}"
        show(f"{budget} coalitions: mean error", f"{errors.mean():.2f} points", note)


def measure(options: Options) -> None:
    flags: dict[str, Any] = {
        "model": DISTIL,
        "shapley": "positions",
        "train_size": 600,
        "protocol": "paper",
    }
    flags["store"] = options.store
    morphstore.sweep(options.german, **flags, extract="stream")
    compare(exact_game(options.german, flags))
