"""A study's share of a store, with a study file that needs no task files and no models."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import tomli_w

from morphstore import progress
from morphstore.encoders.names import Name, parse_name
from morphstore.errors import StoreError, UnsuitedError
from morphstore.learners.entries import name_of
from morphstore.learners.learner import Learner
from morphstore.learners.stanza import StanzaLearner
from morphstore.machine import user_path
from morphstore.query import transfer as crossing
from morphstore.store import merging
from morphstore.store.root import Store
from morphstore.study import recorded
from morphstore.study.erasing import Erasable
from morphstore.study.grid import Grid, Unknown, pair_up, unknown_models
from morphstore.study.loading import command
from morphstore.study.models import LANGUAGE, Learners
from morphstore.study.selection import tasks_by_grid, with_derived
from morphstore.study.settings import SHARED, Study
from morphstore.study.values import OWN
from morphstore.tasks import columns, trees
from morphstore.tasks.stored import PREFIX, store_task
from morphstore.tasks.task import SAMPLE_SUFFIX, Task
from morphstore.tokenization.pieces import pieces_key
from morphstore.tokenization.statistics import statistics_key

# What chose the tasks, which the file lists by digest.
_CHOOSING = ("tasks", "model", "language", "pos", "feature")
# Written even at their defaults, so that the file outlives a change of those.
_STATED = ("backend", "nfc", "protocol", "bos", "storage")


def export_study(study: Study, source: Store, target: Store, name: str) -> list[merging.Merged]:
    """Every result of the study's tasks and models, whatever its settings."""
    grids, unknown, derived = _grids(study, source)
    by_task: dict[Task, list[Grid]] = {}
    for grid in [*grids, *derived, *(pair.grid for pair in crossing.stored(grids, source))]:
        by_task.setdefault(grid.task, []).append(grid)
    exported = []
    for task, own in progress.tracked("Exporting tasks", by_task.items()):
        count = _export_task(task, own, source, target)
        exported.append(merging.Merged(task.name, task.digest, count, count))
    if not any(each.results for each in exported):
        raise StoreError(
            f"The store {study.store} has no results for these tasks and models. Give the "
            f"flags that the sweep had, or compute them with:\n  {command('sweep', study)}"
        )
    if labels := unknown_models(grids, unknown):
        progress.log.warning(f"Leaving out {', '.join(labels)}, of which the store has nothing.")
    recorded.note([*grids, *derived], target)
    erasable = Erasable(study, source)
    for task in _erased([*grids, *derived], erasable, target):
        store_task(task, target.catalog)
    file = target.root / merging.STUDIES / f"{re.sub(r'[^A-Za-z0-9_-]+', '-', name)}.toml"
    target.files.write(file, tomli_w.dumps(_study_keys(study, grids, erasable, target)).encode())
    return exported


def _grids(study: Study, source: Store) -> tuple[list[Grid], list[Unknown], list[Grid]]:
    """The study's, its unknown models, and the grids of what other runs made of its tasks. Beside
    tasks to probe, minimal pairs count where the models have judged them."""
    every = tasks_by_grid(study, scored=False, computing=False, pairs=True)
    asked = [[task for task in own if not task.pairs] or own for own in every]
    learners = Learners(study, source.catalog, True)
    grids, unknown = pair_up(study, asked, learners)
    derived: list[Grid] = []
    for member, own, paired in zip(study.grids, every, asked, strict=True):
        held = partial(_held, member, learners, source)
        grids += held(task for task in own if task not in paired)
        derived += held(_made_of(own, source))
    return grids, unknown, derived


def _held(study: Study, learners: Learners, source: Store, tasks: Iterable[Task]) -> Iterator[Grid]:
    """Those of its models that have results on these tasks, whatever its settings."""
    for task in tasks:
        held = set(source.ledger.results(task.digest).column("learner"))
        for text in study.model:
            with suppress(UnsuitedError):
                for name, _, learner in learners.pair(text, [task], lambda *_: None):
                    if learner and name_of(learner.identity) in held:
                        yield Grid(study, task, name, learner)


def _made_of(tasks: Sequence[Task], source: Store) -> Iterator[Task]:
    """Their pairs, and their samples under the name by which readers find those."""
    named = {task.digest for task in tasks}
    for task, *made in with_derived([[task] for task in tasks], source, pairs=False):
        for own in made:
            if own.digest not in named:
                yield own if own.pairs else replace(own, name=task.name + SAMPLE_SUFFIX)


