"""Numbers and lists in a report's sentences."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from morphstore.analysis.statistics import LEVEL

Row = Mapping[Any, Any]

_LONGEST_LIST = 6


def number(value: float, form: str = ".1f") -> str:
    return format(value, f"z{form}").replace("-", "\N{MINUS SIGN}")


def estimate(row: Row, name: str, unit: str = "%", form: str = ".1f") -> str:
    """Such as `12.3% [10.1, 14.5]`."""
    known = not math.isnan(row["low"])
    ends = f" [{number(row['low'], form)}, {number(row['high'], form)}]" if known else ""
    return f"{number(row[name], form)}{unit}{ends}"


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def contrast(row: Row, subject: str, other: str) -> str:
    """From a tested `difference`. It claims a direction only if the corrected test does."""
    p = row["p_corrected"]
    test = "too few sentences for a test" if math.isnan(p) else f"corrected {p_value(p)}"
    if not p < LEVEL:
        size = estimate(row, "difference", " points")
        return f"{subject} does not clearly differ from {other}: {size}, {test}"
    if row["difference"] > 0:
        return f"{subject} is {estimate(row, 'difference', ' points')} above {other} ({test})"
    flipped = {"difference": -row["difference"], "low": -row["high"], "high": -row["low"]}
    return f"{subject} is {estimate(flipped, 'difference', ' points')} below {other} ({test})"


def series(items: Iterable[object], most: int | None = _LONGEST_LIST) -> str:
    """`a, b and c`, with a count in place of the end of a long list."""
    texts = [str(item) for item in items]
    if most and len(texts) > most + 1:
        texts = [*texts[:most], f"{len(texts) - most} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))
