"""Generated rows of mBERT's shape, and a model of that shape."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from morphstore.probes.spec import Pool, Probe, ProbeSpec, Split
from morphstore.store.rows import Rows
from morphstore.tasks.german import write_german_case
from morphstore.tasks.read.tsv import read_examples
from morphstore.tasks.task import SPLITS

LAYERS, DIM, CLASSES = 13, 768, 4
TRAIN, DEV, TEST = 2000, 200, 200


class Shape(NamedTuple):
    """Of a view."""

    layers: int = LAYERS
    dim: int = DIM
    train: int = TRAIN
    dev: int = DEV
    test: int = TEST

    @property
    def rows(self) -> int:
        return self.train + self.dev + self.test

    @property
    def labels(self) -> NDArray[np.int32]:
        return (np.arange(self.rows) % CLASSES).astype(np.int32)


USUAL = Shape()
ROWS, LABELS = USUAL.rows, USUAL.labels

# Probes then stop after about 20 epochs, as they do on real tasks.
_SIGNAL = 0.016


def view(seed: int, device: str = "cpu", shape: Shape = USUAL) -> Tensor:
    """The mean of its layers is as telling in every shape."""
    chance = torch.Generator(device).manual_seed(seed)
    signal = _SIGNAL * math.sqrt(LAYERS * DIM / shape.layers / shape.dim)
    centres = signal * torch.randn(CLASSES, 1, shape.dim, generator=chance, device=device)
    noise = torch.randn(shape.rows, shape.layers, shape.dim, generator=chance, device=device)
    return (noise + centres[torch.from_numpy(shape.labels).to(device)]).half()


def default_probes(
    count: int, views: int, max_epochs: int, shape: Shape = USUAL, head: str = ProbeSpec.head
) -> list[Probe]:
    """Each has its own seed, and they take a pool's views in turn."""
    parts = np.split(np.arange(shape.rows, dtype=np.int32), [shape.train, shape.train + shape.dev])
    splits = [[Split(p + i * shape.rows, shape.labels[p]) for p in parts] for i in range(views)]
    probes = []
    for seed in range(count):
        train, dev, test = splits[seed % views]
        spec = ProbeSpec(tuple(range(shape.layers)), head=head, max_epochs=max_epochs, seed=seed)
        probes.append(Probe(spec, CLASSES, train, dev, test))
    return probes


def own_features(count: int, max_epochs: int = ProbeSpec.max_epochs) -> tuple[Pool, list[Probe]]:
    """Default probes, each on a view of its own."""
    values = Rows.empty(count * ROWS, LAYERS, DIM).values
    np.concatenate([view(seed).numpy() for seed in range(count)], out=values)
    return Pool(values), default_probes(count, count, max_epochs)


def write_model(folder: Path, pieces: Iterable[str], **shape: Any) -> None:
    """A BERT with random weights."""
    from transformers import BertConfig, BertForMaskedLM, BertTokenizer

    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    vocab = {piece: number for number, piece in enumerate([*special, *pieces])}
    BertTokenizer(vocab, do_lower_case=False).save_pretrained(folder)
    torch.manual_seed(0)
    BertForMaskedLM(BertConfig(vocab_size=len(vocab), **shape)).save_pretrained(folder)


def write_task_and_model(folder: Path) -> tuple[Path, Path]:
    """A task of the usual size, and a model with all of mBERT's layers."""
    task, model = folder / "task", folder / "model"
    write_german_case(task, dict(zip(SPLITS, (TRAIN, DEV, TEST), strict=True)))
    words = {w for split in SPLITS for e in read_examples(task / f"{split}.tsv") for w in e.words}
    write_model(model, sorted(words), num_hidden_layers=LAYERS - 1, hidden_size=DIM)
    return task, model
