"""What one setting changes: the layer, the pooling, the head, the train size and fine-tuning."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from morphstore.analysis import accuracy
from morphstore.analysis.comparison import SIZES, beside, differences
from morphstore.analysis.scores import SETTINGS, balanced, nearest, references, varying
from morphstore.analysis.statistics import means


def contrasts(
    scores: pd.DataFrame, setting: str, usual: str, free: Sequence[str] = ()
) -> pd.DataFrame:
    """By task, each value of a setting less the usual one, or the first if a task lacks that."""
    rows = varying(scores, setting, free)
    pair = [rows["task"], rows["model"]]
    has_usual = rows[setting].eq(usual).groupby(pair).transform("any")
    base = rows[setting].groupby(pair).transform("first").mask(has_usual, usual)
    on = ["task", "model", *free]
    pairs = beside(rows[rows[setting] != base], rows[rows[setting] == base], on)
    pairs = pairs.rename(columns={f"{setting}_against": "against"})
    return differences(pairs, [*free, setting, "against"])


def single_layers(scores: pd.DataFrame) -> pd.DataFrame:
    rows = varying(scores[scores["layers"].str.isdecimal()], "layers", ["pooling"])
    parts = [balanced(own, "layers") for _, own in rows.groupby("pooling", sort=False)]
    return pd.concat([rows.iloc[:0], *parts])


def layer_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """By task, each layer alone."""
    rows = single_layers(scores)
    layer = rows["layers"].astype(int)
    rows = rows.assign(layer=layer, relative_depth=layer / rows["depth"])
    return accuracy.by_task(rows, ("pooling", "layer", "relative_depth"))


def layer_curves(layers: pd.DataFrame) -> pd.DataFrame:
    """From `layer_scores`."""
    return accuracy.bounded(
        means(layers, ["model", "pooling", "layer", "relative_depth"], "score"), layers
    )


def mixes(scores: pd.DataFrame) -> pd.DataFrame:
    mixing = (scores["layers"] == "mix") & scores["layer_weights"].notna()
    return nearest(scores[mixing & (scores["perturbation"] == "none")], SETTINGS)


def layer_weights(scores: pd.DataFrame) -> pd.DataFrame:
    """The mix's learned weights, as means over seeds and then over tasks.

    They are in percent of an equal share, so that models of different depths compare.
    """
    rows = mixes(scores)
    table = pd.DataFrame(
        [
            (
                row["model"],
                row["language"],
                layer,
                layer / row["depth"],
                100 * weight * len(row["mixed"]),
            )
            for row in rows.to_dict("records")
            for layer, weight in zip(row["mixed"], row["layer_weights"], strict=True)
        ],
        columns=["model", "language", "layer", "relative_depth", "weight"],
    )
    return means(table.astype({"weight": float}), ["model", "layer", "relative_depth"], "weight")


def size_curves(scores: pd.DataFrame) -> pd.DataFrame:
    """A task with fewer examples than a size uses all it has, so `train_size` is their mean."""
    rows = varying(scores[scores["size"] != ""], "size")
    # Asking for all examples, and for as many as there are, is one point.
    actual = rows.groupby(["model", "size"])["train_size"].transform("mean")
    first = rows.groupby(["model", actual])["size"].transform("min")
    rows = balanced(rows[rows["size"] == first], "size")
    sizes = rows.groupby(["model", "size"])["train_size"]
    rows = rows.assign(
        train_size=sizes.transform("mean").round().astype(int),
        fewest=sizes.transform("min"),
        most=sizes.transform("max"),
    )
    names = ("train_size", "fewest", "most")
    table = means(accuracy.by_task(rows, names), ["model", *names], "score")
    return accuracy.bounded(table.sort_values("train_size", kind="stable", ignore_index=True), rows)


def fine_tuning(scores: pd.DataFrame) -> pd.DataFrame:
    """By task, each fine-tuned model less the probe on the weights that it started from."""
    tuned = scores[scores["optimizer"] != ""]
    tuned = pd.concat([references(tuned), varying(tuned, "optimizer")])
    tuned = tuned.drop_duplicates(["task", "model", "optimizer"])
    frozen = references(scores).query("optimizer == '' and weights != ''")
    pairs = beside(tuned, frozen.drop_duplicates(["task", "weights"]), ["task", "weights"])
    pairs = pairs.rename(columns={"model_against": "against"})
    table = differences(pairs, ["optimizer", "against", *SIZES, "seconds", "seconds_against"])
    return table.assign(time_ratio=table["seconds"] / table["seconds_against"].replace(0, np.nan))
