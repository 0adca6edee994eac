"""Finding the authors' tasks, and running a study on those that are there."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

import morphstore
from morphstore.downloads.cache import fetched_folder
from morphstore.encoders.names import parse_name
from morphstore.study.loading import load_study
from morphstore.study.settings import Study
from replication.scales import LAYERS, STUDIES, Run

# Each of the authors' repositories, and the folder that its tasks are named after here.
_FOLDERS = {"fetch:morphology-probes": "probes", "fetch:hubert_eval": "hungarian"}


@dataclass(frozen=True)
class Outcome:
    """Of one model on one grid of a study. The tables name tasks as `tasks_at_hand` does."""

    run: Run
    model: str
    tasks: int
    obstacle: str | None = None  # why it did not run
    probes: pd.DataFrame = field(default_factory=pd.DataFrame)
    values: pd.DataFrame = field(default_factory=pd.DataFrame)
    tokenizers: pd.DataFrame = field(default_factory=pd.DataFrame)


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
    run: Run, at_hand: Mapping[str, Path], models: Collection[str], flags: Mapping[str, Any]
) -> Iterator[Outcome]:
    """Models run one by one, so that one that cannot be had does not stop the others."""
    for grid in grids(run, flags):
        source, _, inside = str(grid.tasks[0]).partition("/")
        tasks = {
            name: path
            for name, path in at_hand.items()
            if PurePosixPath(name).is_relative_to(PurePosixPath(_FOLDERS[source], inside))
            and (not run.tasks or name in run.tasks)
        }
        for model in grid.model:
            label = parse_name(model).label
            if any(chosen and label not in chosen for chosen in (run.models, models)):
                continue
            if not tasks:
                yield Outcome(run, label, 0, "None of its tasks is at hand.")
                continue
            study = load_study(grid, {"tasks": list(tasks.values()), "model": [model]})
            try:
                yield _outcome(run, study, tasks)
            except morphstore.MorphstoreError as error:
                yield Outcome(run, label, len(tasks), str(error))


def _outcome(run: Run, study: Study, tasks: Collection[str]) -> Outcome:
    def renamed(table: pd.DataFrame) -> pd.DataFrame:
        whole = {own: name for own in set(table["task"]) for name in tasks if _ends(name, own)}
        return table.assign(task=table["task"].map(whole))

    name = parse_name(study.model[0])
    tables = {"probes": renamed(morphstore.sweep(study)).assign(source=name.text)}
    if study.shapley:
        tables["values"] = renamed(morphstore.shapley(study))
    if run.study == LAYERS and name.is_transformer:
        tables["tokenizers"] = morphstore.tokenizers(study)
    return Outcome(run, name.label, len(tasks), None, **tables)


def _ends(name: str, own: str) -> bool:
    """A study calls a task by the shortest end of its path that no other task has."""
    return f"/{name}".endswith(f"/{own}")
