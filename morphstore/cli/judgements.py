"""The judge command: a line for each task, model and scoring."""

from typing import Annotated, Any

import pandas as pd
import typer

from morphstore.api import judgements as api
from morphstore.cli import show
from morphstore.cli.flags import STUDY, Values, resumable, text_option, with_flags
from morphstore.cli.results import show_groups
from morphstore.query import caveats
from morphstore.study.settings import JUDGING

_PAIRS = typer.Argument(
    help="Tables of good and bad sentences, tasks with alternatives, folders, or a TOML file.",
    metavar="PAIRS",
)
_NO_CONTEXT = (
    "A task's alternative is not always ungrammatical, so accuracy is a preference for the "
    "attested form, with each class weighted equally. no_context is the same with all other "
    "words masked."
)


@with_flags({name: field for name, field in STUDY.items() if name in JUDGING})
def judge(
    pairs: Annotated[list[str], _PAIRS],
    by: Annotated[
        Values, text_option("Give the result for each value of these columns.", "A,B,...")
    ] = None,
    **flags: Any,
) -> None:
    with resumable():
        table = api.judge(pairs, by=by, **flags)
    shows = {"points": show.shapley, "score": show_groups, "accuracy": _judgements}
    next((own for column, own in shows.items() if column in table), show.table)(table)


def _judgements(table: pd.DataFrame) -> None:
    scores = [name for name in ("accuracy", "no_context") if name in table]
    lines = table.assign(
        **{name: table[name].map(show.percent, na_action="ignore") for name in scores},
        log_probability=table["log_probability"].map("{:.1f}".format, na_action="ignore"),
    )
    lines["low"] = list(map(show.percent_interval, table["low"], table["high"]))
    lines = lines.rename(columns={"low": "95% interval"}).drop(columns="high")
    if (table["intervention"] == "none").all():
        lines = lines.drop(columns="intervention")
    show.conditions(lines, show.before(lines, "pairs"), [*scores, "log_probability"])
    show.console.print("Scores are in percent. Intervals (95%) allow for other sentences.")
    for line in [_NO_CONTEXT] * ("no_context" in table) + caveats.legend(table):
        show.console.print(line)
