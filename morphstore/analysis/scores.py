"""The table of scores, and choosing among its rows.

It has a row for each task, model and condition, averaged over seeds.
Its columns are `ABOUT`, `SETTINGS` and:

    score, majority   on the test split, in percent; `metric` says of what
    hits, totals      (runs, sentences): the score is the mean over runs of sum(hits) / sum(totals)
    seed_scores       each seed's score, by seed
    asked             whether the study names the condition, or it was only found in the ledger
    reference         whether it is the one condition that stands for its task and model
    train_size        in examples. `size` is what was asked for, which is the same for all tasks
    depth             the number of the model's last layer, if it has layers
    layer_weights, seconds
"""

from collections.abc import Sequence

import pandas as pd

UNKNOWN = "unknown"
GROUPS = ["language", "family", "pos", "feature"]
ABOUT = ["task", *GROUPS, "model"]
# As text, which is empty where a setting does not apply to a model.
SETTINGS = [
    "perturbation",
    "pooling",
    "layers",
    "head",
    "size",
    "dropout",
    "lr",
    "batch_size",
    "max_epochs",
    "optimizer",
    "encoder_lr",
]


def references(scores: pd.DataFrame) -> pd.DataFrame:
    return scores[scores["reference"]]


def varying(scores: pd.DataFrame, setting: str, free: Sequence[str] = ()) -> pd.DataFrame:
    """For each model, rows that differ in this setting and in no other but the `free` ones.

    Of several such sets, take one that the study asks for, then the one round the references.
    """
    fixed = [name for name in SETTINGS if name != setting and name not in free]
    chosen = [scores.iloc[:0]]
    for _, own in scores.groupby("model", sort=False):
        values = own.groupby(["task", *fixed, *free])[setting].transform("nunique")
        rivals = [rows for _, rows in own[values > 1].groupby(fixed, sort=False)]
        if rivals:
            chosen.append(max(rivals, key=lambda rows: _merit(rows, setting)))
    return pd.concat(chosen)


def _merit(rows: pd.DataFrame, setting: str) -> tuple[bool, int, int]:
    return rows.loc[rows["asked"], setting].nunique() > 1, rows["reference"].sum(), len(rows)


def balanced(rows: pd.DataFrame, setting: str) -> pd.DataFrame:
    """Keep each model's tasks and values that make the largest full grid, so that a curve's points
    are means over the same tasks. Values go from the rarest."""
    kept = [rows.iloc[:0]]
    for _, own in rows.groupby("model", sort=False):
        values = own.groupby(setting, sort=False)["task"].nunique().sort_values(ascending=False)
        grids = [_complete(own, setting, values.index[:n]) for n in range(len(values), 1, -1)]
        kept += [max(grids, key=len)] if grids else []
    return pd.concat(kept)


def _complete(rows: pd.DataFrame, setting: str, values: "pd.Index[str]") -> pd.DataFrame:
    rows = rows[rows[setting].isin(values)]
    return rows[rows.groupby("task")[setting].transform("nunique") == len(values)]


def groupings(table: pd.DataFrame) -> list[str]:
    """Those that tell the table's tasks apart."""
    return [name for name in GROUPS if table[name].nunique() > 1]


def described(rows: pd.DataFrame) -> str:
    """The main settings of one model's rows, such as `pooling last, layers mix, train size 500`."""
    names = {name: name for name in ("perturbation", "pooling", "layers", "head", "optimizer")}
    values = {
        title: " or ".join(rows[name].unique())
        for name, title in (names | {"size": "train size"}).items()
    }
    return ", ".join(
        f"{title} {value}" for title, value in values.items() if value not in ("", "none")
    )
