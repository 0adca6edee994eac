"""Finding the authors' tasks, and running a study on those that are there."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

import morphstore
from morphstore.downloads.cache import fetched_folder
from morphstore.encoders.names import parse_name
from morphstore.study.loading import load_study
from morphstore.study.settings import Study
from replication import masking
from replication.scales import LAYERS, PERTURBATIONS, STUDIES, Run

# Each of the authors' repositories, and the folder that its tasks are named after here.
_FOLDERS = {"fetch:morphology-probes": "probes", "fetch:hubert_eval": "hungarian"}


@dataclass(frozen=True)
class Outcome:
    """Of one model on one grid of a study. The tables name tasks as `tasks_at_hand` does."""

    run: Run
    model: str
    tasks: int
    obstacle: str | None = None  # why it did not run
    study: Study | None = None
    probes: pd.DataFrame = field(default_factory=pd.DataFrame)
    values: pd.DataFrame = field(default_factory=pd.DataFrame)
    tokenizers: pd.DataFrame = field(default_factory=pd.DataFrame)
    effects: pd.DataFrame = field(default_factory=pd.DataFrame)
    groups: pd.DataFrame = field(default_factory=pd.DataFrame)  # their mean effects


def tasks_at_hand(data: Path | None) -> dict[str, Path]:
    """Under names such as probes/case_noun/German, from `data` or else from what was fetched."""
    tasks = {}
    for source, name in _FOLDERS.items():
        with suppress(morphstore.InputError):  # it has not been fetched
            root = data / name if data else fetched_folder(Path(source))
            for file in sorted([*root.glob("*/train*"), *root.glob("*/*/train*")]):
                tasks[f"{name}/{file.parent.relative_to(root).as_posix()}"] = file.parent
    return tasks


def grids(run: Run, flags: Mapping[str, Any]) -> tuple[Study, ...]:
    return load_study(STUDIES / run.study, {**run.flags, **flags}).grids


def outcomes(
    run: Run,
    at_hand: Mapping[str, Path],
    models: Collection[str],
    flags: Mapping[str, Any],
    sample: int | None,
) -> Iterator[tuple[tuple[int, str], Outcome]]:
    """Each with its grid's number and its model, under which it replaces an earlier step's.

    Models run one by one, so that one that cannot be had does not stop the others.
    """
    for number, grid in enumerate(grids(run, flags)):
        source, _, inside = str(grid.tasks[0]).partition("/")
        names = [
            name
            for name in at_hand
            if PurePosixPath(name).is_relative_to(PurePosixPath(_FOLDERS[source], inside))
            and (not run.tasks or name in run.tasks)
        ]
        names = shuffled(names)[:sample] if sample or run.stepwise else names
        for model in grid.model:
            label = parse_name(model).label
            if any(chosen and label not in chosen for chosen in (run.models, models)):
                continue
            if not names:
                yield (number, label), Outcome(run, label, 0, "None of its tasks is at hand.")
                continue
            try:
                for count in range(1 if run.stepwise else len(names), len(names) + 1):
                    tasks = {name: at_hand[name] for name in sorted(names[:count])}
                    study = load_study(grid, {"tasks": list(tasks.values()), "model": [model]})
                    yield (number, label), _outcome(run, study, tasks)
            except morphstore.MorphstoreError as error:
                yield (number, label), Outcome(run, label, len(names), str(error))


def shuffled(names: Collection[str]) -> list[str]:
    """In a seeded order, whose first few are a random sample, and part of every larger one."""
    return [sorted(names)[index] for index in np.random.default_rng(0).permutation(len(names))]


def _outcome(run: Run, study: Study, tasks: Collection[str]) -> Outcome:
    def renamed(table: pd.DataFrame) -> pd.DataFrame:
        owns = set(table["task"])
        whole = {own: name for own in owns for name in tasks if masking.is_called(name, own)}
        return table.assign(task=table["task"].map(whole))

    name = parse_name(study.model[0])
    tables = {"probes": renamed(morphstore.sweep(study)).assign(source=name.text)}
    if study.shapley:
        tables["values"] = renamed(morphstore.shapley(study))
    if run.study == LAYERS and name.is_transformer:
        tables["tokenizers"] = morphstore.tokenizers(study)
    if run.study == PERTURBATIONS:
        effects, tables["groups"] = masking.effects(study)
        tables["effects"] = renamed(effects)
    return Outcome(run, name.label, len(tasks), None, study, **tables)