def _export_task(task: Task, grids: Sequence[Grid], source: Store, target: Store) -> int:
    store_task(task, target.catalog)
    merging.copy_statistics(source, target, task.digest, trees.KEY)
    columns.keep_columns(task, target.statistics)
    for grid in grids:
        grid.learner.register(target.catalog)
        model = grid.learner.origin
        if model and (tokenizer := model.encoder.identity.get("tokenizer")):
            merging.copy_statistics(source, target, task.digest, statistics_key(tokenizer))
        if key := pieces_key(model):
            merging.copy_statistics(source, target, task.digest, key)
    if not len(table := source.ledger.table(task.digest)):
        return 0
    learners = pa.array([name_of(grid.learner.identity) for grid in grids])
    if len(own := table.filter(pc.is_in(table["learner"], learners))):
        target.ledger.add_table(task.digest, own)
    return len(own)


def _erased(grids: Sequence[Grid], erasable: Erasable, target: Store) -> set[Task]:
    """The tasks that the study erases, and any others that its results name."""
    judged = [grid for grid in grids if grid.task.pairs]
    ledgers = map(target.ledger.results, {grid.task.digest for grid in judged})
    digests = {digest for own in ledgers for digest in own.column("erased") if digest}
    named = {task for grid in judged for task in erasable.tasks(grid)}
    return named | set(filter(None, map(erasable.stored, digests)))


def _study_keys(
    study: Study, grids: Sequence[Grid], erasable: Erasable, target: Store
) -> dict[str, Any]:
    """The keys of the study file. Its `store` is the one that the file lies in."""
    members = []
    for member in study.grids:
        keys = _changed(member, [n for n in Study.model_fields if n not in (*SHARED, *_CHOOSING)])
        judged = (grid for grid in grids if grid.study is member and grid.task.pairs)
        if keys.pop("erase", None) and (first := next(judged, None)):
            named = first.changed(erase=tuple(own for own in member.erase if own is not OWN))
            keys["erase"] = [PREFIX + task.digest for task in erasable.tasks(named)]
            keys["erase"] += [own for own in member.erase if own is OWN]
        # A model with a file for each language may have results for only some of the tasks.
        by_tasks: dict[tuple[str, ...], list[str]] = {}
        for name in map(parse_name, member.model):
            if own := [g for g in grids if g.study is member and g.label == name.label]:
                tasks = tuple(dict.fromkeys(PREFIX + grid.task.digest for grid in own))
                by_tasks.setdefault(tasks, []).append(_pinned(name, own[0].learner, target))
        members += [keys | {"model": models, "tasks": tasks} for tasks, models in by_tasks.items()]
    shared: dict[str, Any] = {"store": "..", "precision": _precision(study, grids)}
    shared |= {name: getattr(study, name) for name in _STATED}
    # A stored task may have been read as it was stored.
    shared["nfc"] = study.nfc and all(task.in_nfc() is task for task in {g.task for g in grids})
    shared |= _changed(study, ["substitute", "standardize", "keep_layers", "model_language"])
    return shared | {"grid": members}


def _precision(study: Study, grids: Sequence[Grid]) -> str:
    """That of the models to which the flag applies, if they have one. In another store `auto` may
    mean another, and it never means int8."""
    identities = (model.encoder.identity for grid in grids if (model := grid.learner.origin))
    used = {own["precision"] for own in identities if "weights" in own and "finetune" not in own}
    return str(used.pop()) if len(used) == 1 else study.precision


def _changed(study: Study, names: Sequence[str]) -> dict[str, Any]:
    """Those of these settings that a file must state."""
    given = study.given
    return {name: getattr(study, name) for name in names if name in given}


def _pinned(name: Name, learner: Learner, target: Store) -> str:
    """A hub name is tied to its commit, which another store may take the bare name not to mean."""
    model, place = learner.origin, name.place
    if LANGUAGE in place:
        place = str(user_path(place).absolute()) if model and model.source.stamp else place
    elif model and name.kind == "encoder":  # by its name, so that the file runs no code
        place = model.source.content
    elif model and model.source.stamp:
        place = model.source.name
    elif model:
        place = "@".join(map(str, model.source.location))
        replace(model.source, name=place).register(target.catalog)
    elif isinstance(learner, StanzaLearner) and not learner.tagger.url:
        place = learner.tagger.files["pos"].name
    text = replace(name, place=place).text
    return text if text == name.label else f"{name.label}={text}"
