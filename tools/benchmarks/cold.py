"""A 9-player game of mBERT on German noun case from an empty store, against a transformers loop."""

import tempfile
from pathlib import Path

from rich.filesize import decimal

from benchmarks.encoding import PlainLoop
from benchmarks.timing import MBERT, Options, disk, seconds, show, sweep
from morphstore.study.loading import load_study
from morphstore.study.selection import load_tasks

# What docs/performance.md recommends.
_TRAIN_SIZE = 600
_FLAGS = {
    "shapley": "positions",
    "coalitions": 64,
    "extract": "stream",
    "train_size": _TRAIN_SIZE,
    "protocol": "paper",
}


def measure(options: Options) -> None:
    (task,) = load_tasks(load_study(options.german, {}))
    examples = [task.examples[i] for split in task.splits(_TRAIN_SIZE) for i in split]
    plain = seconds(PlainLoop().encode, examples)
    with tempfile.TemporaryDirectory() as store:
        run = sweep(options.german, model=MBERT, store=store, **_FLAGS)
        note = f"{decimal(disk(Path(store)))} on disk, peak {decimal(run.memory)}"
    show("morphstore", f"{run.seconds / 60:.1f} min", note)
    note = f"512 times {plain:.0f} s of encoding; {512 * plain / run.seconds:.0f} times as long"
    show("transformers in float32", f"{512 * plain / 60:.0f} min", note)
