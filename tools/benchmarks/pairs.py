"""The memory of a warm sweep on pairs, at ten times the papers' size and with mBERT's shape."""

import tempfile
from pathlib import Path

import ledgers
import numpy as np
from rich.filesize import decimal
from workload import DEV, DIM, LAYERS, TEST, TRAIN

from benchmarks.planning import write_rows
from benchmarks.timing import Options, show, sweep
from morphstore.tasks.examples import Example
from morphstore.tasks.read.tsv import write_examples
from morphstore.tasks.task import SPLITS

_WORDS = 20  # in a sentence
_ROW_BYTES = 2 * LAYERS * DIM
_VIEWS = ("none", "shuffle")


def write_task(folder: Path, sizes: list[int]) -> Path:
    """As in a task of relations, each word of a sentence is paired with another."""
    chance = np.random.default_rng(0)
    folder.mkdir()
    for split, size in zip(SPLITS, sizes, strict=True):
        examples = []
        for number in range(size // _WORDS):
            words = tuple(f"{split}{number}.{word}" for word in range(_WORDS))
            for word in range(_WORDS):
                other = (word + int(chance.integers(1, _WORDS))) % _WORDS
                spans = range(word, word + 1), range(other, other + 1)
                examples.append(Example.over(words, spans, f"L{word % 4}"))
        write_examples(folder / f"{split}.tsv", examples)
    return folder


def peak(folder: Path, sizes: list[int], views: tuple[str, ...]) -> int:
    """Of a process that finds every row in the store."""
    task = write_task(folder / "task", sizes)
    flags: dict[str, object] = {
        "model": ledgers.write_model(folder / "model", LAYERS - 1),
        "store": folder / "store.zarr",
        "precision": "float32",
        "perturb": ",".join(views),
    }
    write_rows(task, flags, 1)
    return sweep(task, **flags, extract="never", protocol="paper", seeds=2, max_epochs=1).memory


def measure(options: Options) -> None:
    large = [10 * size for size in (TRAIN, DEV, TEST)]
    for sizes, views in (([_WORDS] * 3, _VIEWS[:1]), (large, _VIEWS[:1]), (large, _VIEWS)):
        with tempfile.TemporaryDirectory() as name:
            memory, rows = peak(Path(name), sizes, views), sum(sizes) * _ROW_BYTES
        note = f"a view has {decimal(rows)} of word rows, and {decimal(2 * rows)} of inputs"
        show(f"{sum(sizes):,} pairs, {'+'.join(views)}", decimal(memory), note)
