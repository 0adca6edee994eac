"""The commands under `morphstore store`."""

from typing import Annotated, Any

import pandas as pd
import typer
from rich.filesize import decimal

from morphstore.api import stores, transfers
from morphstore.cli import show
from morphstore.cli.flags import StoreOption, with_study_flags
from morphstore.errors import DamageError
from morphstore.machine import user_path
from morphstore.progress import counted
from morphstore.store.files import repair_advice
from morphstore.study.settings import store_path
from morphstore.tasks.text import visible

app = typer.Typer(no_args_is_help=True, help="Look after a store, and move results between stores.")


@app.command()
def ls(store: StoreOption = None) -> None:
    """List each encoder's features and each task's results."""
    holdings = stores.store_ls(store)
    show.table(holdings.assign(id=[digest[:8] for digest in holdings["id"]]))


@app.command()
def verify(
    store: StoreOption = None,
    repair: Annotated[bool, typer.Option("--repair", help="Set damaged data aside.")] = False,
) -> None:
    """Check every checksum."""
    checks = stores.store_verify(store, repair=repair)
    faults = checks[checks["status"] != "ok"]
    for problem in faults["problem"]:
        show.console.print(problem)
    show.console.print(f"Checked {counted(len(checks), 'record')}: {len(faults)} damaged.")
    if len(faults) and not repair:
        raise DamageError(
            f"{counted(len(faults), 'record')} failed", repair_advice(store_path(store))
        )
    if len(faults):
        place = store_path(store) / "damaged"
        show.console.print(f"Set aside in {place}. The next sweep redoes only what was damaged.")


@app.command("export")
@with_study_flags
def export(
    out: Annotated[str, typer.Option(help="The zip file to write.", metavar="FILE")],
    study: Annotated[
        list[str] | None,
        typer.Argument(
            help="Tasks or a TOML file, as for sweep. Default: the whole store.", metavar="[STUDY]"
        ),
    ] = None,
    **flags: Any,
) -> None:
    """Write a study's results, without features, to one file."""
    table = transfers.store_export(study or None, out=out, **flags)
    show.console.print(
        f"Wrote {_amount(table)} to {visible(out)} ({decimal(user_path(out).stat().st_size)})."
    )


@app.command("import")
def import_(
    sources: Annotated[
        list[str],
        typer.Argument(help="Exported files, or other stores' folders.", metavar="SOURCE..."),
    ],
    store: StoreOption = None,
) -> None:
    """Merge exported results into a store."""
    for source in sources:
        table = transfers.store_import(source, store=store)
        show.console.print(
            f"{visible(source)} has {_amount(table)}, {table['added'].sum():,} of them new."
        )


def _amount(table: pd.DataFrame) -> str:
    return f"{counted(table['results'].sum(), 'result')} for {counted(len(table), 'task')}"
