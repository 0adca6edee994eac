"""A parsed language in which only the determiner tells the label, and an encoder that reads it."""

import json
import random
import zlib
from functools import cache

import numpy as np

from morphstore.tasks.examples import Example
from morphstore.tasks.read.tsv import write_examples

SIZES = {"train": 200, "dev": 60, "test": 100}


class Bag:
    """Layer 0 is the target, and layer 1 the sum of all the words that it can see."""

    def __init__(self, name="bag", causal=False, scale=1):
        self.name, self.causal, self._scale, self.rows = name, causal, scale, 0

    def encode(self, sentences, targets):
        self.rows += len(targets)
        rows = []
        for words, target in zip(sentences, targets, strict=True):
            seen = [_vector(word) for word in words[: target + 1 if self.causal else None]]
            rows.append([seen[target], self._scale * np.sum(seen, axis=0)])
        return rows


@cache
def _vector(word):
    return np.random.default_rng(zlib.crc32(str(word).encode())).normal(size=64) * bool(word)


def write_language(folder, determiners=None, seed=0, nouns=10_000):
    """A noun follows its determiner, with none to four adjectives between. With few `nouns`, the
    splits share them."""
    chance, determiners = random.Random(seed), determiners or {"Fem": "to", "Masc": "by"}
    folder.mkdir(parents=True)
    trees, numbers = {}, iter(chance.sample(range(10_000), sum(SIZES.values())))
    for split, size in SIZES.items():
        examples = []
        for label in [*determiners] * (size // len(determiners)):
            adjectives = chance.choices(["so", "far"], k=chance.randrange(5))
            noun = f"n{next(numbers) % nouns}"
            words = ("we", "go", determiners[label], *adjectives, noun, "now")
            target = len(words) - 2
            trees[words] = {
                "words": words,
                "heads": [1, -1, *[target] * (target - 2), 1, 1],
                "relations": ["nsubj", "root", "det", *["amod"] * len(adjectives), "obj", "advmod"],
            }
            examples.append(Example(words, target, label))
        write_examples(folder / f"{split}.tsv", examples)
    (folder / "syntax.jsonl").write_text("\n".join(map(json.dumps, trees.values())))
    return folder


def learning(encoder):
    """Keywords for probes that learn the language."""
    return {"model": encoder, "seeds": 2, "lr": 0.02, "max_epochs": 40, "threads": 1}
