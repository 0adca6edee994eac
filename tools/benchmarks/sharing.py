"""Four probes on each view: with one seed and four rates, and with four seeds."""

from dataclasses import replace
from functools import partial

import workload

from benchmarks import kernel
from benchmarks.timing import Options, in_turns, show

_RATES = (0.0005, 0.001, 0.002, 0.004)


def measure(options: Options) -> None:
    pool, own = workload.own_features(kernel.PROBES, max_epochs=10)
    sides = {}
    for name, seeds in {
        "sharing their batches": [0] * 4,
        "each in its own order": range(4),
    }.items():
        grid = list(zip(_RATES, seeds, strict=True))
        probes = [replace(p, spec=replace(p.spec, lr=lr, seed=s)) for p in own for lr, s in grid]
        sides[name] = partial(kernel.epoch_seconds, pool, probes)
    for name, taken in in_turns(sides, 3 * options.rounds).items():
        show(name, f"{1000 * taken:.2f} ms")
