"""Transfer. Training on one task and testing on another is a task of its own, so it is planned,
run and stored like any other, and reads the rows that the two already have."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from morphstore.encoders.names import parse_name
from morphstore.learners.majority import MajorityLearner, tied_answers
from morphstore.query import caveats, pooling
from morphstore.query.points import Point, by_size, changed, points_of
from morphstore.query.reading import Finder, read_each
from morphstore.query.tallies import tally
from morphstore.store.ledger import Results
from morphstore.store.root import Store
from morphstore.study.coalitions import seeds_of
from morphstore.study.grid import Grid
from morphstore.study.models import LANGUAGE, model_of
from morphstore.study.settings import PLAIN
from morphstore.tasks.examples import labelled, labels_of
from morphstore.tasks.task import Task


class Crossing(NamedTuple):
    source: Task
    target: Task
    grid: Grid


class Cell(NamedTuple):
    source: Task
    target: Task
    model: str
    point: Point


def crossed(source: Task, target: Task) -> Task | None:
    """The source's train and dev with the target's test, cut to the labels that both have.

    None if they share fewer than two.
    """
    if source is target:
        return source
    shared = set(labels_of(source.train)) & set(labels_of(target.test))
    train, dev, test = (labelled(s, shared) for s in (source.train, source.dev, target.test))
    if len(shared) < 2 or not dev:
        return None
    name, between = f"{source.name} to {target.name}", (source.digest, target.digest)
    pair = source.subset(train, dev, test, test_of=target)
    return replace(pair, name=name, trees=None, between=between)


def are_alike(source: Task, target: Task) -> bool:
    kinds = {(task.feature, task.pos) for task in (source, target)}
    return len(kinds) == 1 and not (source.tagging or target.tagging)


def crossings(
    grids: Sequence[Grid], tasks: Sequence[Task], only: set[tuple[str, str]] | None = None
) -> list[Crossing]:
    """Each grid's task against each that is like it, and then against itself."""
    cross, found = cache(crossed), []
    for grid in filter(_can_cross, grids):
        source, plain = grid.task, grid.study.model_copy(update=PLAIN)
        others = [
            target
            for target in tasks
            if target is not source
            and are_alike(source, target)
            and (target.language == source.language or not _is_told_language(grid))
            and (only is None or (source.digest, target.digest) in only)
        ]
        found += [
            Crossing(source, target, replace(grid, study=plain, task=task))
            for target in ([*others, source] if others else [])
            if (task := cross(source, target))
        ]
    return found


def stored(grids: Sequence[Grid], store: Store) -> list[Crossing]:
    """The crossings that have been run. A large study has thousands, and most studies run none."""
    grids = [pooling.decide(grid, store) for grid in grids]
    tasks = list(dict.fromkeys(grid.task for grid in grids))
    records = store.catalog.tasks().values() if len(tasks) > 1 else ()
    run = {tuple(record["between"]) for record in records if "between" in record}
    return crossings([g for g in grids if not pooling.undecided(g)], tasks, run) if run else []


def read(
    pairs: Sequence[Crossing], store: Store, threads: int | None
) -> dict[Cell, dict[str, Any]]:
    """If two grids have one cell, the one with more seeds wins.

    A task's score on itself is kept only beside its score on some other task.
    """
    finder, by_grid = Finder(), {id(pair.grid): pair for pair in pairs}

    def scores(grid: Grid, results: Results) -> dict[Cell, dict[str, Any]]:
        source, target, _ = pair = by_grid[id(grid)]
        counts = caveats.of(grid, store)
        return {
            Cell(source, target, grid.label, point): row | counts
            for point, row in _scores(finder, pair, results)
        }

    found = read_each([pair.grid for pair in pairs], store, scores, threads)
    cells = {cell: row for own in found for cell, row in own.items()}
    for _, own in sorted(
        zip(pairs, found, strict=True), key=lambda p: len(p[0].grid.study.seed_range)
    ):
        cells |= own
    wanted = {cell._replace(target=cell.source) for cell in cells if cell.target is not cell.source}
    return {cell: row for cell, row in cells.items() if cell._replace(target=cell.source) in wanted}


def only_under(
    protocol: str,
    pairs: Sequence[Crossing],
    found: Iterable[Cell],
    store: Store,
    threads: int | None,
) -> set[Cell]:
    """The cells that another protocol has, of pairs with none among those `found`.

    A pair that is cut to its shared labels may be a small task, though its source is not.
    """
    done = {cell[:3] for cell in found}
    lacking = {(p.source, p.grid.label) for p in pairs if (*p[:2], p.grid.label) not in done}
    others = [
        pair._replace(grid=changed(pair.grid, protocol=protocol))
        for pair in pairs
        if (pair.source, pair.grid.label) in lacking
    ]
    return {cell for cell in read(others, store, threads) if cell[:3] not in done}


def _scores(
    finder: Finder, crossing: Crossing, results: Results
) -> Iterator[tuple[Point, dict[str, Any]]]:
    """For each condition that has all its seeds."""
    source, target, whole = crossing
    task = whole.task
    for grid in by_size(whole):
        for point, setting in points_of(grid):
            majority = tally(task, tied_answers(task, setting.train_size), ())
            if isinstance(grid.learner, MajorityLearner):
                own = majority
            else:
                seeds = seeds_of((point.perturbation,), len(grid.study.seed_range))
                places = finder.find(grid, setting, seeds, results).places
                if np.any(places < 0):
                    continue
                own = tally(task, results.predictions(places), range(len(places)))
            yield point, {
                "source": source.name,
                "target": target.name,
                "source_language": source.language,
                "target_language": target.language,
                "pos": source.pos,
                "feature": source.feature,
                "model": grid.label,
                **point._asdict(),
                "small": setting.small,
                "labels": len(task.classes),
                "test_examples": len(task.test),
                "majority": majority.scores.mean(),
                "tally": own,
                "majority_tally": majority,
            }  # fmt: skip


def _is_told_language(grid: Grid) -> bool:
    """Then another language's sentences would be read as the source's."""
    model = model_of(grid.learner)
    return bool(model and model.language and not grid.study.model_language)


def _can_cross(grid: Grid) -> bool:
    """A tagger, or vectors with a file for each language, can read only their own language."""
    names = (name for name in map(parse_name, grid.study.model) if name.label == grid.label)
    return any(name.kind != "stanza" and LANGUAGE not in name.place for name in names)
