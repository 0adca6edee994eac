"""A cold sweep of English noun number, against a transformers loop, nnsight and the floor."""

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

import morphstore
from benchmarks import english, floors
from benchmarks.loops import Loop, Peer, best_batch
from benchmarks.timing import MBERT, Options, in_turns, seconds, show
from morphstore.encoders.forward import Encoder
from morphstore.encoders.identity import Model
from morphstore.encoders.requests import Request
from morphstore.tasks.examples import Example
from morphstore.views import perturbations

_SIZE = 600
_BATCH_TOKENS = 1024  # where the search for the loop's best begins
_COMPARED, _VIEWS = 8, ("none", "targ", "l2", "r2")  # examples, each in every view
_OWN, _LOW = "morphstore", "its lowest quarter"


def rows_of(encoder: Encoder, requests: Sequence[Request]) -> Tensor:
    indices, batches = zip(*encoder.encode(requests), strict=True)
    return torch.cat(batches)[np.argsort(np.concatenate(indices))]


def measure(options: Options) -> None:
    loops = [Loop, Peer] if find_spec("nnsight") else [Loop]
    if Peer not in loops:
        show(Peer.name, "not installed", "pip install nnsight")
    for name in options.models or (english.GPT2, english.SMOL, MBERT):
        with tempfile.TemporaryDirectory() as folder:
            model = english.model_of(name, english.precision(), Path(folder, "store.zarr"))
            _race(name, model, loops, options, Path(folder))


def _race(name: str, model: Model, loops: list[type[Loop]], options: Options, folder: Path) -> None:
    """Every side loads the model. Only morphstore stores its rows and trains probes as well."""
    precision, causal = english.precision(), model.encoder.causal
    sizes = {folder / "least": english.LEAST, folder / "task": options.size or _SIZE}
    tasks = {task: english.write_sample(options, size, task) for task, size in sizes.items()}
    examples, loop = tasks[folder / "task"], Loop(name, precision, causal)
    tokens = loop.tokens(examples)
    print(f"  {name} in {precision}: {len(examples):,} examples, {tokens:,} tokens", flush=True)
    _compare(model, [kind(name, precision, causal) for kind in loops], examples[:_COMPARED])
    batch = best_batch(partial(seconds, loop.encode, examples), _BATCH_TOKENS)
    weights = sum(w.numel() for n, w in loop.network.named_parameters() if _is_in_a_block(n))
    del loop

    def swept(task: Path, **flags: Any) -> None:
        flags |= {"precision": precision, "device": "cpu", "pooling": "last", "protocol": "paper"}
        with tempfile.TemporaryDirectory() as store:
            morphstore.sweep(task, model=name, store=store, **flags)

    def looped(kind: type[Loop], task: Path) -> None:
        kind(name, precision, causal).encode(tasks[task], batch)

    top = (model.encoder.layers - 1) // 4
    sides: dict[str, Callable[[Path], None]] = {
        _OWN: swept,
        _LOW: partial(swept, keep_layers=list(range(top + 1))),
        **{kind.name: partial(looped, kind) for kind in loops},
    }
    swept(folder / "least")  # for its imports
    start, whole = (
        in_turns({side: partial(seconds, run, task) for side, run in sides.items()}, options.rounds)
        for task in tasks
    )
    for side in sides:
        ratios = partial(english.ratios, (whole[side], whole[_OWN]), (start[side], start[_OWN]))
        note = f"{start[side]:.1f} s is start-up"
        if side == _LOW:
            note += f"; layers 0-{top} take " + ratios("{:.0%} of the time")
        elif side != _OWN:
            note += f"; {batch:,} tokens a batch; morphstore is " + ratios("{:.2f} times as fast")
        show(side, f"{whole[side]:.1f} s", note)
    rate = floors.matmul_rate(getattr(torch, precision))
    note = f"every token through every block, at {rate / 1e9:.0f} GFLOP/s"
    show("floor", f"{2 * weights * tokens / rate:.1f} s", note)


def _compare(model: Model, loops: Sequence[Loop], examples: Sequence[Example]) -> None:
    """So a fast side that gave other rows would show."""
    views = [perturbations.parse(name) for name in _VIEWS]
    requests = [Request(*view.apply(example), "last") for example in examples for view in views]
    plain = Encoder(model, "cpu", plain=True)
    texts = english.masked([example for example in examples for _ in views], views, plain.mask)
    expected, rows = rows_of(plain, requests), {_OWN: rows_of(Encoder(model, "cpu"), requests)}
    rows |= {loop.name: loop.encode(texts, _BATCH_TOKENS) for loop in loops}
    for side, own in rows.items():
        largest = ((own - expected).norm(dim=2) / expected.norm(dim=2)).max()
        note = (
            f"the largest difference from the plain pass in {len(own)} rows, of a vector's length"
        )
        show(f"rows of {side}", f"{largest:.1e}", note)


def _is_in_a_block(name: str) -> bool:
    return any(part.isdigit() for part in name.split("."))
