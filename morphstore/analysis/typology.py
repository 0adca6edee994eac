"""Clustering languages by how perturbations affect their tasks."""

import numpy as np
import pandas as pd

from morphstore import rng
from morphstore.analysis.scores import UNKNOWN
from morphstore.analysis.statistics import ZERO, Floats
from morphstore.metrics import DRAWS

RUNS = 100
FEWEST_CLUSTERS, MOST_CLUSTERS = 3, 8
FEWEST_LANGUAGES = FEWEST_CLUSTERS + 1

_COLUMNS = ["model", "language", "family", "other_language", "other_family", "runs"]


def co_occurrence(effects: pd.DataFrame) -> pd.DataFrame:
    """For each model and each two languages, in how many k-means runs they share a cluster."""
    rows = []
    for model, own in effects[effects["language"] != UNKNOWN].groupby("model", sort=False):
        features = own.pivot_table("effect", "language", ["pos", "feature", "perturbation"])
        families = own.groupby("language")["family"].first().sort_values(kind="stable")
        points = features.fillna(features.mean()).loc[families.index].to_numpy()
        if len(np.unique(points, axis=0)) >= FEWEST_LANGUAGES:
            languages, together = list(families.items()), _together(points)
            rows += [
                (model, *languages[i], *languages[j], n) for (i, j), n in np.ndenumerate(together)
            ]
    return pd.DataFrame(rows, columns=_COLUMNS)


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


def family_agreement(together: pd.DataFrame) -> pd.DataFrame:
    """From `co_occurrence`: its mean within families and between them, where both have pairs.

    `p` is the share of random assignments of the same families that score as high within.
    """
    known = together[(together["family"] != UNKNOWN) & (together["other_family"] != UNKNOWN)]
    rows = []
    for model, own in known.groupby("model", sort=False):
        families = pd.factorize(own.drop_duplicates("language")["family"])[0]
        first, second = np.triu_indices(len(families), 1)
        runs = own["runs"].to_numpy().reshape(len(families), -1)[first, second]
        related = families[first] == families[second]
        if related.all() or not related.any():
            continue
        bits = rng.draw(rng.draw(0, np.arange(DRAWS))[:, None], np.arange(len(families)))
        shuffled = families[bits.argsort(axis=1)]
        as_high = (shuffled[:, first] == shuffled[:, second]) @ runs >= related @ runs - ZERO
        p = (as_high.sum() + 1) / (DRAWS + 1)
        rows.append(
            (model, len(families), related.sum(), runs[related].mean(), runs[~related].mean(), p)
        )
    return pd.DataFrame(
        rows, columns=["model", "languages", "related_pairs", "within", "between", "p"]
    )
