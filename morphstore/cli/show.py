"""Tables and bars for the terminal. Cells are plain text, never markup."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Any

import pandas as pd
from rich.cells import cell_len
from rich.console import Console
from rich.filesize import decimal
from rich.text import Text

from morphstore.learners import controls
from morphstore.metrics import Accuracy, Correlation
from morphstore.query import caveats
from morphstore.query.tables import COLUMNS, RARELY_VARIED, STUDY_WIDE
from morphstore.tasks.read.text import visible

Cell = tuple[str, str]  # its text and its style
Line = Sequence[Cell]

_BAR_WIDTH = 24
_NO_FRACTIONS = (*controls.CODES, "seconds", "test_log_probability")
_MEANING = "Intervals (95%) allow for other test sentences and other seeds."
_ONE_SEED = "One seed cannot show how much seeds differ, so it has no interval. Give more --seeds."

# So wide that rich never wraps or cuts a cell.
console = Console(markup=False, emoji=False, highlight=False, width=10_000)


def table(frame: pd.DataFrame, numbers: Sequence[str] = ()) -> None:
    """`numbers` names the columns of text that are aligned as numbers are."""
    numeric = [name for name in frame.columns if pd.api.types.is_numeric_dtype(frame[name])]
    _print(
        _lines(list(frame.columns), frame.astype(object).to_dict("records"), [*numeric, *numbers])
    )


def _lines(
    names: Sequence[str], rows: Sequence[Mapping[Any, Any]], numeric: Container[str] = ()
) -> list[Line]:
    """rich's own tables take a millisecond for each row, and a study has thousands."""
    columns = []
    for name in names:
        cells = [
            (visible(name.removesuffix("_bytes")), "bold"),
            *(_cell(name, r[name]) for r in rows),
        ]
        widths = [len(text) if text.isascii() else cell_len(text) for text, _ in cells]
        most, form = max(widths), "{1}{0}  " if name in numeric else "{0}{1}  "
        pairs = zip(cells, widths, strict=True)
        columns.append([(form.format(text, " " * (most - n)), style) for (text, style), n in pairs])
    return list(zip(*columns, strict=True))


def _line(text: str = "", style: str = "") -> Line:
    return ((text, style),)


def _print(lines: Iterable[Line]) -> None:
    if console.is_terminal:
        for line in (Text.assemble(*cells) for cells in lines):
            line.rstrip()
            console.print(line, soft_wrap=True)
    else:
        print("\n".join("".join(t for t, _ in line).rstrip(" ") for line in lines), flush=True)


def conditions(frame: pd.DataFrame, names: Sequence[str], numbers: Sequence[str]) -> None:
    """Those of the named columns that every line shares go above the table, to keep it narrow."""
    shared = [name for name in _present(frame, names) if frame[name].nunique(dropna=False) == 1]
    if heading := heading_of(frame.iloc[0], shared):
        console.print(heading, style="bold")
    table(frame.drop(columns=shared), numbers)


def sweep(results: pd.DataFrame) -> None:
    """Each condition's mean test scores, with their intervals."""
    unvaried = [
        name
        for name in _present(results, [*RARELY_VARIED, *STUDY_WIDE])
        if results[name].nunique() <= 1
    ]
    results = results.drop(columns=unvaried)
    columns = _present(results, ["task", "model", "perturbation", *COLUMNS, *STUDY_WIDE])
    groups = results.groupby(columns, dropna=False, sort=False)
    summary = groups["seed"].count().astype("Int64").replace(0, None).reset_index(name="seeds")
    if summary["seeds"].isna().all():  # ridge and most baselines have none
        summary = summary.drop(columns="seeds")

    def add(score: str, heading: str | None = None) -> None:
        form = "{:.2f}".format if score in _NO_FRACTIONS else percent
        summary[score] = groups[score].mean().map(form, na_action="ignore").to_numpy()
        if heading:
            ends = groups[[f"{score}_low", f"{score}_high"]].first().to_numpy()
            summary[heading] = [percent_interval(low, high) for low, high in ends]

    # A main score is one with an interval. F1 follows its two parts, and the others come last.
    tested = [name for name in results.columns if name.startswith("test_")]
    scores = [name for name in tested if results[name].notna().any()]
    ends = [name for name in tested if name.endswith("_low")]
    main = [name.removesuffix("_low") for name in ends if name.removesuffix("_low") in scores]
    for score in main:
        for part in _present(results, ["test_precision", "test_recall"] * (score == "test_f1")):
            add(part)
        add(score, "95% interval" if score == main[0] else f"{_short(score)}'s interval")
    for other in scores:
        if other not in (*summary, "test_f1") and not other.endswith(("_low", "_high")):
            add(other)
    for name in _present(results, [*controls.ACCURACIES, *controls.CODES, "seconds"]):
        add(name)
    for name in caveats.columns(results):
        summary[name] = groups[name].first().array
    conditions(
        summary,
        columns,
        [name for name in summary.columns if name in results and name not in columns],
    )
    if "seen_forms" in results and (results["seen_forms"] == 0).any():
        console.print(
            "Where seen_forms is 0, no test target has a train target's form, so control_accuracy "
            "is chance by construction. Compare the two train accuracies there."
        )
    console.print("Scores are in percent.")
    if "test_pearson" in scores and _present(results, controls.ACCURACIES):
        console.print("For numbers, a control's accuracy is Spearman's correlation.")
    meaning(results[[f"{score}_low" for score in main]].max(axis=1))
    for line in caveats.legend(results):
        console.print(line)


