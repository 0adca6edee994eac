"""`sweep --dry-run` of the first paper's Shapley study, on generated tasks and narrow rows."""

import tempfile
from pathlib import Path

import ledgers
import numpy as np
from rich.filesize import decimal

from benchmarks.timing import Options, show, sweep
from morphstore.run.rows.rowset import RowSet
from morphstore.run.units import needs_of
from morphstore.store.rows import Rows
from morphstore.store.segment import Origin
from morphstore.study.grid import load_grids
from morphstore.study.loading import load_study

_TASKS, _ROWS = 247, 10_000_000
_SEGMENT_ROWS = 26_000  # as mBERT's segments hold


def write_rows(tasks: Path, flags: dict[str, object], count: int) -> int:
    """Of zeros, for whole tasks, until there are so many. Returns how many there are."""
    study, written = load_study(tasks, flags), 0
    store = study.open_store()
    store.create()
    for grid in load_grids(study, store):
        model = grid.learner.model
        assert model is not None
        model.register(store.catalog)
        if written < count:
            encoder = model.encoder
            rowset = RowSet.of(grid.task, encoder, needs_of(grid.learner, grid.conditions)[0])
            for start in range(0, len(rowset.keys), _SEGMENT_ROWS):
                keys = rowset.keys[start : start + _SEGMENT_ROWS]
                rows = Rows.empty(len(keys), encoder.layers, encoder.dim)
                rows.values[:] = np.float16(0)
                with store.features.writer(encoder, rowset.sentences) as writer:
                    writer.append(keys, rows, [Origin("", 0, "last")] * len(keys))
            written += len(rowset.keys)
    return written


def measure(options: Options) -> None:
    from transformers import BertConfig

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        tasks = [ledgers.write_task(folder / "tasks" / f"task{n:03}") for n in range(_TASKS)]
        for model in "ab":
            config = BertConfig(num_hidden_layers=1, hidden_size=2, num_attention_heads=1)
            config.update({"name": model})
            config.save_pretrained(folder / model)
        flags: dict[str, object] = {"model": f"{folder / 'a'},{folder / 'b'}", "dry_run": True}
        flags |= {"store": folder / "store.zarr", "shapley": "positions", "precision": "float32"}
        rows = write_rows(folder / "tasks", flags, _ROWS)
        for title, own in (("one task", tasks[0]), (f"{_TASKS} tasks", folder / "tasks")):
            run = sweep(own, **flags)
            note = f"2 models, {rows:,} rows in the store, peak {decimal(run.memory)}"
            show(title, f"{run.seconds:.1f} s", note)
