"""Every way to run a native kernel, for the conformance suite."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pytest

from morphstore import _core
from morphstore.probes.cpu import CpuBackend
from support import runner


@dataclass(frozen=True)
class Trainer:
    train: Callable  # (pool, probes, threads) -> outcomes
    bfloat16: bool  # whether it rounds the operands of the first layer's products


def outcomes_of(backend, pool, probes):
    outcomes = {}
    backend.train(pool, probes, outcomes.__setitem__)
    return [outcomes[index] for index in range(len(probes))]


def _in_process(build, pool, probes, threads):
    return outcomes_of(CpuBackend(threads, build), pool, probes)


def _param(name, build, train, usable=True):
    skip = pytest.mark.skipif(not usable, reason=f"this processor cannot run the {build} build")
    return pytest.param(Trainer(train, build.endswith("bf16")), id=name, marks=skip)


def every_trainer():
    for build, usable in _core.builds().items():
        yield _param(build, build, partial(_in_process, build), usable)
        emulated = runner.EMULATES_AVX512 and build.startswith("avx512")
        name = f"{build}-emulated-asan" if emulated else f"{build}-asan"
        yield _param(name, build, partial(runner.train, "asan", build), usable or emulated)
        yield _param(f"{build}-tsan", build, partial(runner.train, "tsan", build), usable)
    if "neon" not in _core.builds():
        yield _param("neon-qemu", "neon", partial(runner.train, "qemu", "neon"))
