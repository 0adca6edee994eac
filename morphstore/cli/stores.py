"""The commands under `morphstore store`."""

from typing import Annotated, Any

import pandas as pd
import typer
from rich.filesize import decimal

from morphstore.api import bundles, stores
from morphstore.cli import show
from morphstore.cli.flags import StoreOption, with_flags, with_study_flags
from morphstore.errors import DamageError
from morphstore.machine import user_path
from morphstore.progress import counted, log
from morphstore.store.files import repair_advice
from morphstore.study.settings import store_path
from morphstore.tasks.read.text import visible
from morphstore.upkeep.pruning import Criteria


def ls(
    store: StoreOption = None,
    by_task: Annotated[
        bool, typer.Option("--by-task", help="List the rows of each model and task instead.")
    ] = False,
) -> None:
    holdings = stores.store_ls(store, by_task=by_task)
    _show_sizes(holdings)
    log.info(f"In all: {decimal(holdings['bytes'].sum())}.")


@with_flags(Criteria.model_fields)
def prune(
    store: StoreOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would go.")] = False,
    **flags: Any,
) -> None:
    table = stores.store_prune(store, dry_run=dry_run, **flags)
    if len(table):
        _show_sizes(table)
    kept = stores.existing_store(store).files.medium.keeps_removed()
    done, planned = ("Removed", "Would remove") if kept else ("Freed", "Would free")
    verb = planned if dry_run else done
    show.console.print(f"{verb} {decimal(table['bytes'].sum())}. Every result stays.")


def _show_sizes(table: pd.DataFrame) -> None:
    show.table(table.assign(id=[digest[:8] for digest in table["id"]]))


def verify(
    store: StoreOption = None,
    repair: Annotated[
        bool, typer.Option("--repair", help="Set damaged data aside, and upgrade the format.")
    ] = False,
) -> None:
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
        place = f"{store_path(store)}/damaged"
        show.console.print(f"Set aside in {place}. The next sweep redoes only what was damaged.")


@with_study_flags
def export(
    study: Annotated[
        list[str] | None,
        typer.Argument(
            help="Tasks or a TOML file, as for sweep. Default: the whole store.", metavar="STUDY"
        ),
    ] = None,
    *,
    out: Annotated[str, typer.Option(help="The zip file to write.", metavar="FILE")],
    **flags: Any,
) -> None:
    table = bundles.store_export(study or None, out=out, **flags)
    show.console.print(
        f"Wrote {_amount(table)} to {visible(out)} ({decimal(user_path(out).stat().st_size)})."
    )


def import_(
    sources: Annotated[
        list[str],
        typer.Argument(help="Exported files, or other stores.", metavar="SOURCE"),
    ],
    store: StoreOption = None,
) -> None:
    for source in sources:
        table = bundles.store_import(source, store=store)
        show.console.print(
            f"{visible(source)} has {_amount(table)}, {table['added'].sum():,} of them new."
        )


def _amount(table: pd.DataFrame) -> str:
    return f"{counted(table['results'].sum(), 'result')} for {counted(len(table), 'task')}"
