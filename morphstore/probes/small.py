"""The protocol for tasks below the papers' sizes. docs/method.md states it.

There an epoch is a step or two, and a few dev examples reach their best accuracy before the probe
has learnt anything. So the probe takes a set number of steps, and dev chooses nothing.
"""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from morphstore.probes.spec import Probe, ProbeSpec, Split

# Part of its results' keys. Raise the number when the same rows and spec would give another result.
NAME = "small-1"

PAPER_TRAIN, PAPER_DEV = 2000, 200
# What the papers' 2,000 examples take in 20 epochs, by which dev accuracy has mostly levelled off.
_STEPS, _EPOCHS = 320, 20


def applies(protocol: str, train: int, dev: int) -> bool:
    return protocol == "auto" and (train < PAPER_TRAIN or dev < PAPER_DEV)


def in_one_run(probe: Probe) -> Probe:
    """All its epochs as one, over a repeated train split. No backend can then choose an epoch."""
    spec, train = probe.spec, probe.train
    # A handful of examples fill the usual batch, or dropout's noise would swamp each step.
    copies = max(min(spec.batch_size, ProbeSpec.batch_size) // len(train.rows), 1)
    size = copies * len(train.rows)
    batch = min(spec.batch_size, size)
    epochs = min(max(math.ceil(_STEPS * batch / size), _EPOCHS), spec.max_epochs)
    return replace(
        probe,
        spec=replace(spec, batch_size=batch, max_epochs=1),
        train=_repeated(train, copies * epochs),
        joined_epochs=epochs,
    )


@lru_cache(maxsize=4)  # the probes of one view share it, in memory and on a GPU
def _repeated(split: Split, times: int) -> Split:
    return Split(np.tile(split.rows, times), np.tile(split.labels, times))
