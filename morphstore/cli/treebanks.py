"""The command that makes tasks from treebanks."""

from typing import Annotated, Any

import typer

from morphstore.api.treebanks import make_tasks
from morphstore.cli import show
from morphstore.cli.flags import with_flags
from morphstore.errors import InputError
from morphstore.progress import counted, log
from morphstore.treebanks.making import SKIPPED
from morphstore.treebanks.rules import Rules


@with_flags(Rules.model_fields)
def tasks(
    treebanks: Annotated[
        list[str],
        typer.Argument(
            help="CoNLL-U files, treebank folders or a whole Universal Dependencies release. "
            "LANGUAGE=PATH states a language.",
            metavar="TREEBANK",
        ),
    ],
    out: Annotated[str, typer.Option(help="The folder for the tasks.", metavar="DIR")],
    **flags: Any,
) -> None:
    outcomes = make_tasks(treebanks, out, **flags)
    skipped = outcomes["status"] == SKIPPED
    made = outcomes[~skipped]
    if len(made):
        shown = made[["task", "family", "classes", "train", "dev", "test", "status"]]
        if (shares := made["alternatives"].dropna()).size:
            shown = shown.assign(alternatives=shares.map("{:.0%}".format))
        show.table(shown, ["alternatives"])
    if skipped.any():
        names = outcomes["task"].fillna(outcomes["language"])
        if len(made):
            show.console.print()
        show.table(outcomes.assign(skipped=names).loc[skipped, ["skipped", "reason"]])
    if not len(made):
        raise InputError(
            "no task could be made. Add treebanks, or relax the constraints that are listed."
            if skipped.any()
            else "no task could be made: the treebanks have no parts of speech with features."
        )
    log.info(f"{counted(len(made), 'task')} in {out}.")
