"""The judge command: a line for each task, model and scoring."""

from typing import Annotated, Any

import pandas as pd
import typer
from pydantic.fields import FieldInfo

from morphstore.api import judgements as api
from morphstore.cli import show
from morphstore.cli.flags import STUDY, Values, resumable, with_flags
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

_CHANGE = (
    "change is from the intact model, in points, paired by sentence. The control is an eraser of "
    "the same rank, fitted to shuffled labels."
)
_ERASING = {
    "layers": "For --erase: layers' numbers (0 is the embeddings), or each. Default: each.",
    "pooling": "For --erase: the subword that it is fitted to: first, last or mean. Default: last.",
}
_FLAGS = {name: field for name, field in STUDY.items() if name in JUDGING} | {
    name: FieldInfo(annotation=STUDY[name].annotation, default=None, description=about)
    for name, about in _ERASING.items()
}


@with_flags(_FLAGS)
def judge(
    pairs: Annotated[list[str], _PAIRS],
    by: Annotated[
        Values,
        typer.Option(help="Give the result for each value of these columns.", metavar="A,B,..."),
    ] = None,
    **flags: Any,
) -> None:
    with resumable():
        table = api.judge(pairs, by=by, **flags)
    shows = {"points": show.shapley, "score": show_groups, "accuracy": _judgements}
    fitting = (own for column, own in shows.items() if column in table and not table.empty)
    next(fitting, show.table)(table)  # a plan, or a shard with no task


def _judgements(table: pd.DataFrame) -> None:
    scores = [name for name in ("accuracy", "no_context") if name in table]
    lines = table.assign(
        **{name: table[name].map(show.percent, na_action="ignore") for name in scores},
        log_probability=table["log_probability"].map("{:.1f}".format, na_action="ignore"),
    )
    lines["low"] = list(map(show.percent_interval, table["low"], table["high"]))
    lines = lines.rename(columns={"low": "95% interval"}).drop(columns="high")
    if is_erased := "change" in table:
        lines = _with_changes(lines)
    else:
        lines = lines.drop(columns="intervention")
    numbers = [*scores, "log_probability", "change"]
    show.conditions(lines, show.before(lines, "pairs"), numbers)
    show.console.print("Scores are in percent. Intervals (95%) allow for other sentences.")
    notes = [_NO_CONTEXT] * ("no_context" in table) + [_CHANGE] * is_erased
    for line in notes + caveats.legend(table):
        show.console.print(line)


def _with_changes(lines: pd.DataFrame) -> pd.DataFrame:
    """The intact model's lines leave blank what all the others share, so that it goes above."""
    for name in ("erased", "strength"):
        if lines[name].nunique() == 1:
            lines[name] = lines[name].dropna().iloc[0]
    lines["strength"] = lines["strength"].map("{:g}".format, na_action="ignore")
    lines["change"] = lines["change"].map(lambda own: f"{100 * own:+z.1f}", na_action="ignore")
    lines["change_low"] = list(
        map(show.percent_interval, lines["change_low"], lines["change_high"])
    )
    return lines.rename(columns={"change_low": "its interval"}).drop(columns="change_high")
