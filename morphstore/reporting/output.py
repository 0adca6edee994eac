"""Writing a report into a folder, which may hold an earlier report and the user's own files."""

import io
import os
from pathlib import Path

from morphstore import progress
from morphstore.errors import InputError
from morphstore.reporting import latex
from morphstore.reporting.assembly import Report
from morphstore.reporting.page import Picture, page_source
from morphstore.reporting.parts import Plot
from morphstore.study.output import csv_text

PAGE = "index.html"
_MANIFEST = ".morphstore-report"  # the files that a report wrote, which the next may replace
_FOLDERS = ("figures", "tables")
# Without a date, the same results give the same bytes.
_METADATA = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


def check_folder(folder: Path) -> None:
    if folder.suffix.lower() in (".html", ".htm") or (folder.exists() and not folder.is_dir()):
        raise InputError(
            f"--out: {folder} names a file. Give a folder, for {PAGE} and its figures and tables."
        )


def write_report(report: Report, folder: Path) -> None:
    """Nothing is written until everything is drawn."""
    files = _files(report)
    try:
        _replace(folder, files)
    except OSError as error:
        raise InputError(
            f"--out: cannot write {error.filename or folder} ({error.strerror}). Choose another "
            "folder."
        ) from error


def _files(report: Report) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    pictures = {}
    with progress.bar("Drawing figures", len(report.plots)) as advance:
        for plot in report.plots:
            pictures[plot.name], formats = _drawn(plot)
            files |= {f"figures/{plot.name}.{suffix}": data for suffix, data in formats.items()}
            advance(1)
    sources = {"methods": latex.escape(report.methods.about) + "\n"}
    sources |= {f"tables/{table.name}": latex.table_source(table) for table in report.tables}
    texts = {
        **{f"tables/{table.name}.csv": csv_text(table.frame) for table in report.tables},
        **{f"{name}.tex": source for name, source in sources.items()},
        "tables.tex": latex.document(sources),
        "methods.txt": report.methods.about + "\n",
        PAGE: page_source(report, pictures),
    }
    return files | {name: text.encode() for name, text in texts.items()}


def _drawn(plot: Plot) -> tuple[Picture, dict[str, bytes]]:
    figure, formats = plot.draw(), {}
    for suffix, metadata in _METADATA.items():
        buffer = io.BytesIO()
        figure.savefig(buffer, format=suffix, metadata=metadata)
        figure.set_layout_engine("none")  # laying out costs as much as drawing, and once is enough
        formats[suffix] = buffer.getvalue()
    return Picture(formats.pop("svg"), *figure.get_size_inches()), formats


def _replace(folder: Path, files: dict[str, bytes]) -> None:
    manifest = folder / _MANIFEST
    listed = set(manifest.read_text(errors="replace").split()) if manifest.exists() else set()
    for name in files.keys() - listed:
        if os.path.lexists(folder / name):
            raise InputError(
                f"--out: {folder / name} is not from an earlier report, and would be lost. Move "
                "it, or choose another folder."
            )
    for name in _FOLDERS:
        (folder / name).mkdir(parents=True, exist_ok=True)
    manifest.write_text("\n".join(sorted(listed | files.keys())))  # in case the rest is cut short
    for name, data in files.items():
        (folder / name).write_bytes(data)
    for path in [path for name in _FOLDERS for path in (folder / name).iterdir()]:
        if path.relative_to(folder).as_posix() in listed - files.keys():
            path.unlink()
    manifest.write_text("\n".join(sorted(files)))
