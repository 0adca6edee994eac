"""Streamed `sides` games of a small model, on some generated tasks and on ten times as many."""

import tempfile
from itertools import product
from pathlib import Path

import ledgers
import workload
from rich.filesize import decimal

from benchmarks.timing import Options, show, sweep

_TASKS = 4


def measure(options: Options) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        runs = ["".join(run) for size in (1, 2, 3) for run in product(ledgers.LETTERS, repeat=size)]
        pieces = [*runs, *(f"##{run}" for run in runs)]
        shape = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 1}
        workload.write_model(folder / "model", pieces, num_hidden_layers=2, **shape)
        for count in (_TASKS, 10 * _TASKS):
            for number in range(count):
                ledgers.write_task(folder / str(count) / f"task{number}")
            flags = {"model": folder / "model", "store": folder / f"{count}.zarr"}
            run = sweep(folder / str(count), **flags, shapley="sides", extract="stream")
            note = f"{run.seconds / count:.2f} s a task, peak {decimal(run.memory)}"
            show(f"{count} tasks", f"{run.seconds:.1f} s", note)
