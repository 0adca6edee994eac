"""The report command, which prints the findings and says where the page is."""

from typing import Annotated, Any

import typer

from morphstore.api import reports as api
from morphstore.cli import show
from morphstore.cli.flags import Against, OptionalStudy, reading_command
from morphstore.progress import counted
from morphstore.tasks.read.text import visible


@reading_command
def report(
    study: OptionalStudy = None,
    out: Annotated[
        str,
        typer.Option(help="The folder for the page, its figures and its tables.", metavar="DIR"),
    ] = "report",
    against: Against = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the findings, and write nothing.")
    ] = False,
    **flags: Any,
) -> None:
    built = api.contents(study or None, flags | {"against": against}, out)
    page = None if dry_run else api.write(built, out)
    for section in (section for section in built.sections if section.findings):
        show.console.print(section.title, style="bold")
        for finding in section.findings:
            show.console.print(f"  {visible(finding)}")
    if built.missing:
        titles = "; ".join(missing.title for missing in built.missing)
        show.console.print(
            f"\nNot supported by these results: {titles}. The page says what each needs."
        )
    if page:
        amounts = f"{counted(len(built.plots), 'figure')} and {counted(len(built.tables), 'table')}"
        show.console.print(f"\nWrote {visible(str(page))}, with {amounts} beside it.")
