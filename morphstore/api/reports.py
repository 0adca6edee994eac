"""The verbs that analyse a study: the report, and its tables and figures alone."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from morphstore.errors import InputError
from morphstore.machine import user_path
from morphstore.progress import log
from morphstore.query.gathering import gather
from morphstore.query.rivals import Against, setting_of
from morphstore.study.loading import Location, StudySource, load_for_reading, validate
from morphstore.study.values import check_rival_encoders

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from morphstore.reporting.assembly import Report


def report(study: StudySource | None = None, /, *, out: Location = "report", **flags: Any) -> Path:
    """Write a report from the store alone into the folder `out`, and return its page's path.

    With no study, it is of all that the store holds. The flags of `sweep` only filter, and
    `against=` names models as for `compare`.
    """
    return write(contents(study, flags, out), out)


def tables(study: StudySource | None = None, /, **flags: Any) -> dict[str, pd.DataFrame]:
    """Return the tables of `report`, each under the name of its files."""
    return {table.name: table.frame for table in contents(study, flags).tables}


def figures(study: StudySource | None = None, /, **flags: Any) -> "dict[str, Figure]":
    """Return the figures of `report` as matplotlib objects, each under the name of its files."""
    return {plot.name: plot.draw() for plot in contents(study, flags).plots}


def contents(
    study: StudySource | None, flags: dict[str, Any], out: Location | None = None
) -> "Report":
    from morphstore.reporting.assembly import build_report
    from morphstore.reporting.output import check_folder

    if out is not None:
        check_folder(user_path(out))
    for name in ("out", "dry_run"):
        if flags.get(name):
            raise InputError(f"{name}= does not apply here. `tables` and `figures` write nothing.")
    check_rival_encoders(flags.get("model"), flags.get("against"))
    against = validate(Against, {"against": flags.pop("against", None) or ()}).against
    if setting_of(against):
        raise InputError("--against: a report takes models here. `compare` takes a setting too.")
    gathered = gather(load_for_reading(study, flags), against)
    built = build_report(gathered)
    if aside := " or ".join(sorted(gathered.query.aside)):
        log.warning(f"The report leaves out the results that {aside} reads.")
    if gap := built.gap:
        log.warning(f"{gap.title}. {gap.cause}\n  " + str(gap.command).replace("\n", "\n  "))
    return built


def write(built: "Report", out: Location) -> Path:
    from morphstore.reporting.output import write_report

    return write_report(built, user_path(out))
