"""The compare command: for each comparison, a line for each task and then the overall one."""

from collections.abc import Hashable, Mapping
from typing import Annotated, Any

import pandas as pd
import typer

from morphstore.api import comparisons as api
from morphstore.cli import show
from morphstore.cli.flags import AgainstAny, StudyArgument, Values, with_study_flags
from morphstore.intervals.student import LEVEL
from morphstore.progress import counted
from morphstore.query import caveats
from morphstore.reporting.phrases import scope
from morphstore.tasks.read.text import visible

_UNITS = "Scores are in percent and averaged over seeds, and differences are in points."
_LANGUAGES = "Over several tasks the language is the unit, so few languages give a wide interval."
_ONE_LANGUAGE = (
    "A line of one language holds for that language alone. Tasks of no known language count as one."
)
_SEEDS = (
    "p over seeds replicates the first paper's t-test, and is corrected too. It ignores the test "
    "set's noise, so it finds differences that another test set would not show."
)


@with_study_flags
def compare(
    study: StudyArgument,
    against: AgainstAny = None,
    by: Annotated[
        Values,
        typer.Option(
            help="Add lines for each language, family, pos or feature, or each value of a column "
            "of the examples.",
            metavar="A,B,...",
        ),
    ] = None,
    seed_test: Annotated[
        bool, typer.Option("--seed-test", help="Add the first paper's t-test over seeds.")
    ] = False,
    **flags: Any,
) -> None:
    table = api.compare(study, against=against, by=by, seed_test=seed_test, **flags)
    if "scope" not in table:  # a plan
        show.table(table)
        return
    varied = show.before(table, "scope")[2:]
    for _, rows in table.groupby(["model", "against", *varied], sort=False):
        first = rows.iloc[0]
        heading = show.heading_of(first, [name for name in varied if first[name]])
        at = f" ({heading})" if heading else ""
        show.console.print(
            visible(f"{first['model']}{at} against {first['against']}"), style="bold"
        )
        lines = pd.DataFrame([_line(row) for row in rows.to_dict("records")])
        lines = lines.join(rows[caveats.columns(rows)].reset_index(drop=True))
        show.table(lines, numbers=["score", "against", "difference"])
        overall = rows[rows["scope"] == "all"].iloc[0]
        show.console.print(
            f"Won {overall['won']} ({overall['clearly_won']} clearly), lost {overall['lost']} "
            f"({overall['clearly_lost']} clearly), tied {overall['tied']}.\n"
        )
    families = table.groupby("scope", sort=False)["p"].count()
    named = ", ".join(f"{counted(n, 'test')} {_family(str(name))}" for name, n in families.items())
    show.console.print(_UNITS)
    show.meaning(table["low"])
    if (table["languages"] > 1).any():
        show.console.print(_LANGUAGES)
    if ((table["languages"] == 1) & (table["tasks"] > 1)).any():
        show.console.print(_ONE_LANGUAGE)
    show.console.print(f"* marks a corrected p below {LEVEL}.")
    show.console.print(f"Bonferroni's correction is within each of these families: {named}.")
    for line in [*caveats.legend(table), *([_SEEDS] if seed_test else [])]:
        show.console.print(line)


def _family(name: str) -> str:
    return "overall" if name == "all" else f"by {name}"


def _line(row: Mapping[Hashable, Any]) -> dict[str, str | None]:
    name = row["group"]
    if row["scope"] != "task":
        group = "overall" if row["scope"] == "all" else f"{row['scope']} {name}"
        count = "" if pd.isna(row.get("examples")) else f", {counted(row['examples'], 'example')}"
        name = f"{group} ({scope(row)}{count})"
    line = {
        "task": name,
        "score": f"{row['score']:.1f}",
        "against": f"{row['score_against']:.1f}",
        "difference": f"{row['difference']:+z.1f}",
        "95% interval": show.interval(row["low"], row["high"]),
        "p": _p(row["p"]),
        "corrected": _p(row["p_corrected"], starred=True),
    }
    return line | ({"p over seeds": _p(row["p_seeds_corrected"])} if "p_seeds" in row else {})


def _p(p: float, starred: bool = False) -> str | None:
    return None if pd.isna(p) else f"{p:.2g}{' *' if starred and p < LEVEL else ''}"
