"""int8 against float16, with distil-mBERT on five whole tasks."""

import tempfile
from pathlib import Path

from rich.filesize import decimal

import morphstore
from benchmarks.timing import DISTIL, Options, disk, show

_TASKS = (
    "case_noun/German",
    "case_noun/Hungarian",
    "case_noun/Turkish",
    "gender_adj/Polish",
    "tense_verb/Polish",
)


def measure(options: Options) -> None:
    tasks, scores, sizes = [options.tasks / name for name in _TASKS], [], []
    for storage in ("float16", "int8"):
        with tempfile.TemporaryDirectory() as store:
            probes = morphstore.sweep(
                tasks, model=DISTIL, store=store, storage=storage, device="cpu"
            )
            sizes.append(disk(Path(store, "features")))
        scores.append(100 * probes.groupby("task")["test_accuracy"].mean())
        show(storage, decimal(sizes[-1]), f"mean accuracy {scores[-1].mean():.2f}")
    moves = scores[1] - scores[0]
    note = f"{moves.mean():+.2f} points; tasks from {moves.min():+.2f} to {moves.max():+.2f}"
    show("int8 against float16", f"{sizes[1] / sizes[0]:.1%}", note)
