"""Shapley values: a section for each game."""

from collections.abc import Iterator

import pandas as pd

from morphstore import hashing
from morphstore.analysis import profiles
from morphstore.analysis.scores import ABOUT, described, varied
from morphstore.games.game import PAIR, SYNTAX, is_syntactic, parse
from morphstore.progress import counted
from morphstore.reporting import charts, maps
from morphstore.reporting.parts import Missing, Section
from morphstore.reporting.phrases import series, signed
from morphstore.reporting.sections.context import Context, by_language, qualify
from morphstore.reporting.sections.interactions import add_interactions
from morphstore.reporting.sections.players import told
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
_PANELS = 12
_FEW = 3  # a mean of so few tasks or languages has too wide an interval, so each is given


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
            f"The store lacks {counted(gathered.lacking_coalitions, 'coalition')}, and a game "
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
    is_mean = values["task"].nunique() > _FEW
    axis = "Position relative to the target" if "0" in set(values["player"]) else "Player"
    for model, own in values.groupby("model", sort=False):
        for scope, rows in _units(own):
            see = "by_task" if is_mean else "tasks"
            if is_mean and len(rows) == len(own):
                see = "points" if by_role else "shares"
            section.find(f"{name}_{see}", f"In {model} ({game}, {scope}), {told(rows, by_role)}")
    qualify(section, context.departures(values) + context.caveats(values))

    if is_mean:
        _add_profiles(section, context, profile, axis)
    if values["task"].nunique() > _PANELS and not by_role:
        _add_maps(section, values)
    _add_tasks(section, context, values, distances, axis)

    caption = f"The mean profile of {game}, in percent and in points."
    section.table(f"{name}_profile", caption, profile)
    if not by_role:
        sides = profiles.mean_shares(profiles.shares(values))
        caption = f"Mean shares (%) and points of the target and of each side in {game}."
        section.table(f"{name}_shares", caption, sides)
    sampling = ["coalitions", "sampling_margin"] if is_sampled else []
    columns = [*ABOUT, "game", *varied(every), "player", *_VALUES, *sampling]
    table = every[columns].reset_index(drop=True)
    scaled = ["exists", "accuracy_none", "accuracy_all", "majority"]
    caption = (
        f"Values of {game} by task, with the seeds' standard error in points. The rest is in "
        "percent."
    )
    section.table(f"{name}_by_task", caption, table.assign(**(100 * table[scaled])))
    if len(distances):
        _add_distances(section, values, distances)
    between = profiles.model_distances(values)
    caption = f"L1 distances between models' profiles in {game}."
    section.table(f"{name}_between_models", caption, between)
    add_interactions(section, context, values)
    return section


def _units(values: pd.DataFrame, where: str = "") -> Iterator[tuple[str, pd.DataFrame]]:
    """What each finding is of, with its name."""
    tasks = values["task"].nunique()
    if tasks <= _FEW:
        yield from ((str(task), rows) for task, rows in values.groupby("task", sort=False))
    elif 1 < values["language"].nunique() <= _FEW:
        for language, rows in values.groupby("language", sort=False):
            yield from _units(rows, f" in {language}")
    else:
        yield counted(tasks, "task") + where, values


def _add_profiles(section: Section, context: Context, profile: pd.DataFrame, axis: str) -> None:
    profile = profile.assign(player=profile["player"].map(signed))
    for unit, sign in (("percent", "%"), ("points", "points")):
        shown = profiles.in_unit(profile, unit).dropna(subset=unit)
        if shown.empty or (unit == "percent" and not profiles.are_telling(shown)):
            continue
        titles = axis, f"Shapley value ({sign})"
        caption = (
            f"The mean profile of {shown['game'].iloc[0]} in {unit}, with 95% intervals over "
            f"{context.over(shown)}."
        )
        if unit == "percent" and (left_out := profile["left_out"].max()):
            caption += f" It leaves out up to {counted(left_out, 'task')} with no clear gain."
        drawn = charts.bars(shown, "player", unit, titles, context.palette)
        section.plot(f"{section.name}_{unit}", caption, *drawn)


def _add_maps(section: Section, values: pd.DataFrame) -> None:
    """In points if most tasks' shares are too uncertain, and otherwise without those."""
    games = profiles.in_unit(values, "percent").groupby(["task", "model"])
    telling = pd.DataFrame([name for name, own in games if profiles.are_telling(own)])
    sides, value, unit, rest = profiles.shares(values), "points", "points", ""
    if 2 * len(telling) > games.ngroups:
        sides, value, unit = sides.merge(telling.set_axis(["task", "model"], axis=1)), "share", "%"
        rest = " A task whose shares are too uncertain is left out." * (
            len(telling) < games.ngroups
        )
    extreme = 100 if value == "share" else max(sides[value].abs().max(), 10)
    for side, own in sides.groupby("side", sort=False):
        whose = "target" if side == "target" else f"{side} context"
        cells = by_language(own, value, own["model"])
        drawn = maps.heat_maps(cells, f"Shapley value of the {whose} ({unit})", True, extreme)
        caption = f"The {whose} in {own['game'].iloc[0]}, by language and task.{rest}"
        section.plot(f"{section.name}_{side}_map", caption, *drawn)


def _add_tasks(
    section: Section, context: Context, values: pd.DataFrame, distances: pd.DataFrame, axis: str
) -> None:
    caption = (
        f"Values of {values['game'].iloc[0]} in points, with 95% intervals over test sentences and "
        "seeds."
    )
    tasks = list(values["task"].unique())
    if len(tasks) > _PANELS:
        farthest = distances.sort_values("distance", ascending=False, kind="stable")["task"]
        if farthest.nunique() >= _PANELS // 2:
            tasks, which = list(farthest.unique()), "farthest from the mean profile"
        else:  # too few have percentages
            which = "the study's first"
        tasks = tasks[: _PANELS // 2]
        caption += f" These tasks are {which}; the task browser has all."
    shown = profiles.in_unit(pd.concat(values[values["task"] == task] for task in tasks), "points")
    shown = shown.assign(panel=shown["task"], player=shown["player"].map(signed))
    drawn = charts.bars(
        shown, "player", "points", (axis, "Shapley value (points)"), context.palette
    )
    section.plot(f"{section.name}_tasks", caption, *drawn)


def _add_distances(section: Section, values: pd.DataFrame, distances: pd.DataFrame) -> None:
    name, dominant, spread = section.name, profiles.dominant(values), profiles.spread(values)
    game = values["game"].iloc[0]
    for model, own in dominant[dominant["clearly"] > 0].groupby("model", sort=False):
        rows = own.sort_values("clearly", ascending=False, kind="stable").to_dict("records")
        counts = series(f"{signed(r['player'])} in {counted(r['clearly'], 'task')}" for r in rows)
        section.notes.append(f"In {model}, the clearly largest player is {counts}.")
    for model, own in distances[distances["outlier"]].groupby("model", sort=False):
        section.notes.append(f"In {model}, far from the mean profile: {series(own['task'])}.")
    caption = (
        f"In how many of the tasks with percentages each player of {game} is the largest, and in "
        "how many its interval is clearly above all others."
    )
    section.table(f"{name}_dominant", caption, dominant)
    caption = (
        f"L1 distances from the mean profile of {game}. An outlier is more than "
        f"{profiles.OUTLYING} standard deviations above the mean distance, and has a share that "
        "clearly differs from the mean."
    )
    section.table(f"{name}_distances", caption, distances)
    caption = f"Mean L1 distances from each group's centroid in {game}."
    section.table(f"{name}_spread", caption, spread)
