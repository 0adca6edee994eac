"""GPT-2's exact nine-player game on English noun number from an empty store, against the loop."""

import tempfile
from functools import partial
from itertools import product
from pathlib import Path

from rich.filesize import decimal

from benchmarks import english
from benchmarks.loops import Loop, best_batch
from benchmarks.timing import Options, disk, seconds, show, sweep
from morphstore.encoders.identity import SUBSTITUTE
from morphstore.views.perturbations import masking

# A causal model sees the target and the four players before it, and none of the four after.
_VIEWS = [masking([*kept, *[True] * 4]) for kept in product((True, False), repeat=5)]
_SAMPLE = 640  # sentences, on which the loop is timed
_BATCH_TOKENS = 1024


def measure(options: Options) -> None:
    precision = english.precision()
    for name in options.models or (english.GPT2,):
        with tempfile.TemporaryDirectory() as folder:
            task, store = Path(folder, "task"), Path(folder, "store.zarr")
            if not english.model_of(name, precision, Path(folder, "other.zarr")).encoder.causal:
                show(name, "is not causal")
                continue
            examples = english.write_sample(options, options.size, task)
            print(f"  {name} in {precision}: {len(examples):,} examples", flush=True)
            flags = {"precision": precision, "pooling": "last", "protocol": "paper"}
            run = sweep(task, model=name, store=store, shapley="positions", **flags)
            note = f"with its probes; {decimal(disk(store))} on disk, peak {decimal(run.memory)}"
            show("morphstore", f"{run.seconds:.0f} s", note)

        loop = Loop(name, precision, causal=True)
        sample = english.masked(examples[:_SAMPLE], _VIEWS, SUBSTITUTE)
        batch = best_batch(timed := partial(seconds, loop.encode, sample), _BATCH_TOKENS)
        tokens = sum(loop.tokens(english.masked(examples, [view], SUBSTITUTE)) for view in _VIEWS)
        plain = timed(batch) * tokens / loop.tokens(sample)
        note = (
            f"{plain / run.seconds:.1f} times as long, only to encode the {tokens:,} tokens of "
            f"{len(_VIEWS)} views; scaled from {len(sample)} sentences, {batch:,} tokens a batch"
        )
        show(loop.name, f"{plain:.0f} s", note)
