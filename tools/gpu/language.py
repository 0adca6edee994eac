"""A made-up language, with tasks in it and a random model that knows its pieces."""

import string
from pathlib import Path

import numpy as np
import workload
from workload import CLASSES, Shape

from morphstore.tasks.examples import Example
from morphstore.tasks.read.tsv import write_examples
from morphstore.tasks.task import SPLITS

_STEMS = [f"w{number}" for number in range(4000)]
_ENDINGS = ("a", "e", "i", "o")  # one for each class
_MOST_WORDS = 60
_NOISE = 0.3  # the share of labels that are drawn anew, so that probes overfit and stop


def write_model(folder: Path, shape: Shape) -> Path:
    sizes = {"num_hidden_layers": shape.layers - 1, "intermediate_size": 4 * shape.dim}
    pieces = [*string.ascii_lowercase, *_STEMS, *(f"##{ending}" for ending in _ENDINGS)]
    workload.write_model(folder, pieces, hidden_size=shape.dim, **sizes)
    return folder


def examples(count: int, seed: int) -> list[Example]:
    """A sentence has about 20 words and 30 tokens. A target's ending tells its label."""
    chance = np.random.default_rng(seed)
    sizes = np.ceil(chance.gamma(4, 5, count)).clip(max=_MOST_WORDS).astype(int)
    starts, anchors = np.cumsum(sizes) - sizes, chance.integers(sizes)
    labels = np.arange(count) % CLASSES
    endings = chance.integers(-6, CLASSES, sizes.sum()).clip(-1)  # most words have none
    noisy = chance.random(count) < _NOISE
    endings[starts + anchors] = np.where(noisy, chance.integers(CLASSES, size=count), labels)
    words = np.char.add(chance.choice(_STEMS, len(endings)), np.take([*_ENDINGS, ""], endings))
    return [
        Example(tuple(words[start : start + size].tolist()), int(anchor), _ENDINGS[label])
        for start, size, anchor, label in zip(starts, sizes, anchors, labels, strict=True)
    ]


def write_task(folder: Path, shape: Shape, seed: int) -> None:
    folder.mkdir(parents=True)
    own, start = examples(shape.rows, seed), 0
    for split, size in zip(SPLITS, (shape.train, shape.dev, shape.test), strict=True):
        write_examples(folder / f"{split}.tsv", own[start : start + size])
        start += size
