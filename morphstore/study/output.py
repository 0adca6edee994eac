"""`--out`: writing a table to a file."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from morphstore.errors import InputError
from morphstore.store.saving import replacing

OUT_FORMATS = (".csv", ".parquet", ".jsonl")


def check_spared(out: Path | None, inputs: Iterable[Path], cause: str) -> None:
    """Refuse an --out that is one of the files that the command reads."""
    if out and out.exists() and any(file.exists() and file.samefile(out) for file in inputs):
        raise InputError(f"--out: {out} {cause}, and would be lost. Choose another.")


def deliver(table: pd.DataFrame, out: Path | None) -> pd.DataFrame:
    """Return a verb's table, and write it first if there is an `out`."""
    if out:
        _write(table, out)
    return table


def _write(table: pd.DataFrame, path: Path) -> None:
    try:
        with replacing(path) as draft:
            match path.suffix.lower():
                case ".csv":
                    _without_formulas(table).to_csv(draft, index=False)
                case ".parquet":
                    table.to_parquet(draft, index=False)
                case _:
                    table.to_json(draft, orient="records", lines=True, double_precision=15)
    except OSError as error:
        raise InputError(
            f"--out: cannot write {path} ({error.strerror or error}). Choose another: "
            "what the store holds is not computed again."
        ) from error


def csv_text(table: pd.DataFrame) -> str:
    return _without_formulas(table).to_csv(index=False)


def _without_formulas(table: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return table.replace(r"^(?!-[0-9]+\Z)([=+\-@\t\r])", r"'\1", regex=True)
