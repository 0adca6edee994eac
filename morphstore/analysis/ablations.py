"""What one setting changes: the pooling, the head, the train size and fine-tuning."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from morphstore.analysis import accuracy
from morphstore.analysis.comparison import SIZES, beside, differences
from morphstore.analysis.scores import balanced, references, varying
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


def sized(scores: pd.DataFrame) -> pd.DataFrame:
    """A task with fewer examples than a size uses all it has, so `train_size` is their mean."""
    rows = varying(scores[scores["size"] != ""], "size")
    # Asking for all examples, and for as many as there are, is one point.
    actual = rows.groupby(["model", "size"])["train_size"].transform("mean")
    first = rows.groupby(["model", actual])["size"].transform("min")
    rows = balanced(rows[rows["size"] == first], "size")
    sizes = rows.groupby(["model", "size"])["train_size"]
    return rows.assign(
        train_size=sizes.transform("mean").round().astype(int),
        fewest=sizes.transform("min"),
        most=sizes.transform("max"),
    )


def size_gains(rows: pd.DataFrame) -> pd.DataFrame:
    """From `sized`: by task, the score with the most examples less that with the fewest."""
    sizes = rows.groupby("model")["train_size"]
    most, fewest = (rows[rows["train_size"] == sizes.transform(end)] for end in ("max", "min"))
    return differences(beside(most, fewest, ["task", "model"]), SIZES)


def size_curves(rows: pd.DataFrame) -> pd.DataFrame:
    """From `sized`."""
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
