"""Shapley values: a section for each game."""

import pandas as pd

from morphstore import hashing
from morphstore.analysis import profiles
from morphstore.analysis.scores import ABOUT, described, varied
from morphstore.games.game import PAIR, SYNTAX, is_syntactic, offset, parse
from morphstore.progress import counted
from morphstore.reporting import charts, maps
from morphstore.reporting.parts import Missing, Section
from morphstore.reporting.phrases import estimate, number, series
from morphstore.reporting.sections.context import Context, by_language
from morphstore.reporting.sections.interactions import add_interactions
from morphstore.study.loading import command

_POSITIONS = (
    "A player is a position relative to the target, and the outermost include everything beyond."
)
_ROLES = (
    "A player is the target, the words with some relation to it in the dependency tree or in a "
    "column of the task, or the rest. One that a sentence lacks adds nothing there, so read a "
    "value with how often it exists."
)
_PAIR = (
    "A player is one of the pair's two targets, or the words before, between or after them. One "
    "that a sentence lacks adds nothing there, so read a value with how often it exists."
)
_ABOUT = (
    "A probe is trained for each coalition, with the other players' words masked. Values share out "
    "the accuracy that is gained from all masked to none masked, in points and in percent of that "
    "gain."
)
_VALUES = [
    *(f"{unit}{end}" for unit in ("percent", "points") for end in ("", "_low", "_high")),
    *("seed_error", "exists", "accuracy_none", "accuracy_all", "majority"),
]
_TARGETS = ("target", "target2")
_PANELS = 12
_FEW = 3  # a mean of so few tasks has too wide an interval to tell anything, so each is given


def shapley_sections(context: Context) -> list[Section | Missing]:
    gathered = context.gathered
    sections: list[Section | Missing] = []
    if len(gathered.values):
        for game, own in gathered.values.groupby("game", sort=False):
            name = str(game).replace(":", "_")
            if is_syntactic(str(game)) and game != SYNTAX:  # the rest of its name is a user's text
                name = f"{SYNTAX}_{hashing.digest(game)[:6]}"
            sections.append(_game(context, f"shapley_{name}", str(game), own))
    if gathered.lacking_coalitions:
        cause = (
            f"The ledger lacks {counted(gathered.lacking_coalitions, 'coalition')}, and a game "
            "needs all of its own."
        )
        title = "Shapley values of the other tasks" if sections else "Shapley values"
        sections.append(Missing(title, cause, command("sweep", gathered.study)))
    cause = "No game is complete. sides has 8 coalitions, and positions has 512."
    return sections or [context.missing("Shapley values", cause, "head", shapley="sides")]


def _game(context: Context, name: str, game: str, every: pd.DataFrame) -> Section:
    values, by_role = profiles.comparable(every), parse(game).has_roles
    players = _PAIR if game == PAIR else _ROLES if by_role else _POSITIONS
    settings = " or ".join(dict.fromkeys(described(own) for _, own in values.groupby("model")))
    section = Section(
        name,
        f"Shapley values: {game}",
        f"{players} {_ABOUT} Settings: {settings}.",
    )
    if is_sampled := (every["coalitions"] < 2 ** every["player"].nunique()).any():
        section.about += " Coalitions are sampled, and a task's intervals include that error."
    profile, distances = profiles.mean_profile(values), profiles.distances(values)
    for model, own in values.groupby("model", sort=False):
        few = own["task"].nunique() <= _FEW
        for rows in [rows for _, rows in own.groupby("task", sort=False)] if few else [own]:
            tasks = rows["task"].unique()
            scope = (
                f"{model} ({game}, {tasks[0] if len(tasks) == 1 else counted(len(tasks), 'task')})"
            )
            section.findings.append((_roles if by_role else _shares)(scope, rows))
    section.findings += context.departures(values) + context.caveats(values)

    axis = "Position relative to the target" if "0" in set(values["player"]) else "Player"
    if values["task"].nunique() > _FEW:
        for unit, title in (("percent", "%"), ("points", "points")):
            shown = _in(profile, unit).dropna(subset=unit)
            if len(shown):
                drawn = charts.bars(
                    shown, "player", unit, (axis, f"Shapley value ({title})"), context.palette
                )
                caption = (
                    f"The mean profile in {unit}, with 95% intervals over {context.over(shown)}."
                )
                if unit == "percent" and (left_out := profile["left_out"].max()):
                    caption += (
                        f" It leaves out up to {counted(left_out, 'task')} with no clear gain."
                    )
                section.plot(f"{name}_{unit}", caption, drawn)
    if values["task"].nunique() > _PANELS and not by_role:
        for side, shares in profiles.shares(values).groupby("side", sort=False):
            _add_map(section, context, shares.dropna(subset="share"), str(side))
    _add_tasks(section, context, values, distances, axis)

    section.table(f"{name}_profile", "The mean profile, in percent and in points.", profile)
    if not by_role:
        sides = profiles.mean_shares(profiles.shares(values))
        section.table(f"{name}_shares", "Mean shares (%) of the target and of each side.", sides)
    sampling = ["coalitions", "sampling_margin"] if is_sampled else []
    columns = [*ABOUT, "game", *varied(every), "player", *_VALUES, *sampling]
    table = every[columns].reset_index(drop=True)
    scaled = ["exists", "accuracy_none", "accuracy_all", "majority"]
    caption = "Values by task, with the seeds' standard error in points. The rest is in percent."
    section.table(f"{name}_by_task", caption, table.assign(**(100 * table[scaled])))
    if len(distances):
        _add_distances(section, values, distances)
    between = profiles.model_distances(values)
    section.table(f"{name}_between_models", "L1 distances between models' profiles.", between)
    add_interactions(section, context, values)
    return section


