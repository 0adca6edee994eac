"""Encoding in int8, against float32 and bfloat16: its speed, and how far its rows move."""

import tempfile
from functools import partial
from pathlib import Path

import torch

from benchmarks import english, floors
from benchmarks.encoding import rows_of
from benchmarks.timing import MBERT, Options, in_turns, seconds, show
from morphstore import _core
from morphstore.encoders.forward import Encoder
from morphstore.encoders.requests import Request
from morphstore.tasks.read.tsv import read_examples
from morphstore.views import perturbations

_SIZE = 300
_VIEWS = [perturbations.parse(name) for name in ("none", "targ")]


def measure(options: Options) -> None:
    examples = read_examples(options.english / "train.tsv")[: options.size or _SIZE]
    requests = [Request(*_VIEWS[n % 2].apply(own), "last") for n, own in enumerate(examples)]
    for name in options.models or (MBERT, english.GPT2, english.SMOL):
        print(f"  {name}: {len(requests)} English sentences, half with the target masked")
        _race(name, requests, options.rounds)


def _race(name: str, requests: list[Request], rounds: int) -> None:
    """Loading is not timed."""
    precisions = ["float32", *["bfloat16"] * floors.has_bfloat16(), "int8"]
    with tempfile.TemporaryDirectory() as store:
        encoders = {p: Encoder(english.model_of(name, p, Path(store)), "cpu") for p in precisions}
    rows = {}

    def encode(precision: str) -> None:
        rows[precision] = rows_of(encoders[precision], requests)

    taken = in_turns({p: partial(seconds, encode, p) for p in precisions}, rounds)
    true = rows["float32"]
    for precision, own in taken.items():
        note = f"int8 is {own / taken['int8']:.2f} times as fast"
        if precision == "int8":
            note = f"with the {_core.int8_builds()[0]} build"
        show(precision, f"{len(requests) / own:.1f} rows/s", note)
        if precision != "float32":
            errors = ((rows[precision] - true).norm(dim=2) / true.norm(dim=2)).mean(0)
            cosines = torch.cosine_similarity(rows[precision], true, dim=2).mean(0)
            worst = f"{errors.max():.1%} in layer {errors.argmax()}"
            note = f"at most {worst}; a layer's mean cosine is at least {cosines.min():.4f}"
            show("  from float32's rows", f"{errors[1:].mean():.1%}", note)