def _short(score: str) -> str:
    return score.removeprefix("test_").capitalize().replace("Uuas", "UUAS")


def shapley(values: pd.DataFrame) -> None:
    columns = [*before(values, "player"), *_present(values, ["coalitions"])]
    games = defaultdict(list)
    for row in values.to_dict("records"):
        games[heading_of(row, columns)].append(row)
    lines = []
    for heading, game in games.items():
        first, players = game[0], _players(game)
        accuracies = (
            f"{first.get('metric', Accuracy.name)} {first['accuracy_all']:z.1%} unmasked, "
            f"{first['accuracy_none']:z.1%} fully masked"
        )
        if first.get("metric") != Correlation.name and not _is_judged(first):
            accuracies += f", {first['majority']:.1%} by the majority label"
        lines += [_line(heading, "bold"), _line(accuracies), *_caveat(first)]
        lines += _lines(list(players[0]), players)
        if pd.isna(first["percent"]):
            lines.append(_line("No percentages: unmasked and fully masked do not clearly differ."))
        lines.append(_line())
    _print(lines)
    meaning(values["points_low"])
    if not all(_is_judged(game[0]) for game in games.values()):
        console.print("The seed error is the standard error, in points, that comes from training.")
    if "coalitions" in values:
        console.print("Intervals allow for the sample of coalitions too. Its margin is in points.")


def interactions(values: pd.DataFrame) -> None:
    columns = before(values, "player")
    for _, own in values.groupby(columns, dropna=False, sort=False):
        console.print(heading_of(own.iloc[0], columns), style="bold")
        rows = own.sort_values("points", key=abs, ascending=False, kind="stable").to_dict("records")
        lines = [
            {"player": row["player"], "other": row["other"], "points": _estimate(row, "points")}
            for row in rows
        ]
        _print([*_caveat(rows[0]), *_lines(list(lines[0]), lines), _line()])
    console.print(
        "Below zero, two players carry the same information. Above, each needs the other."
    )
    meaning(values["points_low"])


def meaning(ends: "pd.Series[float]") -> None:
    """Say what a table's intervals mean, and why any are missing."""
    if ends.notna().any():
        console.print(_MEANING)
    if ends.isna().any():
        console.print(_ONE_SEED)


def _is_judged(row: Mapping[Any, Any]) -> bool:
    """Whether it is of minimal pairs, which have no seeds and no labels."""
    return isinstance(row.get("scoring"), str)


def _caveat(row: Mapping[Any, Any]) -> list[Line]:
    return [_line(f"with {text}")] if (text := caveats.phrase(row)) else []


def _players(game: Sequence[dict[Any, Any]]) -> list[dict[str, Any]]:
    points = [0, *(row["points"] for row in game)]
    low, high = min(points), max(points)
    unit = (high - low) / _BAR_WIDTH or 1
    block = "#" if console.options.ascii_only else "█"
    rows = []
    for row in game:
        start, end = sorted((round(-low / unit), round((row["points"] - low) / unit)))
        rows.append(
            {
                "player": row["player"],
                "": (" " * start + block * (end - start), "cyan" if row["points"] > 0 else "red"),
                "percent": _estimate(row, "percent"),
                "points": _estimate(row, "points"),
                "seed error": None if pd.isna(row["seed_error"]) else f"{row['seed_error']:.1f}",
                "exists": f"{row['exists']:4.0%}",
            }
            | ({"sampling": f"±{row['sampling_margin']:.1f}"} if "coalitions" in row else {})
        )
        if _is_judged(row):
            del rows[-1]["seed error"]
    return rows


def _estimate(row: dict[Any, Any], name: str) -> str | None:
    if pd.isna(row[name]):
        return None
    return f"{row[name]:z5.1f} {interval(row[f'{name}_low'], row[f'{name}_high']) or ''}"


def interval(low: float, high: float) -> str | None:
    return None if pd.isna(low) else f"[{low:z.1f}, {high:z.1f}]"


def percent(fraction: float) -> str:
    return f"{100 * fraction:z.1f}"


def percent_interval(low: float, high: float) -> str | None:
    return interval(100 * low, 100 * high)


def before(frame: pd.DataFrame, name: str) -> list[str]:
    """The columns left of this one, which say what condition or game a row is of."""
    return list(takewhile(name.__ne__, frame.columns))


def heading_of(row: "pd.Series[Any] | Mapping[Any, Any]", columns: Sequence[str]) -> str:
    named = ((name, row[name]) for name in columns if pd.notna(row[name]))
    return visible(", ".join(f"{n} {own}" for n, own in named if (n, own) != ("train_size", 0)))


def _present(frame: pd.DataFrame, names: Sequence[str]) -> list[str]:
    return [name for name in names if name in frame.columns]


def _cell(name: str, value: Any) -> Cell:
    if isinstance(value, tuple):
        return value
    if not isinstance(value, str) and pd.isna(value):
        return "-", ""
    if name.endswith("bytes"):
        return decimal(value), ""
    if name.startswith("log_probability") and isinstance(value, float):
        return f"{value:z.2f}", ""
    if name.startswith(("dev_", "test_")) and isinstance(value, float):
        return f"{percent(value)}%", ""
    if name in ("value", "prediction", "error") and isinstance(value, float):
        return f"{value:z.6g}", ""
    return visible(str(value)), ""
