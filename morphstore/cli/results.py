"""The results command: a line for each condition, each group of examples, or each example."""

from typing import Annotated, Any

import pandas as pd
import typer

from morphstore.api import results as api
from morphstore.cli import show
from morphstore.cli.flags import OptionalStudy, Values, reading_command, text_option
from morphstore.progress import counted, log
from morphstore.query import caveats
from morphstore.query.probes import COALITIONS
from morphstore.query.tables import COLUMNS, STUDY_WIDE

_CONDITION = ["task", "model", "perturbation", *COLUMNS, *STUDY_WIDE]
_MOST_EXAMPLES = 1000  # on a screen, when the table has also gone to a file


@reading_command
def results(
    study: OptionalStudy = None,
    examples: Annotated[
        bool, typer.Option("--examples", help="Give each test example's outcome instead.")
    ] = False,
    by: Annotated[
        Values,
        text_option(
            "Give the score for each value of these columns: length, position, pieces, label, "
            "or a task's own.",
            "A,B,...",
        ),
    ] = None,
    **flags: Any,
) -> None:
    table = api.results(study or None, examples=examples, by=by, **flags)
    if examples and flags["out"] and len(table) > _MOST_EXAMPLES:
        log.info(f"Wrote {counted(len(table), 'row')} to {flags['out']}.")
    elif examples:
        correct = table["correct"].map("{:.0%}".format)
        show.conditions(table.assign(correct=correct), _CONDITION, ["correct"])
    elif by:
        _groups(table)
    else:
        _probes(table, every=flags["perturb"] is not None)


def _probes(table: pd.DataFrame, every: bool) -> None:
    hidden = table["perturbation"].str.startswith(COALITIONS, na=False)
    hidden &= not (every or hidden.all())
    show.sweep(table[~hidden].drop(columns="seconds"))
    if hidden.any():
        show.console.print(
            f"Games' coalitions have {counted(int(hidden.sum()), 'more probe')}. --out lists them, "
            "and `morphstore shapley` gives their values."
        )


def _groups(table: pd.DataFrame) -> None:
    lines = table.assign(score=table["score"].map(show.percent, na_action="ignore"))
    lines["low"] = list(map(show.percent_interval, table["low"], table["high"]))
    lines = lines.rename(columns={"low": "95% interval"}).drop(columns="high")
    show.conditions(lines, _CONDITION, ["score"])
    show.console.print("Scores are in percent: accuracy, or entity F1 if a task has entities.")
    show.meaning(table["low"][table["score"].notna()])
    for line in caveats.legend(table):
        show.console.print(line)
