"""The tables of a plan and of a sweep, and writing a table to a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from morphstore.errors import InputError, StoreError
from morphstore.learners.learner import Condition
from morphstore.store.root import Store
from morphstore.study.grid import Grid
from morphstore.study.plan import Work

SETTINGS = ["pooling", "layers", "head", "train_size", "dropout", "lr", "batch_size", "max_epochs"]
RARELY_VARIED = ["dropout", "lr", "batch_size", "max_epochs"]
SCORES = ["dev_accuracy", "test_accuracy", "test_f1", "epochs", "backend"]
_INTEGERS = {"seed", "epochs", "batch_size", "max_epochs"}


def plan_table(plan: Sequence[Work], training: bool) -> pd.DataFrame:
    table = pd.DataFrame(
        {
            "task": work.grid.task.name,
            "model": work.grid.label,
            "examples": len(work.grid.task.examples),
            "classes": len(work.grid.task.classes),
            "views": work.views,
            "rows": work.rows,
            "rows_to_encode": work.encode,
            "disk_bytes": work.disk,
            "probes": len(work.grid.conditions),
            "probes_to_train": work.probes,
        }
        for work in plan
    )
    return table if training else table.drop(columns=["probes", "probes_to_train"])


def sweep_table(grids: Sequence[Grid], store: Store) -> pd.DataFrame:
    rows = []
    for grid in grids:
        task, stored = grid.task, grid.stored(store)
        for condition in grid.conditions:
            result = stored.get(grid.key(condition))
            if result is None:
                raise StoreError(
                    f"Results of {task.name} left the store during the sweep. Run it again."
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
                    **settings_of(condition),
                    "seed": condition.seed,
                    **{name: getattr(result, name) for name in SCORES},
                }
            )
            if entities:
                rows[-1] |= {"test_precision": entities.precision, "test_recall": entities.recall}
    return frame(rows, unless_constant=RARELY_VARIED)


def settings_of(condition: Condition) -> dict[str, Any]:
    return {name: getattr(condition, name) for name in SETTINGS}


def frame(rows: list[dict[str, Any]], unless_constant: Sequence[str]) -> pd.DataFrame:
    """A table whose counts stay integers beside nulls, without the settings that do not vary."""
    table = pd.DataFrame(rows)
    table = table.drop(columns=[name for name in unless_constant if table[name].nunique() <= 1])
    return table.astype({name: "Int64" for name in table.columns if name in _INTEGERS})


def write_table(table: pd.DataFrame, path: Path) -> None:
    try:
        match path.suffix.lower():
            case ".csv":
                _inert(table).to_csv(path, index=False)
            case ".parquet":
                table.to_parquet(path, index=False)
            case _:
                table.to_json(path, orient="records", lines=True, double_precision=15)
    except OSError as error:
        raise InputError(
            f"--out: cannot write {path} ({error.strerror}). The results are in the store: "
            "run the command again with another --out."
        ) from error


def _inert(table: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return table.replace(r"^(?!-[0-9]+\Z)([=+\-@\t\r])", r"'\1", regex=True)
