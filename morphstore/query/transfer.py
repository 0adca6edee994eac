"""Transfer. Training on one task and testing on another is a task of its own, so it is planned,
run and stored like any other, and reads the rows that the two already have."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from morphstore.analysis.scores import SETTINGS
from morphstore.learners.majority import tied_answers
from morphstore.query import best, caveats
from morphstore.query.probes import probes_of
from morphstore.query.query import Query
from morphstore.query.scores import texts_of
from morphstore.query.series import Found
from morphstore.query.tables import Row
from morphstore.query.tallies import tally
from morphstore.store.root import Store
from morphstore.study.grid import Grid
from morphstore.study.models import LANGUAGE
from morphstore.study.settings import PLAIN
from morphstore.tasks.examples import labelled, labels_of
from morphstore.tasks.task import Task


class Crossing(NamedTuple):
    source: Task
    target: Task
    grid: Grid


def crossed(source: Task, target: Task) -> Task | None:
    """The source's train and dev with the target's test, cut to the labels that both have.

    None if they share fewer than two. Numbers are not cut.
    """
    if source is target:
        return source
    shared = set(labels_of(source.train)) & set(labels_of(target.test))
    if source.numeric:
        shared = {*source.classes, *target.classes}
    train, dev, test = (labelled(s, shared) for s in (source.train, source.dev, target.test))
    if len(shared) < 2 or not dev:
        return None
    name, between = f"{source.name} to {target.name}", (source.digest, target.digest)
    pair = source.subset(train, dev, test, test_of=target)
    return replace(pair, name=name, trees=None, between=between)


def are_alike(source: Task, target: Task) -> bool:
    kinds = {(task.feature, task.pos, task.kind, task.numeric) for task in (source, target)}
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
    grids = [best.decide(grid, store) for grid in grids]
    tasks = list(dict.fromkeys(grid.task for grid in grids))
    records = store.catalog.tasks().values() if len(tasks) > 1 else ()
    run = {tuple(record["between"]) for record in records if "between" in record}
    return crossings([g for g in grids if not g.undecided], tasks, run) if run else []


def read(pairs: Sequence[Crossing], query: Query) -> list[Row]:
    """A row for each pair, model and condition. If two grids have one, more seeds win.

    A task's score on itself is kept only beside its score on some other task.
    """
    query = replace(query, grids=[pair.grid for pair in pairs], open=())
    ends = {pair.grid.task: pair for pair in pairs}
    answers = query.each(lambda found: list(_scores(query, ends[found.grid.task], found)))
    cells: dict[tuple[str, ...], Row] = {}
    for row in (row for own in answers.values for row in own):
        name = tuple(row[column] for column in ("target", "source", "model", *SETTINGS))
        cells[name] = max(cells.get(name, row), row, key=lambda own: len(own["tally"].seeds))
    wanted = {name[1:] for name in cells if name[0] != name[1]}
    return [row for name, row in cells.items() if name[1:] in wanted]


def _scores(query: Query, crossing: Crossing, found: Found) -> Iterator[Row]:
    """For each condition that has all its seeds."""
    (source, target, _), grid, task = crossing, found.grid, found.grid.task
    for probes in (each for series in found.series for each in probes_of(query, series)):
        if 0 < len(probes.seeds) < (query.seeds(grid) or 0):
            continue
        setting = probes.series.setting
        majority = tally(task, task.metric, tied_answers(task, setting.train_size))
        yield {
            "source": source.name,
            "target": target.name,
            "source_language": source.language,
            "target_language": target.language,
            "pos": source.pos,
            "feature": source.feature,
            "model": grid.label,
            **texts_of(probes.series, probes.perturbation),
            "small": setting.small,
            "sizes": (setting.train_size, len(task.train)),
            "labels": None if task.numeric else len(task.classes),
            "test_examples": len(task.test),
            "majority": majority.scores.mean(),
            "tally": probes.tally(),
            "majority_tally": majority,
            **caveats.of(grid, query.store),
        }


def _is_told_language(grid: Grid) -> bool:
    """Then another language's sentences would be read as the source's."""
    model = grid.learner.origin
    return bool(model and model.language and not grid.study.model_language)


def _can_cross(grid: Grid) -> bool:
    """A tagger, or vectors with a file for each language, can read only their own language."""
    return not grid.learner.one_language and LANGUAGE not in grid.name.place