def _in(table: pd.DataFrame, unit: str) -> pd.DataFrame:
    return table.assign(low=table[f"{unit}_low"], high=table[f"{unit}_high"])


def _roles(scope: str, values: pd.DataFrame) -> str:
    exists = values.groupby("player")["exists"].mean()
    rows = profiles.mean_profile(values).nlargest(3, "points").to_dict("records")
    each = (
        f"{row['player']} ({estimate(row, 'points', ' points')}"
        + ("" if row["player"] in _TARGETS else f", in {exists[row['player']]:.0%} of sentences")
        + ")"
        for row in rows
    )
    return f"In {scope}, the largest players are {series(each)}."


def _shares(scope: str, values: pd.DataFrame) -> str:
    left, target, right = profiles.mean_shares(profiles.shares(values)).to_dict("records")
    left_out = target["left_out"]
    if not target["tasks"]:
        return (
            f"In {scope}, unmasked and fully masked accuracy do not clearly differ, so the values "
            "are in points only."
        )
    sentence = (
        f"In {scope}, the target supplies {estimate(target, 'share')} of the gain, the left "
        f"context {estimate(left, 'share')} and the right {estimate(right, 'share')}."
    )
    if values["player"].nunique() > len(profiles.SIDES):
        around = profiles.mean_profile(values)
        around["offset"] = list(map(offset, around["game"], around["player"]))
        row = around.query("offset != 0").nlargest(1, "percent").to_dict("records")[0]
        position = number(row["offset"], "+.0f")
        sentence += (
            f" Of the context, position {position} supplies most: {estimate(row, 'percent')}."
        )
    if left_out:
        sentence += f" That leaves out {counted(left_out, 'task')} with no clear gain."
    return sentence


def _add_map(section: Section, context: Context, shares: pd.DataFrame, side: str) -> None:
    if len(shares):
        cells = by_language(shares, "share", shares["model"].map(context.palette.name))
        whose = "target" if side == "target" else f"{side} context"
        drawn = maps.heat_maps(cells, f"Share of the {whose} (%)", True, extreme=100)
        section.plot(
            f"{section.name}_{side}_map", f"The share of the {whose}, by language and task.", *drawn
        )


def _add_tasks(
    section: Section, context: Context, values: pd.DataFrame, distances: pd.DataFrame, axis: str
) -> None:
    caption = "Values in points, with 95% intervals over test sentences and seeds."
    tasks = list(values["task"].unique())
    if len(tasks) > _PANELS:
        farthest = distances.sort_values("distance", ascending=False, kind="stable")["task"]
        tasks = list(dict.fromkeys([*farthest, *tasks]))[: _PANELS // 2]
        caption += " These tasks are farthest from the mean profile; the task browser has all."
    shown = pd.concat(_in(values[values["task"] == task], "points") for task in tasks)
    drawn = charts.bars(
        shown, "player", "points", (axis, "Shapley value (points)"), context.palette, "task"
    )
    section.plot(f"{section.name}_tasks", caption, drawn)


def _add_distances(section: Section, values: pd.DataFrame, distances: pd.DataFrame) -> None:
    name, dominant, spread = section.name, profiles.dominant(values), profiles.spread(values)
    for model, own in dominant[dominant["tasks"] > 0].groupby("model", sort=False):
        rows = own.sort_values("tasks", ascending=False, kind="stable").to_dict("records")
        counts = series(f"{row['player']} in {counted(row['tasks'], 'task')}" for row in rows)
        outliers = distances.loc[(distances["model"] == model) & distances["outlier"], "task"]
        far = f" Far from the mean profile: {series(outliers)}." if len(outliers) else ""
        section.notes.append(f"In {model}, the largest player is {counts}.{far}")
    for model, own in spread.groupby("model", sort=False):
        means = own.groupby("by", sort=False)["corrected"].mean()
        each = series(f"{number(100 * distance)}% by {by}" for by, distance in means.items())
        section.notes.append(
            f"In {model}, the mean distance from a group's centroid, corrected for its size, is "
            f"{each}."
        )
    section.table(
        f"{name}_dominant",
        "In how many of the tasks with percentages each player is the largest.",
        dominant,
    )
    caption = (
        "L1 distances from the mean profile. An outlier is more than "
        f"{profiles.OUTLYING} standard deviations above the mean distance."
    )
    section.table(f"{name}_distances", caption, distances)
    section.table(f"{name}_spread", "Mean L1 distances from each group's centroid.", spread)
