"""The commands."""

import gc
import io
import sys
from typing import Annotated, Any

import typer

import morphstore
from morphstore import interrupts
from morphstore.api import diagnosis, studies
from morphstore.cli import show, stores
from morphstore.cli.audits import audit
from morphstore.cli.comparisons import compare
from morphstore.cli.demo import demo
from morphstore.cli.downloads import fetch
from morphstore.cli.flags import StoreOption, StudyArgument, study_command, with_study_flags
from morphstore.cli.predictions import predict
from morphstore.cli.reports import report
from morphstore.cli.tokenizers import tokenizers
from morphstore.cli.transfer import transfer
from morphstore.cli.treebanks import tasks
from morphstore.errors import MorphstoreError
from morphstore.progress import log
from morphstore.study.loading import command
from morphstore.study.settings import Study

# Tasks are millions of tuples without cycles, which Python would otherwise search again and again.
_YOUNG_OBJECTS = 1_000_000

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
def root(
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """What morphosyntax a language model encodes, and where in the sentence it comes from."""
    if version:
        show.console.print(f"morphstore {morphstore.__version__}")
        raise typer.Exit


for _verb in (fetch, tasks, audit, tokenizers):
    app.command()(_verb)


@app.command("extract")
@study_command
def extract(study: Study) -> None:
    """Encode the rows that the store lacks."""
    show.table(studies.extract(study))


@app.command("sweep")
@study_command
def sweep(study: Study) -> None:
    """Train the probes that the ledger lacks, and print mean accuracies."""
    results = studies.sweep(study)
    if study.dry_run or results.empty:  # as for a shard with no task
        show.table(results)
        return
    asked = {name for grid in study.grids for name in grid.perturb}
    show.sweep(results[results["perturbation"].isin(asked) | results["perturbation"].isna()])
    if any(grid.shapley for grid in study.grids):
        log.info(f"For the coalitions' Shapley values, run:\n  {command('shapley', study)}")


@app.command("shapley")
@with_study_flags
def shapley(
    study: StudyArgument,
    interactions: Annotated[
        bool, typer.Option("--interactions", help="Give each pair of players' interaction instead.")
    ] = False,
    **flags: Any,
) -> None:
    """Print Shapley values, from the ledger alone. The default game is positions."""
    table = studies.shapley(study, interactions=interactions, **flags)
    is_plan = "player" not in table
    (show.table if is_plan else show.interactions if interactions else show.shapley)(table)


app.command()(transfer)
app.command()(compare)
app.command()(report)
app.command()(predict)
app.add_typer(stores.app, name="store")
app.command()(demo)


@app.command()
def doctor(store: StoreOption = None) -> None:
    """Say what is installed, and what would run."""
    show.table(diagnosis.doctor(store))


gc.freeze()  # what the imports made lives to the end, so no collection need search it


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(_YOUNG_OBJECTS)
    try:
        with interrupts.handled():
            app(prog_name="morphstore")
    except MorphstoreError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
