"""Tokenizer statistics against scores."""

import pandas as pd

from morphstore.analysis.scores import ABOUT, references
from morphstore.analysis.statistics import bonferroni, with_estimates
from morphstore.intervals import across

STATISTICS = [
    "fertility",
    "split",
    "unknown",
    "first_length",
    "last_length",
    "first_entropy",
    "last_entropy",
    "whole_agreement",
    "first_agreement",
    "last_agreement",
]


def by_task(scores: pd.DataFrame, statistics: pd.DataFrame) -> pd.DataFrame:
    """From rows of `morphstore.tokenizers` under `task` and `model`: those over all tokens."""
    whole = statistics[(statistics["over"] == "tokens") & statistics["rank_from"].isna()]
    known = [name for name in STATISTICS if whole[name].notna().any()]
    return references(scores)[[*ABOUT, "score"]].merge(whole[["task", "model", "words", *known]])


def by_model(tasks: pd.DataFrame) -> pd.DataFrame:
    """From `by_task`."""
    groups = tasks.groupby(["model", "words"], sort=False)
    table = groups[[name for name in STATISTICS if name in tasks]].mean()
    table.insert(0, "tasks", groups.size())
    return table.reset_index()


def correlations(tasks: pd.DataFrame) -> pd.DataFrame:
    """From `by_task`: Pearson's r of each statistic with the score, over each model's tasks."""
    rows, estimates = [], []
    for (model, words), own in tasks.groupby(["model", "words"], sort=False):
        for name in (name for name in STATISTICS if name in tasks):
            known = own.dropna(subset=name)
            rows.append((model, words, name, len(known), known["language"].nunique()))
            estimates.append(across.correlation(known[name], known["score"], known["language"]))
    table = pd.DataFrame(rows, columns=["model", "words", "statistic", "tasks", "languages"])
    table = with_estimates(table, "r", estimates, p=True).dropna(subset="r", ignore_index=True)
    return table.assign(p_corrected=bonferroni(table["p"]))
