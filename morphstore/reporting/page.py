"""The report as one HTML page, which holds its figures, data, style and script."""

import base64
import hashlib
from collections.abc import Mapping
from importlib.resources import files
from typing import NamedTuple

import jinja2

from morphstore.analysis.scores import UNKNOWN
from morphstore.progress import counted
from morphstore.reporting.assembly import Report
from morphstore.reporting.browser import browser_data
from morphstore.reporting.cells import columns_of
from morphstore.reporting.phrases import series

_ROWS = 100  # of a table; its files have all
_FINDINGS = 4  # of a section, at the top of the page


class Picture(NamedTuple):
    svg: bytes
    width: float  # in inches
    height: float


def page_source(report: Report, pictures: Mapping[str, Picture]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {
        "ensure_ascii": False,
        "separators": (",", ":"),
        "allow_nan": False,
    }
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    script, style = (
        files(__package__).joinpath("templates", name).read_text("utf-8")
        for name in ("browser.js", "page.css")
    )
    context = report.context
    rows = context.references if context.has_probes else context.gathered.usage.judgements
    languages = len(set(rows.get("language", [])) - {UNKNOWN})
    scope = counted(rows["task"].nunique(), "task")
    return environment.get_template("page.html").render(
        report=report,
        title=f"{series(rows['model'].unique(), 3)} on {scope}",
        languages=f" in {languages} languages" if languages > 1 else "",
        pictures=pictures,
        tasks=browser_data(context) if context.has_probes else [],
        columns_of=columns_of,
        most_rows=_ROWS,
        most_findings=_FINDINGS,
        style=style,
        script=script,
        script_hash=hashlib.sha256(script.encode()).digest(),
    )
