"""What the parts on encoding share: English noun number at any size, and a model to run on it."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks import floors
from benchmarks.timing import Options
from morphstore.encoders.identity import Choices, Model
from morphstore.encoders.names import parse_name
from morphstore.encoders.resolution import find_model
from morphstore.store.root import Store
from morphstore.tasks.examples import Example
from morphstore.tasks.read.tsv import read_examples, write_examples
from morphstore.tasks.task import SPLITS
from morphstore.views.perturbations import Perturbation

GPT2, SMOL = "gpt2", "HuggingFaceTB/SmolLM2-135M"
LEAST = 6  # examples, in a task whose time is all start-up


def write_sample(options: Options, size: int | None, folder: Path) -> list[Example]:
    """A task of about `size` of the examples, or else of all. Each split has every label."""
    splits = [read_examples(options.english / f"{split}.tsv") for split in SPLITS]
    share, written = size / sum(map(len, splits)) if size else 1, []
    folder.mkdir()
    for split, examples in zip(SPLITS, splits, strict=True):
        one_of_each = {example.label: example for example in reversed(examples)}.values()
        own = list(examples[: round(share * len(examples))])
        own += [example for example in one_of_each if example not in own]
        write_examples(folder / f"{split}.tsv", own)
        written += own
    return written


def ratios(taken: tuple[float, float], start: tuple[float, float], form: str) -> str:
    """One time over another, in a `form` such as "{:.1f} times".

    Then the same without their start-up unless that swamps either.
    """
    net = np.subtract(taken, start)
    clear = (net > np.divide(start, 4)).all()
    rest = f"{form.format(net[0] / net[1])} without start-up" if clear else "nearly all start-up"
    return f"{form.format(taken[0] / taken[1])} ({rest})"


@cache
def precision() -> str:
    """Of every side."""
    return "bfloat16" if floors.has_bfloat16() else "float32"


def model_of(name: str, precision: str, store: Path) -> Model:
    choices, catalog = Choices(precision), Store(store).catalog
    return find_model(parse_name(name), choices, catalog).new(choices, catalog, lambda: precision)


def masked(examples: Sequence[Example], views: Sequence[Perturbation], mask: str) -> list[Example]:
    """The examples take the views in turn, as text for a loop."""
    sentences = (views[n % len(views)].apply(example)[0] for n, example in enumerate(examples))
    return [
        example._replace(words=tuple(word or mask for word in words))
        for example, words in zip(examples, sentences, strict=True)
    ]
