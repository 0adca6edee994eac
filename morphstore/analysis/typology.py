"""Clustering languages by how perturbations affect their tasks."""

import numpy as np
import pandas as pd

from morphstore import rng
from morphstore.analysis.scores import UNKNOWN
from morphstore.analysis.statistics import bonferroni
from morphstore.intervals import across
from morphstore.intervals.student import ZERO, Floats

RUNS = 100
FEWEST_CLUSTERS, MOST_CLUSTERS = 3, 8
FEWEST_LANGUAGES = FEWEST_CLUSTERS + 1

_COLUMNS = ["model", "language", "family", "other_language", "other_family"]


def co_occurrence(effects: pd.DataFrame, filled: bool = False) -> pd.DataFrame:
    """For each model and each two languages, in how many k-means runs they share a cluster.

    Languages are compared on the effects that both have, or else `filled` as in the first paper.
    """
    rows = []
    for model, features in features_of(effects, filled).items():
        points = features.fillna(features.mean()).to_numpy() if filled else _placed(features)
        if len(np.unique(points, axis=0)) >= FEWEST_LANGUAGES:
            names = features.index
            rows += [
                (model, *names[i], *names[j], n) for (i, j), n in np.ndenumerate(_together(points))
            ]
    return pd.DataFrame(rows, columns=[*_COLUMNS, "runs"])


def features_of(effects: pd.DataFrame, filled: bool = False) -> dict[object, pd.DataFrame]:
    """For each model, the effects by language and family, of the languages that can be compared."""
    found: dict[object, pd.DataFrame] = {}
    for model, own in effects[effects["language"] != UNKNOWN].groupby("model", sort=False):
        own = own.assign(family=own.groupby("language")["family"].transform("first"))
        table = own.pivot_table(
            "effect", ["language", "family"], ["pos", "feature", "perturbation"]
        )
        table = table.sort_index(level="family")
        found[model] = table if filled else _comparable(table)
    return found


def _comparable(features: pd.DataFrame) -> pd.DataFrame:
    """Until every two share an effect, drop the language that lacks one with most others."""
    has = features.notna().to_numpy(int)
    strangers = (has @ has.T == 0).sum(axis=1)
    if not strangers.any():
        return features
    return _comparable(features.drop(features.index[np.lexsort([-has.sum(axis=1), strangers])[-1]]))


def _placed(features: pd.DataFrame) -> Floats:
    """Points whose squared distances are the mean squared differences of the shared effects, as
    nearly as classical scaling can. With no gaps, they are the effects turned and scaled."""
    values = features.to_numpy()
    squared = np.nanmean((values[:, None] - values) ** 2, axis=2)
    centring = np.eye(len(values)) - 1 / len(values)
    spreads, axes = np.linalg.eigh(-centring @ squared @ centring / 2)
    points = axes * np.sqrt(spreads * (spreads > ZERO))
    twins = (squared == squared[:, None]).all(axis=2).argmax(axis=1)  # which must meet exactly
    return np.asarray(points[twins])


def _together(points: Floats) -> Floats:
    """With as many clusters as languages no two would meet, so k stays below that."""
    from sklearn.cluster import KMeans
    from threadpoolctl import threadpool_limits

    choices = min(MOST_CLUSTERS, len(np.unique(points, axis=0)) - 1) - FEWEST_CLUSTERS + 1
    with threadpool_limits(1):  # on 42 points, threads only wait for each other
        runs = np.array(
            [
                KMeans(
                    FEWEST_CLUSTERS + int(bits) % choices, n_init=1, random_state=run
                ).fit_predict(points)
                for run, bits in enumerate(rng.draw(0, np.arange(RUNS)))
            ]
        )
    return np.asarray((runs[:, :, None] == runs[:, None, :]).sum(axis=0))


def family_agreement(together: pd.DataFrame, effects: pd.DataFrame) -> pd.DataFrame:
    """From `co_occurrence`: its mean within families and between them, where both have pairs.

    `p` tests the effects themselves, since clusters also follow which tasks the languages have.
    """
    known = together[(together["family"] != UNKNOWN) & (together["other_family"] != UNKNOWN)]
    rows, every = [], features_of(effects, filled=True)
    for model, own in known.groupby("model", sort=False):
        pairs = own[own["language"] < own["other_language"]]
        related, runs = pairs["family"] == pairs["other_family"], pairs["runs"]
        if related.all() or not related.any():
            continue
        features = every[model].loc[own["language"].unique()]
        p = across.kinship(features.to_numpy(), features.index.get_level_values("family"))
        rows.append(
            (model, len(features), related.sum(), runs[related].mean(), runs[~related].mean(), p)
        )
    table = pd.DataFrame(
        rows, columns=["model", "languages", "related_pairs", "within", "between", "p"]
    )
    return table.assign(p_corrected=bonferroni(table["p"]))
