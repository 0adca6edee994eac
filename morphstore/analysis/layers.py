"""Single layers, and the mix of all. A layer is chosen on the dev split, and tested on test."""

import numpy as np
import pandas as pd

from morphstore.analysis import accuracy
from morphstore.analysis.comparison import beside, differences
from morphstore.analysis.scores import SETTINGS, balanced, nearest, references, varying
from morphstore.analysis.statistics import bonferroni, corrected_means, means
from morphstore.intervals.student import LEVEL, ZERO

# A weight, in percent of an equal share. The first paper's protocol moves none beyond about 125.
MOVED = 150

_OTHERS = [name for name in SETTINGS if name != "layers"]


def single_layers(scores: pd.DataFrame) -> pd.DataFrame:
    """Their rows of the table of scores, with a `layer` and its `relative_depth`."""
    rows = varying(scores[scores["layers"].str.isdecimal()], "layers", ["pooling"])
    parts = [balanced(own, "layers") for _, own in rows.groupby("pooling", sort=False)]
    rows = pd.concat([rows.iloc[:0], *parts])
    layer = rows["layers"].astype(int)
    return rows.assign(layer=layer, relative_depth=layer / rows["depth"])


def by_task(rows: pd.DataFrame) -> pd.DataFrame:
    """From `single_layers`. The layer that is `chosen` is each curve's best on dev."""
    chosen = rows.index.isin(_best(rows, ["task", "model", "pooling"]).index)
    table = accuracy.by_task(rows, ("pooling", "layer", "relative_depth"))
    return table.assign(chosen=chosen)


def curves(tasks: pd.DataFrame) -> pd.DataFrame:
    """From `by_task`."""
    return accuracy.bounded(
        means(tasks, ["model", "pooling", "layer", "relative_depth"], "score"), tasks
    )


def _best(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """As for `--layers best`, a tie goes to the lowest layer."""
    near = rows["dev"] > rows.groupby(by)["dev"].transform("max") - ZERO
    return rows[near].sort_values("layer", kind="stable").drop_duplicates(by).sort_index()


def best_against_mix(rows: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """From `single_layers`: by task, its best layer less the mix that has the same settings."""
    pairs = beside(rows, scores[scores["layers"] == "mix"], ["task", "model", *_OTHERS])
    table = differences(_best(nearest(pairs, ["pooling"]), ["task", "model"]), ["pooling", "layer"])
    return table.assign(p_corrected=bonferroni(table["p"]))


def peak_against_ends(rows: pd.DataFrame) -> pd.DataFrame:
    """From `single_layers`: by task, the best layer of its model less the first and the last."""
    rows = balanced(nearest(rows, ["pooling"]), "layers")
    mean = rows.groupby(["model", "layer"])["dev"].mean().reset_index()
    peaks = rows.merge(_best(mean, ["model"])[["model", "layer"]])
    layers = rows.groupby("model")["layer"]
    ends = (rows["layer"] == layers.transform("min")) | (rows["layer"] == layers.transform("max"))
    pairs = beside(peaks, rows[ends], ["task", "model"])
    pairs = pairs[pairs["layer"] != pairs["layer_against"]].rename(
        columns={"layer_against": "against"}
    )
    return differences(pairs, ["layer", "against"])


def baselines(rows: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """From `single_layers`: on their tasks, the scores of the models that have no curve there.

    A baseline that only gives the trivial answer is left to the column `majority`.
    """
    own = references(scores)
    own = own[own["task"].isin(rows["task"])]
    trivial = ((own["score"] - own["majority"]).abs() < ZERO).groupby(own["model"]).transform("all")
    curved = pd.MultiIndex.from_frame(own[["task", "model"]]).isin(
        pd.MultiIndex.from_frame(rows[["task", "model"]])
    )
    return own[~curved & ~trivial]


def mixes(scores: pd.DataFrame) -> pd.DataFrame:
    mixing = (scores["layers"] == "mix") & scores["layer_weights"].notna()
    return nearest(scores[mixing & (scores["perturbation"] == "none")], SETTINGS)


def weights(scores: pd.DataFrame) -> pd.DataFrame:
    """The mix's learned weights, as means over seeds and then over tasks.

    They are in percent of an equal share, so that models of different depths compare. One has
    `moved` if it is clearly above `MOVED`.
    """
    table = pd.DataFrame(
        [
            (
                row["model"],
                row["language"],
                layer,
                layer / row["depth"],
                100 * weight * len(row["mixed"]),
            )
            for row in mixes(scores).to_dict("records")
            for layer, weight in zip(row["mixed"], row["layer_weights"], strict=True)
        ],
        columns=["model", "language", "layer", "relative_depth", "weight"],
    )
    table = table.astype({"weight": float}).assign(low=np.nan, high=np.nan)
    found = corrected_means(table, ["model", "layer", "relative_depth"], "weight", MOVED)
    moved = (found["weight"] > MOVED) & (found["p_corrected"] < LEVEL)
    return found.drop(columns=["p", "p_corrected"]).assign(low=found["low"].clip(0), moved=moved)
