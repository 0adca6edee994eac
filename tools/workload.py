"""Generated rows of mBERT's shape, in memory and as a store that a sweep can read."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from morphstore.encoders.identity import resolve_model
from morphstore.probes.spec import Pool, Probe, ProbeSpec, Split
from morphstore.store.root import Store
from morphstore.store.rows import Rows
from morphstore.store.segment import Origin
from morphstore.study.rowset import RowSet
from morphstore.tasks import perturbations
from morphstore.tasks.keys import View
from morphstore.tasks.task import SPLITS, Example, Task
from morphstore.tasks.tsv import write_examples

LAYERS, DIM, CLASSES = 13, 768, 4
TRAIN, DEV, TEST = 2000, 200, 200
ROWS = TRAIN + DEV + TEST
LABELS = (np.arange(ROWS) % CLASSES).astype(np.int32)

# Probes then score about 0.75 and stop after about 20 epochs, as they do on German noun case.
_SIGNAL = 0.016


def view(seed: int) -> NDArray[np.float16]:
    chance = np.random.default_rng(seed)
    centres = _SIGNAL * chance.standard_normal((CLASSES, 1, DIM), np.float32)
    noise = chance.standard_normal((ROWS, LAYERS, DIM), np.float32)
    return np.asarray(noise + centres[LABELS], np.float16)


def own_features(count: int, max_epochs: int = ProbeSpec.max_epochs) -> tuple[Pool, list[Probe]]:
    """Default probes, each on a view of its own."""
    pool = Pool(np.concatenate([view(seed) for seed in range(count)]))
    parts = np.split(np.arange(ROWS, dtype=np.int32), [TRAIN, TRAIN + DEV])
    probes = []
    for seed in range(count):
        train, dev, test = (Split(part + seed * ROWS, LABELS[part]) for part in parts)
        spec = ProbeSpec(tuple(range(LAYERS)), max_epochs=max_epochs, seed=seed)
        probes.append(Probe(spec, CLASSES, train, dev, test))
    return pool, probes


def write_study(folder: Path, views: int) -> list[str]:
    """Write a task and a store with that many views, which share no row. Return the study."""
    from transformers import BertConfig

    BertConfig(num_hidden_layers=LAYERS - 1, hidden_size=DIM).save_pretrained(folder / "model")
    store = Store(folder / "store.zarr")
    store.create()
    model = resolve_model(str(folder / "model"), "float32", "cpu", store.catalog)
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
                rowset.keys[rows], Rows(view(seed), scales), [Origin("", 0, "last")] * ROWS
            )
    flags = {"model": folder / "model", "store": store.root, "perturb": ",".join(names)}
    return [str(folder / "task"), *(f"--{name}={value}" for name, value in flags.items())]
