"""A study's Shapley values, from the ledger alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, count
from operator import eq
from typing import NamedTuple

import numpy as np
import pandas as pd

from morphstore.errors import InputError
from morphstore.games import game as games
from morphstore.games.interactions import interaction_values
from morphstore.games.shapley import Scores, shapley_values
from morphstore.learners.majority import tied_answers
from morphstore.metrics import EVERY, Accuracy, Among
from morphstore.progress import counted, log
from morphstore.query import caveats, gaps, tables
from morphstore.query.grouping import Grouping
from morphstore.query.query import Query
from morphstore.query.series import Found, Series
from morphstore.query.tables import Row
from morphstore.query.tallies import tallies
from morphstore.store.rows import Indices
from morphstore.study.coalitions import Coalitions, bystander_of, existence
from morphstore.study.grid import Grid
from morphstore.study.loading import command, load_study
from morphstore.study.settings import Study

Groups = Sequence[tuple[Row, Among]]  # of the test examples, each with its columns
WHOLE: Groups = [({}, EVERY)]


class Played(NamedTuple):
    values: list[tuple[Series, Row]]  # for each player of each game that is complete
    interactions: list[tuple[Series, Row]]  # for each two players of each exact game
    lacking: int  # coalitions


def shapley_table(query: Query, interactions: bool = False, by: Sequence[str] = ()) -> pd.DataFrame:
    study, query = query.study, _maskable(query)
    grouping = Grouping(by, query.grids, query.store) if by and query.grids else None

    def read(found: Found) -> tuple[list[Row], list[Row], int]:
        grid, groups = found.grid, WHOLE
        if grouping:
            each = grouping.groups(grid.task.name, grid.label)
            groups = [(own | {"examples": int(among.sum())}, among) for own, among in each]
        played = play(found, grid, True, interactions, groups)
        values, pairs = ([row for _, row in own] for own in (played.values, played.interactions))
        return values, pairs, played.lacking

    answers = query.each(read)
    missing = sum(lacking for _, _, lacking in answers.values)
    if missing := missing + sum(_coalition_count(unknown.study) for unknown in query.unknown):
        raise gaps.error(query, f"lacks results for {counted(missing, 'coalition')}")
    rows = [row for values, _, _ in answers.values for row in values]
    if not rows:
        raise InputError("--by: no group of examples has a score. Choose another column.")
    if interactions:
        _check_exact(rows, study)
        rows = [row for _, pairs, _ in answers.values for row in pairs]
    table = tables.frame(rows, unless_constant=tables.COLUMNS).drop_duplicates(ignore_index=True)
    if not interactions and not any(grid.coalitions for grid in study.grids):
        table = table.drop(columns=["coalitions", "sampling_margin"])
    if table["seeds"].nunique(dropna=False) <= 1:
        table = table.drop(columns="seeds")
    if not interactions and (table["metric"] == Accuracy.name).all():
        table = table.drop(columns="metric")
    if grouping:
        grouping.warn_of_lacking()
        table = grouping.typed(table)
    return caveats.added(table, answers.caveats)


def play(
    found: Found, grid: Grid, exact: bool, interactions: bool, groups: Groups = WHOLE
) -> Played:
    """The values of the games that `grid` names, in each series that has all their coalitions.

    If not `exact`, a game that was played with some other number of seeds counts too.
    """
    if grid.undecided:
        return Played([], [], _coalition_count(grid.study))
    task, values, pairs, missing = grid.task, [], [], 0
    for game in grid.games:
        coalitions = grid.coalitions(game)
        bystander = bystander_of(game, task)
        idle = None if bystander is None else game.players[bystander]
        incomplete = defaultdict(list)  # by point, for each of its series
        for series in found.series:
            places, counts, seeds = places_of(series, coalitions, grid.study.seeds, exact)
            incomplete[series.point].append(counts == 0)
            if not counts.all():
                continue
            about: Row = {"task": task.name, "model": grid.label, "game": game.name}
            about |= tables.settings_of(series.setting) | {"seeds": seeds}
            for own, among in groups:
                scores = game_scores(series, coalitions, places, counts, among)
                if not np.any(scores.totals):  # as when a group's values are all alike
                    continue
                rows = (r for r in _values(series, game, scores, among) if r["player"] != idle)
                values += [(series, about | own | row) for row in rows]
                if interactions and not scores.sample:
                    rows = (
                        r
                        for r in _interactions(game, scores)
                        if idle not in (r["player"], r["other"])
                    )
                    pairs += [(series, about | own | row) for row in rows]
        nearest = [min(each, key=np.count_nonzero) for each in incomplete.values()]
        missing += int(np.any(nearest, axis=0)[coalitions.views].sum())
    return Played(values, pairs, missing)


def places_of(
    series: Series, coalitions: Coalitions, seeds: int | None, exact: bool
) -> tuple[Indices, Indices, int | None]:
    """Of each view's probes in turn; their number, or 0 if any lacks; and --seeds."""
    each = series.runs_of(coalitions.counts)
    wanted = np.array(list(coalitions.counts.values()))
    if not series.grid.learner.has_seeds(series.setting):
        each, wanted[:] = [{0: runs[None]} if runs else {} for runs in each], 1
    held = np.array([sum(map(eq, runs, count())) for runs in each])  # from seed 0, with no gap
    if (
        not (exact or seeds)
        and held.min()
        and ((held < wanted).any() or held.min() >= wanted.max())
    ):
        seeds = int(held.min())
        wanted[:] = seeds
    counts = np.where(held < wanted, 0, wanted)
    places = [runs[n] for runs, own in zip(each, counts.tolist(), strict=True) for n in range(own)]
    return np.array(places, np.intp), counts, seeds


