"""Toy tasks of spans, pairs and sentences, whose label only the word `to` or `by` tells."""

import random

import pandas as pd

SIZES = {"train": 120, "dev": 40, "test": 60}
SMALL = {"train": 20, "dev": 6, "test": 6}
KINDS = ["span", "pair", "sentence"]
_CUES = {"Dat": "to", "Ins": "by"}
_FILLERS = ["we", "go", "so", "far", "now"]


def toy_frame(kind, sizes=SIZES, seed=0):
    """The cue is between a pair's words, which come in either order, and before a span."""
    chance, rows = random.Random(seed), []
    for split, size in sizes.items():
        for label in [*_CUES] * (size // 2):
            left, gap, right = (chance.choices(_FILLERS, k=chance.randrange(3)) for _ in range(3))
            gap.insert(chance.randrange(len(gap) + 1), _CUES[label])
            first, *rest = (f"n{chance.randrange(1000)}" for _ in range(chance.randrange(2, 5)))
            words, start = [*left, first, *gap, *rest, *right], len(left) + 1 + len(gap)
            row = {"sentence": " ".join(words), "label": label, "split": split}
            if kind == "span":
                row["index"] = f"{start}-{start + len(rest) - 1}"
            elif kind == "pair":
                row["index"], row["index2"] = chance.sample([len(left), start], 2)
            rows.append(row)
    return pd.DataFrame(rows)
