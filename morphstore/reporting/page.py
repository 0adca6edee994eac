"""The report as one HTML page, which holds its figures, data, style and script."""

import base64
import hashlib
from collections.abc import Mapping
from functools import partial
from importlib import resources
from typing import NamedTuple

import jinja2

from morphstore.analysis.scores import UNKNOWN
from morphstore.progress import counted
from morphstore.reporting.assembly import Report
from morphstore.reporting.browser import browser_data
from morphstore.reporting.cells import columns_of, cut
from morphstore.reporting.phrases import series

_ROWS = 100  # of a table; its files have all
_HELD_BYTES = 100_000  # of a file that the page holds a copy of, so that it can still be sent
_OPEN_ROWS = 30  # of a spread table that is shown at once
_FINDINGS = 4  # of a section, at the top of the page


class Picture(NamedTuple):
    svg: bytes
    width: float  # in inches
    height: float


def page_source(report: Report, pictures: Mapping[str, Picture], files: Mapping[str, bytes]) -> str:
    """It links to none of the `files` beside it, since it may be sent without them."""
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
    context = report.context
    script = _template("page.js") + _template("browser.js") * context.has_probes
    rows = context.references if context.has_probes else context.gathered.usage.judgements
    languages = len(set(rows.get("language", [])) - {UNKNOWN})
    scope = counted(rows["task"].nunique(), "task")
    return environment.get_template("page.html").render(
        report=report,
        title=f"{series(rows['model'].unique(), 3)} on {scope}",
        languages=f" in {languages} languages" if languages > 1 else "",
        pictures=pictures,
        tasks=browser_data(context) if context.has_probes else [],
        held={name: data for name, data in files.items() if len(data) <= _HELD_BYTES},
        columns_of=columns_of,
        cut=partial(cut, most=_ROWS),
        most_open=_OPEN_ROWS,
        most_findings=_FINDINGS,
        style=_template("page.css"),
        script=script,
        script_hash=hashlib.sha256(script.encode()).digest(),
    )


def _template(name: str) -> str:
    return resources.files(__package__).joinpath("templates", name).read_text("utf-8")
