"""Generated rows of mBERT's shape, and a model of that shape."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from morphstore.probes.spec import Pool, Probe, ProbeSpec, Split
from morphstore.store.rows import Rows
from morphstore.tasks.german import write_german_case
from morphstore.tasks.read.tsv import read_examples
from morphstore.tasks.task import SPLITS

LAYERS, DIM, CLASSES = 13, 768, 4
TRAIN, DEV, TEST = 2000, 200, 200
ROWS = TRAIN + DEV + TEST
LABELS = (np.arange(ROWS) % CLASSES).astype(np.int32)

# Probes then stop after about 20 epochs, as they do on real tasks.
_SIGNAL = 0.016


def view(seed: int, device: str = "cpu") -> Tensor:
    chance = torch.Generator(device).manual_seed(seed)
    centres = _SIGNAL * torch.randn(CLASSES, 1, DIM, generator=chance, device=device)
    noise = torch.randn(ROWS, LAYERS, DIM, generator=chance, device=device)
    return (noise + centres[torch.from_numpy(LABELS).to(device)]).half()


def default_probes(count: int, views: int, max_epochs: int) -> list[Probe]:
    """Each has its own seed, and they take a pool's views in turn."""
    parts = np.split(np.arange(ROWS, dtype=np.int32), [TRAIN, TRAIN + DEV])
    splits = [[Split(part + i * ROWS, LABELS[part]) for part in parts] for i in range(views)]
    probes = []
    for seed in range(count):
        train, dev, test = splits[seed % views]
        spec = ProbeSpec(tuple(range(LAYERS)), max_epochs=max_epochs, seed=seed)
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
