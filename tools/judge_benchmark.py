"""Checks `morphstore judge` on BLiMP: against published accuracies, and beside minicons.

Everything runs in float32. docs/judge.md and docs/performance.md have the results.
"""

import argparse
import importlib
import logging
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from benchmarks.timing import in_turns, seconds, show

import morphstore
from morphstore import machine
from morphstore.behaviour.scorer import Scorer
from morphstore.encoders.identity import Choices
from morphstore.encoders.names import parse_name
from morphstore.encoders.resolution import find_model
from morphstore.store.root import Store

_FLAGS: dict[str, Any] = {"precision": "float32", "device": "cpu"}
_POINTS = 0.5  # how far an accuracy may be from the published one
_NATS = 1e-3  # and a sentence's score from that of minicons
# The last is how many pairs: a masked model reads a sentence once for each token.
_RACES = (
    ("openai-community/gpt2", "causal", 320),
    ("google-bert/bert-base-cased", "word-l2r", 64),
)
_BATCHES = {"causal": (16, 64, 128), "word-l2r": (2, 4, 16)}


def check_accuracies(blimp: Path, published: pd.DataFrame, store: Path) -> bool:
    """A model's scorings run together, since they share most of their work.

    The published figures are those of minicons' default, with no beginning-of-text token.
    """
    gaps = []
    for (paradigm, model), rows in published.groupby(["paradigm", "model"], sort=False):
        flags = {"model": model, "scoring": list(rows["scoring"]), "store": store, **_FLAGS}
        table = morphstore.judge(blimp / f"{paradigm}.jsonl", bos=False, **flags)
        table = table.set_index("scoring")
        for scoring, theirs in zip(rows["scoring"], rows["accuracy"], strict=True):
            own = 100 * table["accuracy"][scoring]
            gaps.append(round(abs(own - theirs), 6))
            print(f"{paradigm:42}{model:30}{scoring:10}{own:6.1f}{theirs:6.1f}", flush=True)
    print(f"Ours, then the published. The largest difference is {max(gaps):.1f} points.")
    return bool(max(gaps) <= _POINTS)


class Minicons:
    """It gets the sentences in order of length, which spares it padding."""

    def __init__(self, model: str, scoring: str) -> None:
        scorers, self._scoring = importlib.import_module("minicons.scorer"), scoring
        kind = scorers.IncrementalLMScorer if scoring == "causal" else scorers.MaskedLMScorer
        self._scorer = kind(model, "cpu")
        self._scorer.model.float()

    def scores(self, sentences: Sequence[str], batch: int) -> np.ndarray:
        order = np.argsort(list(map(len, self._scorer.tokenizer(list(sentences)).input_ids)))
        scores = np.empty(len(order))
        for start in range(0, len(order), batch):
            some = order[start : start + batch]
            scores[some] = self._batch([sentences[number] for number in some])
        return scores

    def _batch(self, texts: list[str]) -> Any:
        score = partial(self._scorer.sequence_score, reduction=lambda own: own.sum().item())
        if self._scoring == "causal":
            return score(texts, bos_token=True)
        # Given text, it calls a method that transformers 5 lacks.
        metric = "within_word_l2r" if self._scoring == "word-l2r" else "original"
        return score(self._scorer.tokenizer(texts, padding=True), PLL_metric=metric)


def race(pairs: pd.DataFrame, model: str, scoring: str, folder: Path, rounds: int) -> bool:
    """With both models loaded. Our time is that of the whole verb, into an empty store."""
    choices, catalog = Choices("float32"), Store(folder).catalog
    found = find_model(parse_name(model), choices, catalog).new(choices, catalog, lambda: "float32")
    held, rival = Scorer.of(found, "cpu", None), Minicons(model, scoring)
    sentences, stores, theirs = pairs.to_numpy().ravel().tolist(), [], []

    def own() -> None:
        stores.append(Path(tempfile.mkdtemp(dir=folder), "store"))
        morphstore.judge(pairs, model=model, scoring=scoring, store=stores[-1], **_FLAGS)

    def other(batch: int) -> None:
        theirs.append(rival.scores(sentences, batch))

    sides = {str(batch): partial(seconds, other, batch) for batch in _BATCHES[scoring]}
    tried = in_turns(sides, 1)
    best = min(tried, key=tried.__getitem__)
    ours, its = in_turns({"own": partial(seconds, own), "rival": sides[best]}, rounds).values()
    del held

    examples = morphstore.results(store=stores[-1], examples=True)
    given = examples[["log_probability", "log_probability_bad"]].to_numpy().ravel()
    gap = np.abs(given - theirs).max()
    print(f"{model}, {scoring}, {len(pairs)} pairs; scores differ by at most {gap:.1e}")
    show("morphstore", f"{len(pairs) / ours:.1f} pairs/s", f"{its / ours:.2f} times as fast")
    show(f"minicons, batches of {best}", f"{len(pairs) / its:.1f} pairs/s")
    return bool(gap <= _NATS)


def some_pairs(blimp: Path, count: int) -> pd.DataFrame:
    """At even steps through the paradigms."""
    pairs = pd.concat(pd.read_json(file, lines=True) for file in sorted(blimp.glob("*.jsonl")))
    chosen = np.linspace(0, len(pairs) - 1, count).astype(int)
    return pairs[["sentence_good", "sentence_bad"]].iloc[chosen].reset_index(drop=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("blimp", type=Path, help="a folder with some of BLiMP's paradigms")
    parser.add_argument(
        "--published",
        type=Path,
        help="a CSV file with paradigm, model, scoring and accuracy; default: time minicons",
    )
    parser.add_argument("--store", type=Path, help="keeps the accuracies, so that it can resume")
    parser.add_argument("--only", choices=_BATCHES, help="time only the model of this scoring")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    logging.getLogger("morphstore").setLevel(logging.WARNING)
    with tempfile.TemporaryDirectory() as name:
        if arguments.published:
            store = arguments.store or Path(name)
            agree = [check_accuracies(arguments.blimp, pd.read_csv(arguments.published), store)]
        else:
            torch.set_num_threads(machine.cores())
            agree = [
                race(some_pairs(arguments.blimp, n), model, scoring, Path(name), arguments.rounds)
                for model, scoring, n in _RACES
                if arguments.only in (None, scoring)
            ]
    sys.exit(not all(agree))


if __name__ == "__main__":
    main()
