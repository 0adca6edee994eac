"""Numbers and lists in a report's sentences."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from decimal import ROUND_HALF_UP, Decimal, localcontext
from typing import Any

import pandas as pd

from morphstore.intervals.student import LEVEL
from morphstore.progress import counted

Row = Mapping[Any, Any]

_LONGEST_LIST = 6


def number(value: float, form: str = ".1f") -> str:
    """A half goes away from zero, whichever way the error of floats has nudged it."""
    with localcontext(rounding=ROUND_HALF_UP):
        shown = Decimal(f"{value:.9f}") if math.isfinite(value) else value
        return format(shown, form.replace(".", "z.")).replace("-", "\N{MINUS SIGN}")


def estimate(row: Row, name: str, unit: str = "%", form: str = ".1f") -> str:
    """Such as `12.3% [10.1, 14.5]`. The ends are `NAME_low` and `NAME_high`, or the bare words."""
    low, high = (row[f"{name}_{end}" if f"{name}_low" in row else end] for end in ("low", "high"))
    ends = "" if math.isnan(low) else f" [{number(low, form)}, {number(high, form)}]"
    return f"{number(row[name], form)}{unit}{ends}"


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def is_clear(row: Row) -> bool:
    return bool(row["p_corrected"] < LEVEL)


def grounds(row: Row) -> str:
    """Such as `12 tasks in 3 languages; corrected p = 0.01`."""
    p = row["p_corrected"]
    test = "too few seeds for a test" if math.isnan(p) else f"corrected {p_value(p)}"
    return f"{scope(row)}; {test}"


def differs(row: Row) -> bool:
    """Whether a mean difference is clear, or else that of some task."""
    return is_clear(row) or bool(outcomes(row))


def contrast(row: Row, subject: str, other: str) -> str:
    """From a tested `difference`. It claims no direction that the corrected test doubts."""
    size, tasks = estimate(row, "difference", " points"), outcomes(row)
    if is_clear(row):
        each = f", and clearly {tasks}" if tasks else ""
        return f"{subject} is {distance(row)} {other} ({grounds(row)}){each}"
    if tasks:
        return (
            f"{subject} is clearly {outcomes(row, other)}, though the mean "
            f"difference is not clear: {size} ({grounds(row)})"
        )
    if math.isnan(row["p_corrected"]):
        return f"{subject} less {other} is {size}, which may be chance ({grounds(row)})"
    return f"{subject} does not clearly differ from {other}: {size} ({grounds(row)})"


def outcomes(row: Row, other: str = "it") -> str:
    """Such as `above it on 3 tasks`. Few or unlike tasks have no clear mean, however clear each."""
    if row["tasks"] == 1:
        return ""
    counts = {"above": row["clearly_won"], "below": row["clearly_lost"]}
    each = series(f"{side} it on {counted(n, 'task')}" for side, n in counts.items() if n)
    return each.replace(" it ", f" {other} ", 1)


def distance(row: Row) -> str:
    """Such as `3.0 points [1.0, 5.0] below`, of a clear `difference`."""
    if row["difference"] > 0:
        return f"{estimate(row, 'difference', ' points')} above"
    flipped = {"difference": -row["difference"], "low": -row["high"], "high": -row["low"]}
    return f"{estimate(flipped, 'difference', ' points')} below"


def signed(player: str) -> str:
    """A position gets its sign. Any other player's name is the user's."""
    is_position = player.removeprefix("-").isdecimal() and player != "0"
    return number(int(player), "+.0f") if is_position else player


def scope(row: Row) -> str:
    """Such as `12 tasks in 3 languages`, of a mean."""
    spread = f" in {counted(row['languages'], 'language')}" if row["tasks"] > 1 else ""
    return counted(row["tasks"], "task") + spread


def series(items: Iterable[object], most: int | None = _LONGEST_LIST) -> str:
    """`a, b and c`, with a count in place of the end of a long list."""
    texts = [str(item) for item in items]
    if most and len(texts) > most + 1:
        texts = [*texts[:most], f"{len(texts) - most} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def family(tests: "pd.Series[float]") -> str:
    return f"The findings' p has Bonferroni's correction for {counted(tests.count(), 'test')}."


def span(values: "pd.Series[int]") -> str:
    return " to ".join(f"{end:,}" for end in dict.fromkeys([values.min(), values.max()]))


def unequal_training(pairs: "pd.DataFrame") -> str:
    """A caveat for the tasks of one comparison, if it needs one."""
    own, other = pairs["train_size"], pairs["train_size_against"]
    if not ((own != other) & (own > 0) & (other > 0)).any():
        return ""
    return f" But it was trained on {span(own)} examples, against {span(other)}."


def is_right_to_left(text: str) -> bool:
    """By most of its letters. A browser would go by the first, which may be a Latin name's."""
    kinds = Counter(map(unicodedata.bidirectional, text))
    return kinds["R"] + kinds["AL"] > kinds["L"]


def tails(paths: Iterable[str]) -> dict[str, str]:
    """For each, its last parts that tell it from the others. `random:org/name` is `random:name`."""
    whole = {path: path.rpartition(":") for path in paths}

    def tail(path: str, parts: int) -> str:
        kind, colon, place = whole[path]
        return kind + colon + "/".join(place.rstrip("/").split("/")[-parts:])

    def shortest(path: str) -> str:
        counts = range(1, path.count("/") + 2)
        unique = (n for n in counts if all(tail(o, n) != tail(path, n) for o in whole if o != path))
        return next((tail(path, n) for n in unique), path) or path

    return {path: shortest(path) for path in whole}
