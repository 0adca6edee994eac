"""Random dependency trees, as a treebank whose words spell out where they hang."""

import random
import zlib
from pathlib import Path

import numpy as np

from support.treebanks import line, write

RELATIONS = ("nsubj", "obj", "amod", "obl:tmod")


def random_heads(size, draw):
    """From 0, and -1 for the root. A word mostly hangs on a neighbour, as in a language."""
    order = draw.sample(range(size), size)
    heads = {order[0]: -1}
    for word in order[1:]:
        heads[word] = min(heads, key=lambda other: abs(other - word) + 4 * draw.random())
    return [heads[word] for word in range(size)]


def conllu(heads, name, draw):
    """With a full stop. A word's form lists its path to the root, after its relation."""

    def path(word):
        return [] if heads[word] < 0 else [word, *path(heads[word])]

    lines = []
    for word, head in enumerate(heads):
        relation = "root" if head < 0 else draw.choice(RELATIONS)
        form = "-".join(map(str, [name, relation, *path(word)]))
        lines.append(line(word + 1, form, draw.choice(["NOUN", "VERB"]), "_", head + 1, relation))
    stop = line(len(heads) + 1, f"{name}-punct", "PUNCT", "_", heads.index(-1) + 1, "punct")
    return "".join([*lines, stop, "\n"])


def write_parsed(folder="UD_German-Toy", sizes=(120, 30, 30), seed=0):
    draw = random.Random(seed)
    for split, count in zip(("train", "dev", "test"), sizes, strict=True):
        trees = (random_heads(draw.randint(4, 11), draw) for _ in range(count))
        text = "".join(conllu(heads, f"{split}{n}", draw) for n, heads in enumerate(trees))
        write(Path(folder, f"de_toy-ud-{split}.conllu"), text)
    return Path(folder)


class Geometry:
    """Layer 1 has the tree under noise, as a step of its own for each edge. Layer 0 has noise."""

    def __init__(self, scale=1):
        self.name, self._scale = f"geometry-{scale}", scale
        self._turn = np.linalg.qr(np.random.default_rng(0).normal(size=(24, 24)))[0]

    def encode(self, sentences, targets):
        rows = np.zeros((len(targets), 2, 24))
        for row, words, target in zip(rows, sentences, targets, strict=True):
            word = words[target] or ""
            row[:] = np.random.default_rng(zlib.crc32(word.encode())).normal(size=row.shape)
            row[1, :12] = 0
            row[1, [11] if "punct" in word else list(map(int, word.split("-")[2:]))] = 1
        return self._scale * rows @ self._turn
