"""The protocol for tasks below the papers' sizes. docs/method.md states it.

There an epoch is a step or two, and a few dev examples reach their best accuracy before the probe
has learnt anything. So the probe takes a set number of steps, and dev chooses nothing.
"""

import math
from dataclasses import replace

import numpy as np

from morphstore.probes.spec import Probe, Split

# Part of its results' keys. Raise the number when the same rows and spec would give another result.
NAME = "small-1"

PAPER_TRAIN, PAPER_DEV = 2000, 200
# What the papers' 2,000 examples take in 20 epochs, by which dev accuracy has mostly levelled off.
_STEPS, _PASSES = 320, 20


def applies(protocol: str, train: int, dev: int) -> bool:
    return protocol == "auto" and (train < PAPER_TRAIN or dev < PAPER_DEV)


def in_one_run(probe: Probe) -> Probe:
    """One epoch over a repeated train split. No backend can then stop early or choose an epoch."""
    spec, (rows, labels) = probe.spec, (probe.train.rows, probe.train.labels)
    batch = min(spec.batch_size, len(rows))
    passes = min(max(math.ceil(_STEPS * batch / len(rows)), _PASSES), spec.max_epochs)
    return replace(
        probe,
        spec=replace(spec, batch_size=batch, max_epochs=1),
        train=Split(np.tile(rows, passes), np.tile(labels, passes)),
        passes=passes,
    )
