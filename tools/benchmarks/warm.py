"""A whole process that sweeps 512 coalitions from generated rows on disk, against the kernel."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import workload
from rich.filesize import decimal
from workload import DEV, DIM, LABELS, LAYERS, TEST, TRAIN

from benchmarks import kernel
from benchmarks.timing import Options, disk, evict, show, sweep
from morphstore.run.rows.rowset import RowSet
from morphstore.run.units import needs_of
from morphstore.store.root import Store
from morphstore.store.rows import Rows
from morphstore.store.segment import Origin
from morphstore.study.grid import load_grids
from morphstore.study.loading import load_study
from morphstore.tasks.examples import Example
from morphstore.tasks.read.tsv import write_examples
from morphstore.tasks.task import SPLITS

_GAME = "positions"


def write_study(folder: Path, views: np.ndarray) -> dict[str, object]:
    """Its rows lie on disk as `extract` would write them. Returns the study's flags."""
    from transformers import BertConfig

    BertConfig(num_hidden_layers=LAYERS - 1, hidden_size=DIM).save_pretrained(folder / "model")
    # With these numbers of words on each side, coalitions share rows as in German noun case.
    sides = np.random.default_rng(0).geometric(0.1, (len(LABELS), 2)).clip(max=20).tolist()
    examples = [
        Example(tuple(f"w{row}.{i}" for i in range(left + 1 + right)), left, str(LABELS[row]))
        for row, (left, right) in enumerate(sides)
    ]
    (folder / "task").mkdir()
    for split, start, size in zip(SPLITS, (0, TRAIN, TRAIN + DEV), (TRAIN, DEV, TEST), strict=True):
        write_examples(folder / "task" / f"{split}.tsv", examples[start : start + size])

    store = Store(folder / "store.zarr")
    store.create()
    flags = {
        "model": folder / "model",
        "store": store.root,
        "shapley": _GAME,
        "precision": "float32",
    }
    (grid,) = load_grids(load_study(folder / "task", flags), store)
    model = grid.learner.model
    assert model is not None
    model.register(store.catalog)
    rowset = RowSet.of(grid.task, model.encoder, needs_of(grid.learner, grid.conditions)[0])
    with store.features.writer(model.encoder, rowset.sentences) as writer:
        for members, _ in rowset.slabs(np.arange(len(rowset.keys)), 4096):
            values = views[rowset.first_view[members] % len(views), rowset.first_read[members]]
            rows = Rows(values, np.ones(values.shape[:2], np.float32))
            writer.append(rowset.keys[members], rows, [Origin("", 0, "last")] * len(members))
    return flags


def measure(options: Options) -> None:
    pool, probes = workload.own_features(kernel.PROBES)
    with tempfile.TemporaryDirectory() as name:
        folder, out = Path(name), Path(name, "results.csv")
        flags = write_study(folder, pool.values.reshape(kernel.PROBES, -1, LAYERS, DIM))
        size, source = disk(folder / "store.zarr"), "disk" if evict(folder) else "the page cache"
        rates = [kernel.epoch_seconds(pool, probes) for _ in range(options.rounds)]
        first = sweep(folder / "task", **flags, extract="never", out=out)
        rates += [kernel.epoch_seconds(pool, probes) for _ in range(options.rounds)]
        epochs = pd.read_csv(out)["epochs"]
        again = sweep(folder / "task", **flags)
    own, alone = first.seconds / epochs.sum(), float(np.median(rates))
    work = f"{len(epochs)} probes of {epochs.mean():.0f} epochs, {decimal(size)} from {source}"
    show("the process", f"{first.seconds:.1f} s", f"{work}, peak {decimal(first.memory)}")
    show("its probe and epoch", f"{1000 * own:.2f} ms", f"{alone / own:.0%} of the kernel's rate")
    show("the kernel's", f"{1000 * alone:.2f} ms")
    show("the same command again", f"{again.seconds:.1f} s")
