"""The table of scores, and choosing among its rows.

It has a row for each task, model and condition, averaged over seeds.
Its columns are `ABOUT`, `SETTINGS` and:

    score, majority   on the test split, in percent; `metric` and `trivial` say of what
    dev               the score on the dev split, by which a layer is chosen
    tally             what its interval is made from
    seed_scores       each seed's score, by seed
    reference         whether it is the one condition that stands for its task and model
    departs           the settings in which it differs from that reference
    remoteness        its rank by distance from the first paper's protocol
    train_size        in examples. `size` is what was asked for, which is the same for all tasks
    small             whether it was trained by the protocol for small tasks
    depth             the number of the model's last layer, if it has layers
    layer_weights     of the layers in `mixed`
    controls          the estimate of each measure of the controls
    seconds
"""

from collections.abc import Collection, Iterable, Sequence

import pandas as pd

from morphstore.learners import conditions
from morphstore.learners.heads import training_of
from morphstore.learners.learner import Learner
from morphstore.tasks.metadata import GROUPS

UNKNOWN = "unknown"
ABOUT = ["task", *GROUPS, "model"]
# As text, which is empty where a setting does not apply to a model.
SETTINGS = ["perturbation", *("size" if n == "train_size" else n for n in conditions.SETTINGS)]

_STATED = ("pooling", "layers", "head", "optimizer", "encoder_lr")  # even at their defaults
_USUAL = {name: {str(value)} for name, value in Learner.usual().items() if name not in _STATED}
_USUAL["perturbation"] = {"none"}


def references(scores: pd.DataFrame) -> pd.DataFrame:
    return scores[scores["reference"]]


def varying(scores: pd.DataFrame, setting: str, free: Sequence[str] = ()) -> pd.DataFrame:
    """For each task and model, rows that differ in this setting, and perhaps in the `free` ones.

    Only a perturbation's own analysis has perturbed rows, and then beside unperturbed ones.
    """
    fixed = [name for name in SETTINGS if name != setting and name not in free]
    keys = ["task", "model", *fixed, *free]
    rows = scores.assign(plain=scores["perturbation"] == "none")
    groups = rows.groupby(keys)
    return nearest(
        scores[groups["plain"].transform("any") & (groups[setting].transform("nunique") > 1)], fixed
    )


def nearest(
    rows: pd.DataFrame, settings: Sequence[str], by: Sequence[str] = ("task", "model")
) -> pd.DataFrame:
    """For each task and model, the rows that are nearest its reference in these settings."""
    distance = [len(own.intersection(settings)) for own in rows["departs"]]
    ranked = rows.assign(distance=distance).sort_values(["distance", "remoteness"], kind="stable")
    return rows.merge(ranked.drop_duplicates(list(by))[[*by, *settings]])


def balanced(rows: pd.DataFrame, setting: str, fewest: int = 2) -> pd.DataFrame:
    """Keep each model's tasks and values that make the largest full grid, so that a curve's points
    are means over the same tasks. Values go from the rarest."""
    kept = [rows.iloc[:0]]
    for _, own in rows.groupby("model", sort=False):
        values = (
            own.groupby(setting, sort=False)["task"]
            .nunique()
            .sort_values(ascending=False, kind="stable")
        )
        grids = [
            _complete(own, setting, values.index[:n]) for n in range(len(values), fewest - 1, -1)
        ]
        kept += [max(grids, key=len)] if grids else []
    return pd.concat(kept)


def _complete(rows: pd.DataFrame, setting: str, values: "pd.Index[str]") -> pd.DataFrame:
    rows = rows[rows[setting].isin(values)]
    return rows[rows.groupby("task")[setting].transform("nunique") == len(values)]


def groupings(table: pd.DataFrame) -> list[str]:
    """Those that tell the table's tasks apart."""
    return [name for name in GROUPS if table[name].nunique() > 1]


def varied(table: pd.DataFrame) -> list[str]:
    """The settings that tell the table's rows apart, where they apply."""
    return [name for name in SETTINGS if table[name].replace("", None).nunique() > 1]


def kinds(table: pd.DataFrame) -> "pd.Series[str]":
    """Such as `NOUN Case`, as far as that is known."""
    known = table[["pos", "feature"]].fillna("").replace(UNKNOWN, "")
    return (known["pos"] + " " + known["feature"]).str.strip()


def described(rows: pd.DataFrame, names: Collection[str] = SETTINGS) -> str:
    """Such as `pooling last, layers mix, train size 500`. It passes over the usual training."""
    parts = []
    for name in (name for name in SETTINGS if name in names):
        heeded = [name not in training_of(head).ignores for head in rows["head"]]
        values = [value for value in rows[name][heeded].unique() if value]
        if values and (names is not SETTINGS or not set(values) <= _USUAL.get(name, set())):
            parts.append(
                f"{'train size' if name == 'size' else name.replace('_', ' ')} "
                f"{' or '.join(values)}"
            )
    return ", ".join(parts)


def departures(rows: pd.DataFrame, free: Iterable[str] = ()) -> dict[str, str]:
    """By model, the settings in which its rows differ from its references, but for the `free`."""
    found = {}
    for model, own in rows.groupby("model", sort=False):
        if text := described(own, set().union(*own["departs"]).difference(free)):
            found[str(model)] = text
    return found
