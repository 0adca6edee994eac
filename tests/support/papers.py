"""Compiling LaTeX, and reading the result."""

import subprocess
from pathlib import Path

from support.runner import need


def compiled(source):
    """The PDF, in the working folder. Anything that sticks out of its page fails the test."""
    flags = ["-interaction=nonstopmode", "-halt-on-error", f"-output-directory={Path.cwd()}"]
    run = subprocess.run(
        [need("pdflatex", "compiling tables"), *flags, source.name],
        cwd=source.parent,
        capture_output=True,
        errors="replace",
    )
    assert run.returncode == 0, run.stdout[-2000:]
    lines = Path(f"{source.stem}.log").read_text(errors="replace").splitlines()
    faults = ("Overfull", "Float too large", "Missing character")
    assert [line for line in lines if any(fault in line for fault in faults)] == []
    return Path(f"{source.stem}.pdf")


def pdf_text(path, how="-layout"):
    return subprocess.check_output([need("pdftotext", "reading a PDF"), how, path, "-"], text=True)
