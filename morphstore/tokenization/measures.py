"""Tokenizer statistics: first the facts about each word, and then their summary over a text."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from morphstore.encoders.pieces import Pieces
from morphstore.progress import Advance
from morphstore.tasks.read.segmentation import Segmentation
from morphstore.tokenization.agreement import Agreement, agreement
from morphstore.tokenization.spelling import Speller, characters

# Raise it when a statistic is added, or would get another value from the same pieces.
STATISTICS_VERSION = 1

AGREEMENTS = [f"{name}_agreement" for name in Agreement._fields]
_FACTS = ["pieces", "unknown", "first", "last", "first_length", "last_length", *AGREEMENTS]
_BATCH = 4096  # words to a call: enough to keep a fast tokenizer busy, and the bar moving

Floats = NDArray[np.float64]


def describe_words(
    tokenizer: Any, words: Sequence[str], segmentation: Segmentation | None, advance: Advance
) -> pd.DataFrame:
    """A row for each of the distinct words. What does not apply to a word is NaN."""
    pieces = Pieces(tokenizer)
    speller = Speller(tokenizer, pieces)

    def facts(word: str) -> tuple[float, ...]:
        ids, spelled = pieces[word], speller.spell(word)
        lengths = characters(spelled)
        analyses = segmentation.analyses(word) if segmentation else None
        agrees = agreement(spelled, analyses) if analyses else [np.nan] * len(AGREEMENTS)
        return len(ids), None in spelled, ids[0], ids[-1], lengths[0], lengths[-1], *agrees

    table = np.empty((len(words), len(_FACTS)))
    for start in range(0, len(words), _BATCH):
        batch = words[start : start + _BATCH]
        pieces.learn(batch)
        table[start : start + _BATCH] = [facts(word) for word in batch]
        advance(len(batch))
    return pd.DataFrame(table, index=list(words), columns=_FACTS)


def summarise(
    described: pd.DataFrame, words: Mapping[str, int], targets: Mapping[str, int]
) -> pd.DataFrame:
    """Rows for all words and for targets, over tokens and over types, and by frequency rank."""
    every = _counts(words)
    ranks = every.rank(method="min", ascending=False)
    rows = []
    for which, counts in (("all", every), ("targets", _counts(targets))):
        facts = described.loc[counts.index].assign(tokens=counts, types=1, rank=ranks[counts.index])
        for low, high, band in _bands(facts):
            place = {"rank_from": low, "rank_to": high}
            rows += [
                {"words": which, "over": over, **place, **_statistics(band, band[over].to_numpy())}
                for over in ("tokens", "types")
            ]
    return pd.DataFrame(rows).astype({"rank_from": "Int64", "rank_to": "Int64"})


def _counts(words: Mapping[str, int]) -> "pd.Series[int]":
    """Sorted, so that sums do not depend on the order of the text."""
    ordered = sorted(words)
    return pd.Series([words[word] for word in ordered], ordered, dtype="int64")


def _bands(facts: pd.DataFrame) -> Iterator[tuple[int | None, int | None, pd.DataFrame]]:
    """All the words, if there are any, and then those of ranks 1 to 9, 10 to 99 and so on."""
    if len(facts):
        yield None, None, facts
    powers = np.digitize(facts["rank"], 10 ** np.arange(1, 19))
    for power in np.unique(powers).tolist():
        yield 10**power, 10 ** (power + 1) - 1, facts[powers == power]


def _statistics(facts: pd.DataFrame, weights: Floats) -> dict[str, float]:
    column = {name: facts[name].to_numpy() for name in (*_FACTS, "rank")}

    def spread(name: str, values: Floats) -> dict[str, float]:
        mean = _mean(values, weights)
        return {name: mean, f"{name}_sd": _mean((values - mean) ** 2, weights) ** 0.5}

    return {
        "count": int(weights.sum()),
        **spread("fertility", column["pieces"]),
        "split": _mean(column["pieces"] > 1, weights),
        "unknown": _mean(column["unknown"], weights),
        **spread("first_length", column["first_length"]),
        **spread("last_length", column["last_length"]),
        "first_entropy": _entropy(column["first"], weights),
        "last_entropy": _entropy(column["last"], weights),
        "rank_correlation": _correlation(column["pieces"], np.log(column["rank"]), weights),
        "segmented": _mean(~np.isnan(column[AGREEMENTS[0]]), weights),
        **{name: _mean(column[name], weights) for name in AGREEMENTS},
    }


def _mean(values: NDArray[Any], weights: Floats) -> float:
    known = ~np.isnan(values)
    return float(np.average(values[known], weights=weights[known])) if known.any() else np.nan


def _entropy(ids: Floats, weights: Floats) -> float:
    from scipy.stats import entropy

    return float(entropy(np.bincount(np.unique_inverse(ids).inverse_indices, weights), base=2))


def _correlation(x: Floats, y: Floats, weights: Floats) -> float:
    if np.ptp(x) == 0 or np.ptp(y) == 0:
        return np.nan
    covariance = np.cov(x, y, aweights=weights)
    return float(covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]))
