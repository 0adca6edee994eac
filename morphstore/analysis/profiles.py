"""Shapley values across tasks. A task's profile is its players' percentages.

The table of values has the columns of `morphstore.shapley`, and `ABOUT` and `SETTINGS` as in the
table of scores. A task without percentages has no profile, and `left_out` counts those.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from morphstore.analysis.scores import ABOUT, SETTINGS, UNKNOWN, nearest
from morphstore.analysis.statistics import bonferroni, corrected_means, implied_p, means
from morphstore.games.game import offset
from morphstore.intervals.student import LEVEL

SIDES = ["left", "target", "right"]
# A task is an outlier if its distance is this many standard deviations above the mean distance.
OUTLYING = 2
# Of the interval of a share, in percent. A wider one says less than the points do.
WIDEST = 50

_GAME = ["game", "model"]


def comparable(values: pd.DataFrame) -> pd.DataFrame:
    """Each task's game under one setting: the nearest to its reference."""
    return nearest(values, SETTINGS, ["task", *_GAME])


def mean_profile(values: pd.DataFrame) -> pd.DataFrame:
    """In percent over the `tasks` that have percentages, and in points over those left out too."""
    by = [*_GAME, "player"]
    percent, points = (_means(values, by, unit) for unit in ("percent", "points"))
    percent.insert(len(by) + 1, "left_out", points["tasks"] - percent["tasks"])
    return percent.merge(points.drop(columns=["tasks", "languages"]), on=by)


def contributions(values: pd.DataFrame, by: Sequence[str] = ("player",)) -> pd.DataFrame:
    """The mean points of each player, or of each two, with a corrected test against none."""
    return corrected_means(in_unit(values, "points"), [*_GAME, *by], "points")


def in_unit(values: pd.DataFrame, unit: str) -> pd.DataFrame:
    """With the interval of the percentages or of the points as `low` and `high`."""
    return values.assign(low=values[f"{unit}_low"], high=values[f"{unit}_high"])


def are_telling(shares: pd.DataFrame) -> bool:
    """Whether all of these percentages have intervals, and none that is wider than `WIDEST`."""
    return bool((shares["high"] - shares["low"] <= WIDEST).all())


def _means(values: pd.DataFrame, by: list[str], unit: str) -> pd.DataFrame:
    table = means(in_unit(values, unit), by, unit)
    return table.rename(columns={"low": f"{unit}_low", "high": f"{unit}_high"})


def shares(values: pd.DataFrame) -> pd.DataFrame:
    """By task, the sums on each side of the target: their `share` in percent, and their points."""
    offsets = np.fromiter(map(offset, values["game"], values["player"]), int)
    sides = values.assign(side=np.array(SIDES)[np.sign(offsets) + 1])
    groups = sides.groupby([*ABOUT, "game", "side"], sort=False)
    table = groups[["percent", "points"]].sum(min_count=1).rename(columns={"percent": "share"})
    for end in ("low", "high"):  # the ends of a sum are not the sums of the ends
        for name, unit in ((end, "percent"), (f"points_{end}", "points")):
            table[name] = groups[f"{unit}_{end}"].first().where(groups.size() == 1)
    return table.reset_index()


def mean_shares(tasks: pd.DataFrame) -> pd.DataFrame:
    """From `shares`."""
    by = [*_GAME, "side"]
    table, points = means(tasks, by, "share"), _means(tasks, by, "points")
    table.insert(4, "left_out", points["tasks"] - table["tasks"])
    return table.merge(points.drop(columns=["tasks", "languages"]), on=by)


def distances(values: pd.DataFrame) -> pd.DataFrame:
    """Each task's L1 distance from its model's mean profile, in fractions, the farthest first.

    An outlier is far from it, and has a player whose share clearly differs from the mean's.
    """
    shown = in_unit(values, "percent")
    mean = shown.groupby([*_GAME, "player"])["percent"].transform("mean")
    differing = shown[bonferroni(implied_p(shown, "percent", mean)) < LEVEL]
    clear, rows = set(differing[[*_GAME, "task"]].itertuples(False, None)), []
    for game, model, profiles in _profiles(values):
        distance = _from_centroid(profiles).sort_values(ascending=False, kind="stable")
        limit = distance.mean() + OUTLYING * distance.std()
        if len(profiles) > 1:
            rows += [
                (game, model, task, own, own > limit and (game, model, task) in clear)
                for task, own in distance.items()
            ]
    return pd.DataFrame(rows, columns=[*_GAME, "task", "distance", "outlier"])


def model_distances(values: pd.DataFrame) -> pd.DataFrame:
    """On the tasks that two models share: between their mean profiles, and the mean by task."""
    rows = []
    for (game, model, first), (other_game, other, second) in combinations(_profiles(values), 2):
        gaps = (first - second).dropna()
        if game == other_game and len(gaps):
            between = gaps.mean().abs().sum()
            rows.append((game, model, other, len(gaps), between, gaps.abs().sum(axis=1).mean()))
    return pd.DataFrame(
        rows, columns=[*_GAME, "other_model", "tasks", "between_means", "mean_by_task"]
    )


def leader(players: pd.DataFrame) -> str | None:
    """The one whose interval, `low` to `high`, lies above zero and above those of all others."""
    first = players["low"] > 0
    for end in players["high"].nlargest(2)[1:]:
        first &= players["low"] > end
    return next(iter(players["player"][first]), None)


def dominant(values: pd.DataFrame) -> pd.DataFrame:
    """In how many tasks each player has the largest value, and in how many it is the `leader`."""
    groups = in_unit(values.dropna(subset="percent"), "points").groupby([*_GAME, "task"])
    leaders = Counter((game, model, leader(own)) for (game, model, _), own in groups)
    rows = [
        (
            game,
            model,
            player,
            (profiles.idxmax(axis=1) == player).sum(),
            leaders[game, model, player],
        )
        for game, model, profiles in _profiles(values)
        for player in profiles.columns
    ]
    return pd.DataFrame(rows, columns=[*_GAME, "player", "tasks", "clearly"])


def spread(values: pd.DataFrame) -> pd.DataFrame:
    """Each group's mean L1 distance from its own centroid. A group of one task would have none.

    A small group lies nearer to its centroid by chance, which `corrected` undoes.
    """
    about = values.drop_duplicates("task").set_index("task")
    rows = [
        (game, model, by, group, len(own), _from_centroid(own).mean())
        for game, model, profiles in _profiles(values)
        for by in ("language", "pos", "feature")
        for group, own in profiles.groupby(about[by])
        if len(own) > 1 and group != UNKNOWN
    ]
    table = pd.DataFrame(rows, columns=[*_GAME, "by", "group", "tasks", "distance"])
    return table.assign(
        corrected=table["distance"] * (table["tasks"] / (table["tasks"] - 1)) ** 0.5
    )


def _profiles(values: pd.DataFrame) -> Iterator[tuple[object, object, pd.DataFrame]]:
    """For each game and model, tasks by players, in fractions."""
    for (game, model), own in values.dropna(subset="percent").groupby(_GAME, sort=False):
        table = own.pivot(index="task", columns="player", values="percent")
        yield game, model, table[own["player"].unique()] / 100


def _from_centroid(profiles: pd.DataFrame) -> "pd.Series[float]":
    return (profiles - profiles.mean()).abs().sum(axis=1)
