"""Every way to run a native kernel, for the conformance suite."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import pytest

from morphstore import _core
from morphstore.probes.cpu import CpuBackend
from support import gpu, oracle, runner


@dataclass(frozen=True)
class Trainer:
    train: Callable  # (pool, probes, threads) -> outcomes
    rounding: str | None  # of the operands of the first layer's products: bf16, cuda or none


def outcomes_of(backend, pool, probes):
    outcomes = {}
    backend.train(pool, probes, outcomes.__setitem__)
    return [outcomes[index] for index in range(len(probes))]


def _in_process(build, pool, probes, threads):
    return outcomes_of(CpuBackend(threads, build), pool, probes)


def _on_gpu(backend, pool, probes, threads):
    return outcomes_of(replace(backend(), workers=threads), pool, probes)


EMULATED = Trainer(partial(_on_gpu, gpu.emulated_backend), "cuda")


def _emulated_under_ubsan(pool, probes, threads):
    return runner.train("asan", "cuda", oracle.in_float16(pool), probes, threads)


def _param(name, build, train, usable=True):
    skip = pytest.mark.skipif(not usable, reason=f"this machine cannot run the {name} kernel")
    rounding = {"amx_bf16": "bf16", "avx512_bf16": "bf16", "cuda": "cuda"}.get(build)
    return pytest.param(Trainer(train, rounding), id=name, marks=skip)


def every_trainer():
    for build, usable in _core.builds().items():
        yield _param(build, build, partial(_in_process, build), usable)
        emulated = build == "amx_bf16" or (runner.EMULATES_AVX512 and build.startswith("avx512"))
        name = f"{build}-emulated-asan" if emulated else f"{build}-asan"
        yield _param(name, build, partial(runner.train, "asan", build), usable or emulated)
        yield _param(f"{build}-tsan", build, partial(runner.train, "tsan", build), usable)
    if "neon" not in _core.builds():
        yield _param("neon-qemu", "neon", partial(runner.train, "qemu", "neon"))
    yield _param("cuda-emulated", "cuda", EMULATED.train, runner.EMULATES_CUDA)
    yield _param("cuda-emulated-ubsan", "cuda", _emulated_under_ubsan, runner.EMULATES_CUDA)
    yield _param("cuda-hardware", "cuda", partial(_on_gpu, gpu.real_backend), gpu.present())
