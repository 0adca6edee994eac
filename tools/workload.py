"""Generated rows of mBERT's shape, in memory and as a store; and a model of that shape."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from morphstore.encoders.identity import resolve_model
from morphstore.encoders.names import parse_name
from morphstore.probes.spec import Pool, Probe, ProbeSpec, Split
from morphstore.store.root import Store
from morphstore.store.rows import Rows
from morphstore.store.segment import Origin
from morphstore.study.rowset import RowSet
from morphstore.tasks import perturbations
from morphstore.tasks.examples import Example
from morphstore.tasks.german import write_german_case
from morphstore.tasks.keys import View
from morphstore.tasks.task import SPLITS, Task
from morphstore.tasks.tsv import read_examples, write_examples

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
    pool = Pool(np.concatenate([view(seed).numpy() for seed in range(count)]))
    return pool, default_probes(count, count, max_epochs)


def write_task_and_model(folder: Path) -> tuple[Path, Path]:
    """A task of the usual size, and a BERT with random weights and all of mBERT's layers."""
    from transformers import BertConfig, BertForMaskedLM, BertTokenizer

    task, model = folder / "task", folder / "model"
    write_german_case(task, dict(zip(SPLITS, (TRAIN, DEV, TEST), strict=True)))
    words = {w for split in SPLITS for e in read_examples(task / f"{split}.tsv") for w in e.words}
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(words)]
    vocab = {piece: number for number, piece in enumerate(pieces)}
    BertTokenizer(vocab, do_lower_case=False).save_pretrained(model)
    torch.manual_seed(0)
    config = BertConfig(vocab_size=len(vocab), num_hidden_layers=LAYERS - 1, hidden_size=DIM)
    BertForMaskedLM(config).save_pretrained(model)
    return task, model


def write_study(folder: Path, views: int) -> list[str]:
    """Write a task and a store with that many views, which share no row. Return the study."""
    from transformers import BertConfig

    BertConfig(num_hidden_layers=LAYERS - 1, hidden_size=DIM).save_pretrained(folder / "model")
    store = Store(folder / "store.zarr")
    store.create()
    model = resolve_model(parse_name(str(folder / "model")), "float32", "cpu", store.catalog)
    model.register(store.catalog)

    radius = max(1, (views - 1).bit_length() // 2 + 1)
    examples = tuple(
        Example(tuple(f"w{row}.{i}" for i in range(2 * radius + 1)), radius, str(LABELS[row]))
        for row in range(ROWS)
    )
    task = Task("task", examples[:TRAIN], examples[TRAIN:-TEST], examples[-TEST:])
    (folder / "task").mkdir()
    for split in SPLITS:
        write_examples(folder / "task" / f"{split}.tsv", getattr(task, split))

    # Words that differ everywhere, and a target that is never masked, make every row distinct.
    digits = (f"{number:0{2 * radius}b}" for number in range(views))
    names = [f"keep:{d[:radius]}1{d[radius:]}" for d in digits]
    sizes = {View(perturbations.parse(name), "last"): TRAIN for name in names}
    rowset = RowSet.of(task, model.encoder, sizes)
    scales = np.ones((ROWS, LAYERS), np.float32)
    with store.features.writer(model.encoder, rowset.sentences) as writer:
        for seed, rows in enumerate(rowset.rows.values()):
            writer.append(
                rowset.keys[rows], Rows(view(seed).numpy(), scales), [Origin("", 0, "last")] * ROWS
            )
    flags = {"model": folder / "model", "store": store.root, "perturb": ",".join(names)}
    return [str(folder / "task"), *(f"--{name}={value}" for name, value in flags.items())]
