"""The table of a sweep, and what the verbs' tables have in common."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from morphstore.errors import StoreError
from morphstore.intervals import within
from morphstore.learners import controls
from morphstore.learners.learner import Condition
from morphstore.learners.majority import MajorityLearner, tied_answers
from morphstore.query import caveats
from morphstore.query.tallies import share, tally
from morphstore.store.root import Store
from morphstore.study.grid import Grid
from morphstore.tasks.task import Task

RARELY_VARIED = ["dropout", "lr", "batch_size", "max_epochs"]
_OCCASIONAL = ["best_pooling", "optimizer", "encoder_lr"]  # have a column only where they apply
SETTINGS = ["pooling", "layers", "head", "train_size", *RARELY_VARIED, *_OCCASIONAL]
SCORES = ["dev_accuracy", "test_accuracy", "test_f1", "epochs", "backend"]
_INTEGERS = {"seed", "seeds", "epochs", "batch_size", "max_epochs"}

_Name = tuple[Task, str, Condition, str]  # of a probe, with its model's label and its key


def sweep_table(grids: Sequence[Grid], store: Store) -> pd.DataFrame:
    if not grids:
        return pd.DataFrame(columns=["task", "model", "perturbation", "seed", *SCORES])
    rows: list[dict[str, Any]] = []
    shown: dict[_Name, int] = {}  # two grids may ask for the same
    # The rows of each condition's seeds, under the name of its first, with their predictions.
    seeded: dict[_Name, dict[int, NDArray[np.int32]]] = defaultdict(dict)
    timed = any(condition.optimizer for grid in grids for condition in grid.settings)
    for grid in grids:
        task, stored = grid.task, grid.stored(store)
        for condition, key in grid.keys.items():
            result = stored.get(condition)
            if result is None:
                raise StoreError(
                    f"Results of {task.name} left the store during the sweep. Run it again."
                )
            if condition.control:
                continue
            own = {name: stored.get(replace(condition, control=name)) for name in grid.controls}
            found = {name: each for name, each in own.items() if each}
            extra = controls.measures(result, found, task, condition.train_size)
            if (name := (task, grid.label, condition, key)) in shown:
                rows[shown[name]] |= extra
                continue
            first = condition if not condition.seed else replace(condition, seed=0)
            shown[name] = len(rows)
            seeded[task, grid.label, first, grid.keys[first]][len(rows)] = (
                tied_answers(task, condition.train_size)
                if isinstance(grid.learner, MajorityLearner)
                else result.predictions
            )
            entities = task.entity_scores(result.predictions)
            rows.append(
                {
                    "task": task.name,
                    "language": task.language,
                    "pos": task.pos,
                    "feature": task.feature,
                    "model": grid.label,
                    "perturbation": condition.perturbation and condition.perturbation.name,
                    **settings_of(grid, condition),
                    "seed": condition.seed,
                    **{name: getattr(result, name) for name in SCORES},
                    **extra,
                }
            )
            if timed:
                rows[-1]["seconds"] = result.seconds
            if entities:
                rows[-1] |= {"test_precision": entities.precision, "test_recall": entities.recall}
    for (task, _, first, _), predictions in seeded.items():
        seeds = [] if first.seed is None else [rows[place]["seed"] for place in predictions]
        ends = _intervals(task, np.vstack([*predictions.values()]), seeds)
        for place in predictions:
            rows[place] |= ends
    return caveats.added(frame(rows, unless_constant=RARELY_VARIED), caveats.by_task(grids, store))


def _intervals(task: Task, predictions: NDArray[np.int32], seeds: list[int]) -> dict[str, float]:
    """Of a condition's mean accuracy, and of its mean F1 if that is over entities."""
    names = ["test_accuracy", "test_f1"] if task.has_entities else ["test_accuracy"]
    if len(seeds) == 1:  # as for most of a game's coalitions
        return {f"{name}_{end}": np.nan for name in names for end in ("low", "high")}
    tallies = share(task, predictions == task.test_labels, seeds), tally(task, predictions, seeds)
    return {
        f"{name}_{end}": getattr(estimate, end) / 100
        for name, estimate in zip(names, map(within.score, tallies), strict=False)
        for end in ("low", "high")
    }


def settings_of(grid: Grid, condition: Condition) -> dict[str, Any]:
    values = vars(condition) | {"best_pooling": grid.best if condition.pooling == "best" else None}
    return {name: values[name] for name in SETTINGS}


def frame(rows: list[dict[str, Any]], unless_constant: Sequence[str]) -> pd.DataFrame:
    """A table whose counts stay integers beside nulls, without the settings that do not vary."""
    table = pd.DataFrame(rows)
    absent = [name for name in _OCCASIONAL if name in table and table[name].isna().all()]
    constant = [name for name in unless_constant if table[name].nunique() <= 1]
    table = table.drop(columns=absent + [name for name in constant if name not in _OCCASIONAL])
    return table.astype({name: "Int64" for name in table.columns if name in _INTEGERS})


def dataclass_table(kind: type[Any], records: Iterable[Any]) -> pd.DataFrame:
    """A column for each field of the dataclass, even if there are no records."""
    return pd.DataFrame(map(asdict, records), columns=[field.name for field in fields(kind)])
