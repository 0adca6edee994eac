"""The preference's Shapley values, beside the probe's."""

import pandas as pd

from morphstore.analysis import profiles
from morphstore.analysis.scores import described
from morphstore.query.usage import PREFERENCE, PROBE, Usage
from morphstore.reporting import stacks
from morphstore.reporting.parts import Section
from morphstore.reporting.phrases import signed
from morphstore.reporting.sections.context import Context
from morphstore.reporting.sections.players import TARGETS, contributions
from morphstore.reporting.stacks import FEW, PANELS

_GAMES = (
    "The probe's game shows from which words the feature can be read, since a probe is trained for "
    "each coalition. The preference's game shows which words the model heeds, since nothing is "
    "trained, and the target is no player. The two share out different gains, so compare which "
    "players lead, and not their heights. Masked sentences are unlike any that the model has seen."
)


def add_games(section: Section, context: Context, usage: Usage) -> None:
    every = profiles.in_unit(usage.values, "points")
    first = every.groupby(["game", "task", "model"])["scoring"].transform("first")
    values = every[(every["of"] == PROBE) | (every["scoring"] == first)]
    for (model, game), own in values.groupby(["model", "game"], sort=False):
        said = [
            f"In {model} ({game}, {task}), "
            + "; ".join(_context(of, each) for of, each in rows.groupby("of", sort=False))
            + "."
            for task, rows in own.groupby("task", sort=False)
        ]
        section.find("table:preference", *said[:FEW])
        section.notes += said[FEW:PANELS]
    section.notes += [_GAMES, *context.caveats(values, judged=True)]
    for count, (game, own) in enumerate(values.groupby("game", sort=False), 1):
        shown = own[own["task"].isin(own["task"].unique()[:PANELS])]
        shown = shown.assign(panel=shown["task"], player=shown["player"].map(signed))
        probes, preferences = (shown[shown["of"] == of] for of in (PROBE, PREFERENCE))
        draws = (
            stacks.by_player(
                probes[probes["panel"].isin(part)],
                preferences[preferences["panel"].isin(part)],
                context.palette,
            )
            for part in stacks.parts(preferences)
        )
        caption = (
            f"Shapley values in {game!s}, with 95% intervals. Above, those of a probe, on its test "
            "examples that are among the pairs. Below, those of the model's own preference."
        )
        if len(probes):
            caption += f" The probe has {described(probes.assign(scoring=''))}."
        section.plot(f"preference{count}", caption, *draws)
    columns = ["task", "model", "game", "of", "scoring", "examples", "player", "points"]
    ends = 100 * every[["accuracy_none", "accuracy_all"]]
    table = pd.concat([every[[*columns, "low", "high"]], ends], axis=1)
    caption = "Shapley values in points, with the accuracy (%) fully masked and unmasked."
    section.table("preference", caption, table.reset_index(drop=True))


def _context(of: object, values: pd.DataFrame) -> str:
    around = values[~values["player"].isin(TARGETS)].assign(language="")
    players = profiles.contributions(around)
    if players["low"].isna().all():
        return f"the {of}'s values have no intervals, since that needs more than one seed"
    return f"for the {of}, {contributions(players, noun='context player')}"
