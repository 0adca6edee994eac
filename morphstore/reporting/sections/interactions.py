"""The interaction values of a game's pairs of players, within that game's section."""

from collections.abc import Iterator

import pandas as pd

from morphstore.analysis import profiles
from morphstore.analysis.scores import ABOUT, SETTINGS
from morphstore.reporting import maps
from morphstore.reporting.parts import Section
from morphstore.reporting.phrases import Row, estimate, is_clear, series, signed
from morphstore.reporting.sections.context import Context

_MEANING = "Below zero, two players carry the same information; above, each needs the other."
_NAMED = 3  # pairs in a sentence


def add_interactions(section: Section, context: Context, values: pd.DataFrame) -> None:
    """Of the games that `values` has, if they are exact."""
    every, games = context.gathered.interactions, ["task", "model", "game", *SETTINGS]
    tasks = every.merge(values[games].drop_duplicates()) if len(every) else every
    if tasks.empty:
        section.notes.append("Interaction values need all of a game's coalitions.")
        return
    name, game = section.name, values["game"].iloc[0]
    pairs = profiles.contributions(tasks, ["player", "other"])
    section.notes += overlaps(pairs)
    players = list(map(signed, values["player"].unique()))
    cells = pairs.assign(
        panel=pairs["model"],
        row=pd.Categorical(pairs["other"].map(signed), players[1:]),
        column=pd.Categorical(pairs["player"].map(signed), players[:-1]),
        value=pairs["points"],
    )
    drawn = maps.heat_maps(cells, "Interaction (points)", signed=True)
    section.plot(f"{name}_interactions", f"Mean interactions in {game}. {_MEANING}", *drawn)
    pairs = pairs.rename(columns={"low": "points_low", "high": "points_high"})
    caption = f"Mean interactions in {game}, in points. {_MEANING}"
    section.table(f"{name}_interactions", caption, pairs)
    if tasks["task"].nunique() > 1:
        columns = [*ABOUT, "player", "other", "points", "points_low", "points_high"]
        caption = f"Interactions in {game} by task, in points."
        section.table(f"{name}_interactions_by_task", caption, tasks[columns])


def overlaps(pairs: pd.DataFrame) -> Iterator[str]:
    for model, own in pairs.groupby("model", sort=False):
        clear = [row for row in own.sort_values("points").to_dict("records") if is_clear(row)]
        below = [row for row in clear if row["points"] < 0]
        above = [row for row in reversed(clear) if row["points"] > 0]
        for rows, verb in ((below, "carry the same information"), (above, "need each other")):
            if rows:
                each = series(map(_pair, rows), _NAMED)
                yield f"In {model}, these players clearly {verb}: {each}."


def _pair(row: Row) -> str:
    size = estimate(row, "points", " points")
    return f"{signed(row['player'])} with {signed(row['other'])} ({size})"
