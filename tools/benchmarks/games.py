"""Encoding the games of English noun number, against the morphstore that --against names."""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks import english
from benchmarks.timing import Options, in_turns, process, show

_SIZE = 400
# Of the size. A causal model has eight times as many views in the second.
_SHARES = {"sides": 1, "positions": 1 / 3}


def measure(options: Options) -> None:
    if not options.against:
        show("another morphstore", "not given", "name its executable with --against")
        return
    programs = {"this": None, "other": options.against}
    for model in options.models or (english.GPT2, english.SMOL):

        def timed(program: Path | None, task: Path, model: str = model, **flags: str) -> float:
            flags |= {"model": model, "precision": english.precision(), "pooling": "last"}
            with tempfile.TemporaryDirectory() as store:
                return process("extract", task, program, store=store, **flags).seconds

        print(f"  {model} in {english.precision()}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            english.write_sample(options, english.LEAST, least := Path(folder, "least"))
            # The first run may have to read the programs and the model from disk.
            start = {n: min(timed(own, least) for _ in range(2)) for n, own in programs.items()}
            show("start-up", f"{start['this']:.1f} s", f"the other takes {start['other']:.1f} s")
            for game, share in _SHARES.items():
                size, task = round(share * (options.size or _SIZE)), Path(folder, game)
                count = len(english.write_sample(options, size, task))
                sides = {n: partial(timed, own, task, shapley=game) for n, own in programs.items()}
                this, other = in_turns(sides, options.rounds).values()
                times = (other, this), (start["other"], start["this"])
                note = f"the other takes {other:.1f} s; this is "
                note += english.ratios(*times, "{:.2f} times as fast")
                show(f"{game}, {count:,} examples", f"{this:.1f} s", note)
