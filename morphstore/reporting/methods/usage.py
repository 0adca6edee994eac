"""The sentences of the methods paragraph on minimal pairs and erasure."""

from collections.abc import Iterator

from morphstore import hashing
from morphstore.progress import counted
from morphstore.query.usage import Usage
from morphstore.reporting.phrases import series, span

_SCORINGS = {
    "causal": "the sum of its tokens' log-probabilities",
    "original": "its pseudo-log-likelihood (Salazar and others, 2020)",
    "word-l2r": "its pseudo-log-likelihood, with each word's later subwords masked too (Kauf and "
    "Ivanova, 2023)",
    "target": "the log-probability of its target's subwords, from left to right",
}


def about_usage(usage: Usage) -> Iterator[str]:
    if not usage.grids:
        return
    table, erasures = usage.judgements, usage.erasures
    digests = sorted({grid.task.digest for grid in usage.grids})
    digest = f"joint digest {hashing.digest(digests)}" if digests[1:] else f"digest {digests[0]}"
    each = (
        f"{_SCORINGS[str(scoring)]} for {series(own['model'].unique(), None)}"
        for scoring, own in table.groupby("scoring", sort=False)
    )
    yield (
        f"We judged {counted(len(digests), 'set')} of {span(table['pairs'])} minimal pairs "
        f"({digest}). A sentence's score was {'; '.join(each)}. A tie counted a half."
    )
    if "no_context" in table:
        yield (
            "Pairs from a task set its target against another form, and its classes were weighted "
            "equally."
        )
    if len(usage.values):
        yield (
            "In a game over the preference, the other players' words were masked, the target was "
            "always shown, and nothing was trained."
        )
    if len(erasures):
        fitted = (
            f"{name} (digest {d})"
            for d, name in dict(erasures[["digest", "erased"]].values).items()
        )
        strengths = series((f"{own:g}" for own in erasures["strength"].unique()), None)
        yield (
            "For erasure, LEACE (Belrose and others, 2023) was fitted, with a shrunk covariance, "
            f"to the target's {' or '.join(erasures['pooling'].unique())} subword in the train "
            f"split of {series(fitted, None)}, one layer at a time. Its change, times {strengths}, "
            "was applied to that layer's output at every position but the special tokens round "
            "the sentence. The control was an eraser of the same rank and strength, fitted to one "
            "shuffle of the labels."
        )
