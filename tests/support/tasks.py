"""A toy task in which the word left of the target decides the label."""

import random

from morphstore.tasks.examples import Example
from morphstore.tasks.read.folders import find_groups
from morphstore.tasks.read.tsv import write_examples
from morphstore.tasks.task import Task

SIZES = {"train": 60, "dev": 20, "test": 40}
ROWS = sum(SIZES.values())
_CUES = {"Dat": "to", "Ins": "by"}
_FILLERS = ["we", "go", "so", "far", "now"]
WHOLE_WORDS = [*_CUES.values(), *_FILLERS]


def toy_splits(seed=0):
    """No two examples have the same target, so each has a row of its own."""
    chance = random.Random(seed)
    nouns = iter(chance.sample(range(1000), ROWS))

    def example(label):
        left, right = (chance.choices(_FILLERS, k=chance.randrange(3)) for _ in range(2))
        return Example((*left, _CUES[label], f"n{next(nouns)}s", *right), len(left) + 1, label)

    return {s: tuple(map(example, [*_CUES] * (size // 2))) for s, size in SIZES.items()}


def toy_task(seed=0):
    return Task("toy", **toy_splits(seed))


def write_task(folder, seed=0):
    folder.mkdir(parents=True)
    for split, examples in toy_splits(seed).items():
        write_examples(folder / f"{split}.tsv", examples)
    return folder


def task_of(*examples):
    """All in train, given as (sentence, target) or (sentence, target, label)."""
    train = (Example(tuple(e[0].split(" ")), e[1], e[2] if e[2:] else "x") for e in examples)
    return Task("literal", tuple(train), (), ())


def find_tasks(roots):
    return find_groups([roots])[0]


def write_numbers(folder, seed=0):
    """The same examples, with a value that is mostly their cue's."""
    chance = random.Random(seed)
    folder.mkdir(parents=True)
    for split, examples in toy_splits(seed).items():
        values = (10 * (e.label == "Dat") + round(chance.gauss(0, 1), 3) for e in examples)
        numbered = (e._replace(label=repr(v)) for e, v in zip(examples, values, strict=True))
        write_examples(folder / f"{split}.tsv", numbered, numeric=True)
    return folder
