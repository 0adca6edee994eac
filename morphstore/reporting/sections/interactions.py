"""The interaction values of a game's pairs of players, within that game's section."""

import pandas as pd

from morphstore.analysis import profiles
from morphstore.analysis.scores import ABOUT, SETTINGS
from morphstore.reporting import maps
from morphstore.reporting.parts import Section
from morphstore.reporting.phrases import estimate
from morphstore.reporting.sections.context import Context

_MEANING = "Below zero, two players carry the same information; above, each needs the other."


def add_interactions(section: Section, context: Context, values: pd.DataFrame) -> None:
    """Of the games that `values` has, if they are exact."""
    every, games = context.gathered.interactions, ["task", "model", "game", *SETTINGS]
    tasks = every.merge(values[games].drop_duplicates()) if len(every) else every
    if tasks.empty:
        section.notes.append("Interaction values need all of a game's coalitions.")
        return
    name, pairs = section.name, profiles.mean_interactions(tasks)
    for model, own in pairs.groupby("model", sort=False):
        row = own.nsmallest(1, "points").to_dict("records")[0]
        if row["points_high"] < 0:
            section.notes.append(
                f"In {model}, the players {row['player']} and {row['other']} overlap most: their "
                f"interaction is {estimate(row, 'points', ' points')}, uncorrected for the choice "
                f"among {len(own)} pairs."
            )
    shown = {own: own.replace("-", "\N{MINUS SIGN}") for own in values["player"].unique()}
    players = list(shown.values())
    cells = pairs.assign(
        panel=pairs["model"].map(context.palette.name),
        row=pd.Categorical(pairs["other"].map(shown), players[1:]),
        column=pd.Categorical(pairs["player"].map(shown), players[:-1]),
        value=pairs["points"],
    )
    drawn = maps.heat_maps(cells, "Interaction (points)", signed=True)
    section.plot(f"{name}_interactions", f"Mean interaction values. {_MEANING}", *drawn)
    section.table(f"{name}_interactions", f"Mean interaction values in points. {_MEANING}", pairs)
    if tasks["task"].nunique() > 1:
        columns = [*ABOUT, "player", "other", "points", "points_low", "points_high"]
        caption = "Interaction values in points, by task."
        section.table(f"{name}_interactions_by_task", caption, tasks[columns])