def game_scores(
    series: Series, coalitions: Coalitions, places: Indices, counts: Indices, among: Among = EVERY
) -> Scores:
    task, metric = series.grid.task, series.metric.plain
    ((hits, totals),) = metric.grouped(series.results.predictions(places), [among])
    # Views that a learner cannot tell apart have the same probes, and are one.
    probes = places[np.cumsum(counts) - counts] * (counts.max() + 1) + counts
    _, first, same = np.unique(probes, return_index=True, return_inverse=True)
    sentences = np.unique(task.test_sentences[among], return_inverse=True)[1].astype(np.int32)
    views = first[same][coalitions.views]
    seeded = series.grid.learner.has_seeds(series.setting)
    return Scores(hits, counts, views, sentences, coalitions.sample, totals, metric.floor, seeded)


def _maskable(query: Query) -> Query:
    """A tagger learns nothing from the task, so there is nothing to train on each coalition."""
    grids = [grid for grid in query.grids if grid.study.shapley]
    asked = [each for each in query.unknown if each.study.shapley]
    trained = [grid for grid in grids if grid.learner.settings]
    unknown = [each for each in asked if each.name.kind != "stanza"]
    taggers = [grid.label for grid in grids if not grid.learner.settings]
    taggers += [each.name.label for each in asked if each.name.kind == "stanza"]
    if labels := ", ".join(dict.fromkeys(taggers)):
        cause = "it tags only the unperturbed sentence, and has no Shapley values"
        if not unknown and not trained:
            raise InputError(f"--model {labels}: {cause}. Add a model that can be masked.")
        log.warning(f"Leaving out {labels}: {cause}.")
    return replace(query, grids=trained, unknown=unknown)


def _check_exact(rows: list[Row], study: Study) -> None:
    for row in rows:
        if row["coalitions"] < len(every := games.parse(row["game"]).coalitions):
            raise InputError(
                f"--interactions needs all {len(every):,} coalitions of {row['game']}, and "
                f"{row['task']} has a sample. Compute the others with:\n  "
                + command("sweep", load_study(study, {"coalitions": len(every)}))
            )


def _coalition_count(study: Study) -> int:
    return sum(games.parse(name).played(study.coalitions) for name in study.shapley)


def _values(series: Series, game: games.Game, scores: Scores, among: Among) -> Iterator[Row]:
    grid, task, values = series.grid, series.grid.task, shapley_values(scores)
    answers = tied_answers(task, series.setting.train_size)
    (majority,) = tallies(task, task.metric.plain, answers, (), [among])
    empty, full = scores.conditions.scores[scores.views[[0, -1]]] / 100
    exists = existence(game, task, grid.causal)[:, among].mean(axis=1)
    for p, player in enumerate(game.players):
        yield {
            "player": player,
            **dict(zip(("percent", "percent_low", "percent_high"), values.percent[p], strict=True)),
            **dict(zip(("points", "points_low", "points_high"), values.points[p], strict=True)),
            "accuracy_none": empty,
            "accuracy_all": full,
            "majority": majority.scores.mean() / 100,
            "seed_error": values.seed_error[p],
            "exists": exists[p],
            "coalitions": len(scores.views),
            "sampling_margin": values.sampling_margin[p],
            "metric": series.metric.plain.name,
        }


def _interactions(game: games.Game, scores: Scores) -> Iterator[Row]:
    names = ("points", "points_low", "points_high")
    for pair, values in zip(combinations(game.players, 2), interaction_values(scores), strict=True):
        yield {"player": pair[0], "other": pair[1], **dict(zip(names, values, strict=True))}
