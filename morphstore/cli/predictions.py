"""The predict command: a line for each target, with its sentence last."""

from typing import Annotated, Any

import pandas as pd
import typer

from morphstore.api import predictions as api
from morphstore.cli import show
from morphstore.cli.flags import STUDY, with_flags
from morphstore.progress import log

_COLUMNS = (
    "target",
    "index",
    "target2",
    "index2",
    "label",
    "value",
    "prediction",
    "head_word",
    "depth",
    "error",
    "probability",
    "sentence",
)
_PREVIEW_ROWS = 20


@with_flags(api.Options.model_fields | STUDY)
def predict(
    study: Annotated[
        list[str],
        typer.Argument(
            help="Tasks or a TOML file, as for sweep; or the folder of an exported probe.",
            metavar="STUDY",
        ),
    ],
    **flags: Any,
) -> None:
    table = api.predict(study, **flags)
    if "sentence" not in table:  # a plan, or what was exported
        show.table(table)
        return
    shown = table.head(_PREVIEW_ROWS) if flags["out"] else table
    if "model" in shown:
        _show_errors(shown)
    else:
        _show_targets(shown)
    if len(shown) < len(table):
        log.info(f"These are the first {len(shown)} rows. {flags['out']} has all {len(table):,}.")


def _show_errors(errors: pd.DataFrame) -> None:
    settings = show.before(errors, "example")
    for number, (_, rows) in enumerate(errors.groupby(settings, dropna=False, sort=False)):
        heading = show.heading_of(rows.iloc[0], settings)
        show.console.print("\n" * bool(number) + heading, style="bold")
        _show_targets(rows)


def _show_targets(rows: pd.DataFrame) -> None:
    # A task lacks those that another kind of task in the table has.
    cells = rows[[name for name in _COLUMNS if name in rows and rows[name].notna().any()]].copy()
    if "probability" in cells:
        cells["probability"] = cells["probability"].map("{:.2%}".format)
    show.table(cells)
