"""Encoding with a random model of mBERT's shape, beside a transformers loop and the floor."""

import tempfile
from collections import deque
from functools import partial
from pathlib import Path

from benchmarks.encoding import rows_of
from benchmarks.english import model_of
from benchmarks.loops import Loop

from gpu import language
from gpu.bench import Bench
from morphstore.encoders.forward import Encoder
from morphstore.encoders.requests import Request, Requests

_UNIT, _GOAL = "rows a second", 60_000
_BATCHES = (4096, 8192, 16384, 32768, 65536)  # the loop's, in tokens
_LIMIT = 0.06  # by which two passes in bfloat16 may differ, as when a model loads


def measure(bench: Bench) -> None:
    shape, count = bench.sizes.shape, bench.sizes.sentences
    examples = language.examples(count, seed=0)
    requests = Requests.of([Request(e.words, e.anchor, "last") for e in examples])
    with tempfile.TemporaryDirectory() as name:
        model = str(language.write_model(Path(name, "model"), shape))
        encoder = Encoder(model_of(model, "bfloat16", Path(name, "store.zarr")), bench.device)
        loop = Loop(model, "bfloat16", causal=False, device=bench.device)

    def encode() -> None:
        deque(encoder.encode(requests), 0)

    note = "with tokenising each word, and whatever torch does for a new shape"
    bench.record("morphstore, the first time", count / bench.seconds(encode), _UNIT, note)
    tokens = int(encoder.aligner.align(requests).ids.sizes.sum())
    note = f"{count:,} sentences of {tokens / count:.0f} tokens, {type(encoder.forward).__name__}"
    own = bench.record("morphstore", count / bench.warm_seconds(encode), _UNIT, note, _GOAL)

    with bench.part("floor"):
        weights = (shape.layers - 1) * 12 * shape.dim**2
        floor = count * bench.arithmetic / (2 * weights * tokens)
        bench.record("floor", floor, _UNIT, f"morphstore reaches {own / floor:.0%}")
    with bench.part("agreement"):
        expected = loop.encode(examples, max(_BATCHES)).float()
        error = float((rows_of(encoder, requests) - expected).norm() / expected.norm())
        bench.record("the rows differ from transformers' by", 100 * error, "per cent")
        if not error <= _LIMIT:
            raise RuntimeError(f"The rows differ from transformers' by more than {_LIMIT:.0%}.")
    with bench.part("transformers"):
        seconds = {n: bench.warm_seconds(partial(loop.encode, examples, n)) for n in _BATCHES}
        size = min(seconds, key=seconds.__getitem__)
        note = f"in bfloat16, sorted by length, at best with batches of {size:,} tokens"
        plain = bench.record("transformers", count / seconds[size], _UNIT, note)
        bench.record("morphstore against transformers", own / plain, "times")
