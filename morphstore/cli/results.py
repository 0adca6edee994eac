"""The results command: a line for each condition, each group of examples, or each example."""

from typing import Annotated, Any

import pandas as pd
import typer

from morphstore.api import results as api
from morphstore.cli import show
from morphstore.cli.flags import OptionalStudy, Values, reading_command
from morphstore.progress import counted, log
from morphstore.query import caveats
from morphstore.query.listing import probes_table
from morphstore.query.tables import COLUMNS, STUDY_WIDE
from morphstore.study.loading import pop_options
from morphstore.study.output import deliver

_CONDITION = ["task", "model", "perturbation", *COLUMNS, *STUDY_WIDE]
_COALITIONS = "Each probe, and those of any game's coalitions, has a row in the file of --out."
_MOST_EXAMPLES = 1000  # on a screen, when the table has also gone to a file


@reading_command
def results(
    study: OptionalStudy = None,
    examples: Annotated[
        bool, typer.Option("--examples", help="Give each test example's outcome instead.")
    ] = False,
    by: Annotated[
        Values,
        typer.Option(
            help="Give the score for each value of these columns: label, target, length, "
            "position, pieces, or a task's own.",
            metavar="A,B,...",
        ),
    ] = None,
    **flags: Any,
) -> None:
    query = api.query_of(study or None, flags)
    columns, out = pop_options(api.By, {"by": by}).by, query.study.out
    table = deliver(api.table_of(query, examples, columns, coalitions=out is not None), out)
    if examples and out and len(table) > _MOST_EXAMPLES:
        log.info(f"Wrote {counted(len(table), 'row')} to {out}.")
    elif examples:
        if "correct" in table:
            table = table.assign(correct=table["correct"].map("{:.0%}".format, na_action="ignore"))
        show.conditions(table, _CONDITION, ["correct"])
    elif by:
        show_groups(table)
    else:
        brief = probes_table(query, coalitions=False) if out else table
        show.sweep((table if brief.empty else brief).drop(columns="seconds"))
        show.console.print(_COALITIONS)


def show_groups(table: pd.DataFrame) -> None:
    lines = table.assign(score=table["score"].map(show.percent, na_action="ignore"))
    lines["low"] = list(map(show.percent_interval, table["low"], table["high"]))
    lines = lines.rename(columns={"low": "95% interval"}).drop(columns="high")
    show.conditions(lines, _CONDITION, ["score"])
    show.console.print(
        "Scores are in percent, by each task's metric: accuracy, entity F1 for entities, UUAS for "
        "trees, or Spearman's correlation within the group for numbers."
    )
    show.meaning(table["low"][table["score"].notna()])
    for line in caveats.legend(table):
        show.console.print(line)
