"""A study's Shapley values, from the ledger alone."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from morphstore.encoders.names import parse_name
from morphstore.errors import InputError, StoreError
from morphstore.games import game as games
from morphstore.games.interactions import interaction_values
from morphstore.games.shapley import Scores, shapley_values
from morphstore.learners.learner import Condition
from morphstore.learners.majority import majority_result
from morphstore.progress import counted, log
from morphstore.query import caveats, pooling
from morphstore.query.elsewhere import other_flags
from morphstore.query.reading import Finder, read_each
from morphstore.query.tables import SETTINGS, frame, settings_of
from morphstore.query.versions import versions_hint
from morphstore.store.ledger import Results
from morphstore.store.root import Store
from morphstore.study.coalitions import existence
from morphstore.study.grid import (
    Grid,
    Pair,
    grids_of,
    known_models_hint,
    load_pairs,
    unknown_models,
)
from morphstore.study.loading import command, load_study
from morphstore.study.settings import Study


class Played(NamedTuple):
    values: list[tuple[Condition, dict[str, Any]]]  # for each player of each game that is complete
    lacking: int  # coalitions
    interactions: list[tuple[Condition, dict[str, Any]]]  # for each two players of each exact game


def shapley_table(study: Study, store: Store, interactions: bool = False) -> pd.DataFrame:
    pairs = _maskable_pairs(study, store)
    unresolved = [pair for pair in pairs if pair.study.shapley and not pair.learner]
    grids = [grid for grid in grids_of(pairs) if grid.study.shapley]
    played = read_each(
        grids, store, partial(play, Finder(), interactions=interactions), study.threads
    )
    missing = sum(each.lacking for each in played)
    missing += sum(_coalition_count(pair.study) for pair in unresolved)
    if missing:
        hint = ""
        if unknown := ", ".join(unknown_models(unresolved)):
            hint = f" It has nothing of the model {unknown}.{known_models_hint(store)}"
        raise StoreError(
            f"The ledger of {study.store} lacks results for {counted(missing, 'coalition')}."
            f"{hint if store.exists else ' There is no such store yet.'}"
            f"{other_flags(study, store)}{versions_hint(grids, store)} Compute them with:\n  "
            + command("sweep", study)
        )
    rows = [row for each in played for _, row in each.values]
    if interactions:
        _check_exact(rows, study)
        rows = [row for each in played for _, row in each.interactions]
    table = frame(rows, unless_constant=SETTINGS).drop_duplicates(ignore_index=True)
    if not interactions and not any(grid.coalitions for grid in study.grids):
        table = table.drop(columns=["coalitions", "sampling_margin"])
    if table["seeds"].nunique(dropna=False) <= 1:
        table = table.drop(columns="seeds")
    return caveats.added(table, caveats.by_task(grids, store))


def _check_exact(rows: list[dict[str, Any]], study: Study) -> None:
    for row in rows:
        if row["coalitions"] < len(every := games.parse(row["game"]).coalitions):
            raise InputError(
                f"--interactions needs all {len(every):,} coalitions of {row['game']}, and "
                f"{row['task']} has a sample. Compute the others with:\n  "
                + command("sweep", load_study(study, {"coalitions": len(every)}))
            )


def _coalition_count(study: Study) -> int:
    return sum(games.parse(name).played(study.coalitions) for name in study.shapley)


def play(finder: Finder, grid: Grid, results: Results, interactions: bool = False) -> Played:
    """The values of each of the grid's games, under each setting that has all its coalitions."""
    if pooling.undecided(grid):
        return Played([], _coalition_count(grid.study), [])
    task, rows, pairs, missing = grid.task, [], [], 0
    for game in map(games.parse, grid.study.shapley):
        coalitions = grid.coalitions(game)
        incomplete = np.zeros(len(coalitions.counts), bool)
        for setting in grid.settings:
            places, counts = finder.find(grid, setting, coalitions, results)
            starts = np.cumsum(counts) - counts
            lacking = np.minimum.reduceat(places, starts) < 0
            incomplete |= lacking
            if lacking.any():
                continue
            correct = results.predictions(places) == task.test_labels
            # Views that a learner cannot tell apart have the same probes, and are one.
            probes = places[starts] * (counts.max() + 1) + counts
            _, first, same = np.unique(probes, return_index=True, return_inverse=True)
            views = first[same][coalitions.views]
            scores = Scores(correct, counts, views, task.test_sentences, coalitions.sample)
            accuracy = results.column("test_accuracy")[places]
            empty, full = (
                float(accuracy[starts[view] :][: counts[view]].mean())
                for view in coalitions.views[[0, -1]]
            )
            rows += [(setting, row) for row in _values(grid, game, setting, scores, empty, full)]
            if interactions and not scores.sample:
                pairs += [(setting, row) for row in _interactions(grid, game, setting, scores)]
        missing += int(incomplete[coalitions.views].sum())
    return Played(rows, missing, pairs)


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
    return [pair for pair in pairs if pair.label not in taggers]


def _values(
    grid: Grid, game: games.Game, setting: Condition, scores: Scores, empty: float, full: float
) -> Iterator[dict[str, Any]]:
    task, values = grid.task, shapley_values(scores)
    majority = majority_result(task, setting.train_size).test_accuracy
    exists, about = existence(game, task, grid.causal), _about(grid, game, setting)
    for p, player in enumerate(game.players):
        yield {
            **about,
            "player": player,
            **dict(zip(("percent", "percent_low", "percent_high"), values.percent[p], strict=True)),
            **dict(zip(("points", "points_low", "points_high"), values.points[p], strict=True)),
            "accuracy_none": empty,
            "accuracy_all": full,
            "majority": majority,
            "seed_error": values.seed_error[p],
            "exists": exists[p],
            "coalitions": len(scores.views),
            "sampling_margin": values.sampling_margin[p],
        }


def _interactions(
    grid: Grid, game: games.Game, setting: Condition, scores: Scores
) -> Iterator[dict[str, Any]]:
    about, names = _about(grid, game, setting), ("points", "points_low", "points_high")
    for pair, values in zip(combinations(game.players, 2), interaction_values(scores), strict=True):
        yield {
            **about,
            "player": pair[0],
            "other": pair[1],
            **dict(zip(names, values, strict=True)),
        }


def _about(grid: Grid, game: games.Game, setting: Condition) -> dict[str, Any]:
    named = {"task": grid.task.name, "model": grid.label, "game": game.name}
    return named | settings_of(grid, setting) | {"seeds": grid.study.seeds}
