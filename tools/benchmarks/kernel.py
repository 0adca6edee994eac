"""The CPU kernel against batched PyTorch and the arithmetic floor, for one probe and one epoch."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
import workload
from baseline import BatchedProbes
from workload import DEV, DIM, LAYERS, TRAIN

from benchmarks import floors
from benchmarks.timing import Options, in_turns, seconds, show
from morphstore.probes.backends import TorchBackend
from morphstore.probes.cpu import CpuBackend
from morphstore.probes.spec import Backend, Outcome, Pool, Probe, ProbeSpec, Split

PROBES = 8
_TAGS = 1500
# A train row goes through three products with the first layer, and the mix and its gradient.
_PRODUCTS = 2 * (3 * TRAIN + DEV) * DIM * ProbeSpec(layers=()).hidden
_MIX = 2 * (2 * TRAIN + DEV) * DIM * LAYERS


def epoch_seconds(pool: Pool, probes: list[Probe], backend: Backend | None = None) -> float:
    """From initial weights to the test score, over the epochs that were run."""
    outcomes: dict[int, Outcome] = {}
    start = time.perf_counter()
    (backend or CpuBackend()).train(pool, probes, outcomes.__setitem__)
    return (time.perf_counter() - start) / sum(outcome.epochs for outcome in outcomes.values())


def _few(split: Split) -> Split:
    """As many examples, on eight rows that stay in L2."""
    return Split(split.rows % 8, split.labels)


def _baseline(probes: BatchedProbes) -> float:
    return seconds(probes.epoch) / probes.count


def _tagging(probe: Probe, head: str) -> Probe:
    """As many classes as a language has full morphological tags."""
    train, dev, test = (Split(s.rows, s.rows % _TAGS) for s in (probe.train, probe.dev, probe.test))
    return Probe(replace(probe.spec, head=head, max_epochs=3), _TAGS, train, dev, test)


def _many_classes(pool: Pool, probes: list[Probe], head: str, rounds: int) -> None:
    """The torch backend trains one probe at a time, on all cores."""
    own = [_tagging(probe, head) for probe in probes]
    sides: dict[str, Callable[[], float]] = {
        "kernel": partial(epoch_seconds, pool, own),
        "torch": partial(epoch_seconds, pool, own[:1], TorchBackend(device="cpu")),
    }
    sides["torch"]()  # its first optimiser imports much of torch
    medians = in_turns(sides, rounds)
    ratio = f"{medians['torch'] / medians['kernel']:.1f} times as fast as the torch backend"
    show(f"{_TAGS:,} classes, {head}", f"{1000 * medians['kernel']:.1f} ms", ratio)


def measure(options: Options) -> None:
    pool, probes = workload.own_features(PROBES, max_epochs=20)
    sides: dict[str, Callable[[], float]] = {"kernel": partial(epoch_seconds, pool, probes)}
    cached = [replace(p, train=_few(p.train), dev=_few(p.dev)) for p in probes]
    sides["cached"] = partial(epoch_seconds, pool, cached)
    for name in ("float32", "bfloat16"):
        batched = BatchedProbes(torch.from_numpy(pool.values), getattr(torch, name))
        batched.epoch()
        sides[f"PyTorch in {name}"] = partial(_baseline, batched)
        if name == "float32" or floors.has_bfloat16():
            sides[name] = partial(floors.matmul_rate, getattr(torch, name))
    stored = torch.from_numpy(pool.values).view(torch.int32)
    sides["reading"] = lambda: seconds(stored.amax) / PROBES * (TRAIN + DEV) / workload.ROWS
    medians = in_turns(sides, 3 * options.rounds)

    rates = {name: medians.pop(name) for name in ("float32", "bfloat16") if name in medians}
    floor = _PRODUCTS / max(rates.values()) + _MIX / rates["float32"]
    kernel, in_cache, reading = (medians.pop(name) for name in ("kernel", "cached", "reading"))
    show(f"kernel, {CpuBackend().build}", f"{1000 * kernel:.2f} ms")
    for name, taken in medians.items():
        show(name, f"{1000 * taken:.2f} ms", f"the kernel is {taken / kernel:.1f} times as fast")
    basis = ", ".join(f"{rate / 1e9:.0f} GFLOP/s in {name}" for name, rate in rates.items())
    show("floor", f"{1000 * floor:.2f} ms", f"the kernel reaches {floor / kernel:.0%}; {basis}")
    show(
        "the kernel on cached rows",
        f"{1000 * in_cache:.2f} ms",
        f"{floor / in_cache:.0%} of the floor",
    )
    show("reading the rows once", f"{1000 * reading:.2f} ms", "in order, with no arithmetic")
    for head in ("mlp50", "linear"):
        _many_classes(pool, probes, head, options.rounds)
