"""The predict command: a line for each target, with its sentence last."""

from typing import Annotated, Any

import pandas as pd
import typer

from morphstore.api import predictions as api
from morphstore.cli import show
from morphstore.cli.flags import Value, text_option, with_study_flags
from morphstore.progress import log

_COLUMNS = ("target", "index", "label", "prediction", "probability", "sentence")
_PREVIEW_ROWS = 20


@with_study_flags
def predict(
    study: Annotated[
        list[str],
        typer.Argument(
            help="Tasks or a TOML file, as for sweep; or the folder of an exported probe.",
            metavar="STUDY",
        ),
    ],
    errors: Annotated[
        bool, typer.Option("--errors", help="List the misclassified test examples (the default).")
    ] = False,
    export: Annotated[
        Value, text_option("Write probe.safetensors and probe.json to this new folder.", "DIR")
    ] = None,
    input: Annotated[
        Value, text_option("Apply the probe to a table, or to a sentence on each line.", "FILE")
    ] = None,
    seed: Annotated[Value, text_option("Which of a condition's probes.", "N", 0)] = None,
    **flags: Any,
) -> None:
    table = api.predict(study, errors=errors, export=export, input=input, seed=seed, **flags)
    if "sentence" not in table:  # a plan, or what was exported
        show.table(table.round(4))
        return
    shown = table.head(_PREVIEW_ROWS) if flags["out"] else table
    if "model" in shown:
        _show_errors(shown)
    else:
        _show_targets(shown)
    if len(shown) < len(table):
        log.info(f"These are the first {len(shown)} rows. {flags['out']} has all {len(table):,}.")


def _show_errors(errors: pd.DataFrame) -> None:
    settings = list(errors.columns[: list(errors.columns).index("example")])
    for number, (_, rows) in enumerate(errors.groupby(settings, dropna=False, sort=False)):
        heading = show.heading_of(rows.iloc[0], settings)
        show.console.print("\n" * bool(number) + heading, style="bold")
        _show_targets(rows)


def _show_targets(rows: pd.DataFrame) -> None:
    cells = rows[[name for name in _COLUMNS if name in rows]].copy()
    if "probability" in cells:
        cells["probability"] = cells["probability"].map("{:.4f}".format)
    show.table(cells)
