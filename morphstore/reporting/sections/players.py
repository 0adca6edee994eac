"""What a game's values support, in sentences. Shares that are too uncertain give way to points."""

import pandas as pd

from morphstore.analysis import profiles
from morphstore.progress import counted
from morphstore.reporting.phrases import Row, estimate, is_clear, number, series, signed

TARGETS = ("target", "target2", "0")
_SIDES = ("the left context", "the target", "the right context")


def told(values: pd.DataFrame, by_role: bool) -> str:
    """Of one model's values, on one task or as a mean."""
    players = profiles.contributions(values)
    if players["low"].isna().all():
        return "the values have no intervals, since that needs more than one seed."
    if by_role:
        exists = players["player"].map(values.groupby("player")["exists"].mean())
        return f"{contributions(players.assign(exists=exists))}."
    sides = profiles.mean_shares(profiles.shares(values))
    around = players[~players["player"].isin(TARGETS)]
    leader = profiles.leader(around) if len(players) > len(sides) else None
    is_first = any(is_clear(row) and row["player"] == leader for row in around.to_dict("records"))
    first = f" Of the context, position {signed(leader or '')} clearly adds most." * is_first
    if profiles.are_telling(sides):
        left, target, right = (estimate(row, "share") for row in sides.to_dict("records"))
        left_out = sides["left_out"].max()
        rest = f" That leaves out {counted(left_out, 'task')} with no clear gain." * bool(left_out)
        return (
            f"the target supplies {target} of the gain, the left context {left} and the right "
            f"{right}.{first}{rest}"
        )
    if sides["points_low"].isna().any():  # one task's sum of positions has no interval
        share = estimate(sides.to_dict("records")[1], "share")
        own = f"the target supplies {share} of the gain, and " * profiles.are_telling(sides[1:2])
        return f"{own}{contributions(players, ranked=False)}.{first}"
    rows = zip(_SIDES, sides.to_dict("records"), strict=True)
    each = series(f"{estimate(row, 'points', ' points')} for {name}" for name, row in rows)
    return f"shares of the gain are too uncertain to give. The values are {each}.{first}"


def contributions(players: pd.DataFrame, ranked: bool = True, noun: str = "player") -> str:
    """From `profiles.contributions`: those that clearly count, and the first if that is clear."""
    rows = players.sort_values("points", ascending=False).to_dict("records")
    if not (clear := list(filter(is_clear, rows))):
        return f"no {noun} has a clear value"
    text = (
        f"the {noun + 's with a clear value are' if clear[1:] else noun + ' with a clear value is'}"
    )
    text += f" {series(map(_value, clear))}"
    if ranked and clear[1:] and profiles.leader(players) == clear[0]["player"]:
        text += ", of which the first is clearly the largest"
    return text


def _value(row: Row) -> str:
    name, share = "target" if row["player"] == "0" else signed(row["player"]), row.get("exists")
    is_common = share is None or row["player"] in TARGETS
    often = "" if is_common else f", in {number(100 * row['exists'], '.0f')}% of sentences"
    return f"{name} ({estimate(row, 'points', ' points')}{often})"
