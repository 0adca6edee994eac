"""The files of a report."""

import io
from pathlib import Path

from morphstore import progress
from morphstore.errors import InputError
from morphstore.reporting import latex
from morphstore.reporting.assembly import Report
from morphstore.reporting.folder import update_folder
from morphstore.reporting.page import Picture, page_source
from morphstore.reporting.parts import Plot
from morphstore.study.output import csv_text

PAGE = "index.html"
# Without a date, the same results give the same bytes.
_METADATA = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


def check_folder(folder: Path) -> None:
    if folder.suffix.lower() in (".html", ".htm") or (folder.exists() and not folder.is_dir()):
        raise InputError(
            f"--out: {folder} names a file. Give a folder, for {PAGE} and its figures and tables."
        )


def write_report(report: Report, folder: Path) -> Path:
    """Nothing is written until everything is drawn. Returns the page's path."""
    files = _files(report)
    try:
        return folder / update_folder(folder, files)[PAGE]
    except OSError as error:
        raise InputError(
            f"--out: cannot write {error.filename or folder} ({error.strerror}). Choose another "
            "folder."
        ) from error


def _files(report: Report) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    pictures = {}
    for plot in progress.tracked("Drawing figures", report.plots):
        pictures[plot.name], formats = _drawn(plot)
        files |= {f"figures/{plot.name}.{suffix}": data for suffix, data in formats.items()}
    sources = {"methods": latex.paragraph(report.methods.about)}
    sources |= {f"tables/{table.name}": latex.table_source(table) for table in report.tables}
    texts = {
        **{f"tables/{table.name}.csv": csv_text(table.frame) for table in report.tables},
        **{f"{name}.tex": source for name, source in sources.items()},
        "tables.tex": latex.document(sources),
        "methods.txt": report.methods.about + "\n",
    }
    files |= {name: text.encode() for name, text in texts.items()}
    return files | {PAGE: page_source(report, pictures, files).encode()}


def _drawn(plot: Plot) -> tuple[Picture, dict[str, bytes]]:
    figure, formats = plot.draw(), {}
    for suffix, metadata in _METADATA.items():
        buffer = io.BytesIO()
        figure.savefig(buffer, format=suffix, metadata=metadata)
        figure.set_layout_engine("none")  # laying out costs as much as drawing, and once is enough
        formats[suffix] = buffer.getvalue()
    return Picture(formats.pop("svg"), *figure.get_size_inches()), formats
