"""Tables and bars for the terminal. Cells are plain text, never markup."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table
from rich.text import Text

from morphstore import metrics
from morphstore.study.tables import SETTINGS

_BAR_WIDTH = 24
# A terminal would obey these, or break the line at them.
_CONTROL = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029]")

# So wide that rich never wraps or cuts a cell.
console = Console(markup=False, emoji=False, highlight=False, width=10_000)


def visible(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def table(frame: pd.DataFrame) -> None:
    grid = Table(box=None, pad_edge=False)
    for name in frame.columns:
        numeric = pd.api.types.is_numeric_dtype(frame[name])
        grid.add_column(
            Text(visible(name.removesuffix("_bytes"))), justify="right" if numeric else "left"
        )
    for row in frame.astype(object).itertuples(index=False):
        grid.add_row(*(_cell(name, value) for name, value in zip(frame.columns, row, strict=True)))
    with console.capture() as padded:
        console.print(grid)
    print("\n".join(line.rstrip(" ") for line in padded.get().splitlines()), flush=True)


def sweep(results: pd.DataFrame) -> None:
    """Each condition's mean test scores, with 95% intervals over its seeds."""
    columns = _present(results, ["task", "model", "perturbation", *SETTINGS])
    groups = results.groupby(columns, dropna=False, sort=False)
    summary = groups.size().reset_index(name="seeds")

    def add(score: str, interval: str) -> None:
        means = groups[score].mean().to_numpy()
        margins = metrics.mean_margin(groups[score].std(), summary["seeds"])
        summary[score] = means
        summary[interval] = [
            _interval(max(mean - margin, 0), min(mean + margin, 1), ".4f") if margin >= 0 else None
            for mean, margin in zip(means, margins, strict=True)
        ]

    add("test_accuracy", "95% interval")
    if "test_precision" in results:
        for score in ("test_precision", "test_recall"):
            summary[score] = groups[score].mean().to_numpy()
        add("test_f1", "F1's interval")
    if "seconds" in results:
        summary["seconds"] = groups["seconds"].mean().to_numpy().round(2)
    # What every line shares goes above the table, to keep it narrow.
    shared = [name for name in columns if summary[name].nunique(dropna=False) == 1]
    if heading := heading_of(summary.iloc[0], shared):
        console.print(heading, style="bold")
    table(summary.drop(columns=shared))


def shapley(values: pd.DataFrame) -> None:
    columns = _present(values, ["task", "model", "game", *SETTINGS, "seeds"])
    for _, game in values.groupby(columns, dropna=False, sort=False):
        first = game.iloc[0]
        console.print(heading_of(first, columns), style="bold")
        console.print(
            f"accuracy {first['accuracy_all']:.3f} unmasked, {first['accuracy_none']:.3f} fully "
            f"masked, {first['majority']:.3f} by the majority label"
        )
        table(_players(game))
        if game["percent"].isna().all():
            console.print("No percentages: unmasked and fully masked do not clearly differ.")
        console.print()
    console.print("Intervals (95%) resample the test sentences, with the trained probes fixed.")
    console.print("The seed error is the standard error, in points, that comes from training.")


def _players(game: pd.DataFrame) -> pd.DataFrame:
    low, high = min(game["points"].min(), 0), max(game["points"].max(), 0)
    unit = (high - low) / _BAR_WIDTH or 1
    rows = []
    for row in game.to_dict("records"):
        start, end = sorted((round(-low / unit), round((row["points"] - low) / unit)))
        block = "#" if console.options.ascii_only else "█"
        rows.append(
            {
                "player": row["player"],
                "": Text(
                    " " * start + block * (end - start), "cyan" if row["points"] > 0 else "red"
                ),
                "percent": _estimate(row, "percent"),
                "points": _estimate(row, "points"),
                "seed error": None if pd.isna(row["seed_error"]) else f"{row['seed_error']:.1f}",
                "exists": f"{row['exists']:4.0%}",
            }
        )
    return pd.DataFrame(rows)


def _estimate(row: dict[Any, Any], name: str) -> str | None:
    if pd.isna(row[name]):
        return None
    return f"{row[name]:z5.1f} {_interval(row[f'{name}_low'], row[f'{name}_high'], '.1f')}"


def _interval(low: float, high: float, form: str) -> str:
    return f"[{low:z{form}}, {high:z{form}}]"


def heading_of(row: "pd.Series[Any]", columns: Sequence[str]) -> str:
    return visible(", ".join(f"{name} {row[name]}" for name in columns if pd.notna(row[name])))


def _present(frame: pd.DataFrame, names: Sequence[str]) -> list[str]:
    return [name for name in names if name in frame.columns]


def _cell(name: str, value: Any) -> Text:
    if isinstance(value, Text):
        return value
    if pd.isna(value):
        return Text("-")
    if name.endswith("bytes"):
        return Text(decimal(value))
    if name.startswith("test_") and isinstance(value, float):
        return Text(f"{value:.4f}")
    return Text(visible(str(value)))
