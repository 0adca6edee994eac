"""Builds and drives tests/native/runner.cpp, under sanitizers or qemu."""

import functools
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from morphstore import _core
from morphstore.probes.spec import Outcome

ROOT = Path(__file__).parents[2]

# Where the processor lacks either AVX-512 build, the ASan runner emulates both.
EMULATES_AVX512 = sys.platform == "linux" and not _core.builds().get("avx512_bf16", True)

EMULATES_CUDA = sys.platform == "linux"  # the fibers need its ucontext

# Unoptimised, they compile in a third of the time, and check every access that the source makes.
_SANITIZERS = {
    "asan": "-O0 -fsanitize=address,undefined -fno-sanitize-recover=all",
    "tsan": "-O0 -fsanitize=thread",
}
_CUDA_CHUNK = 32
_CROSS = "aarch64-linux-gnu-g++"


def lack(reason):
    """Skip, except where MORPHSTORE_TEST_STRICT says that every tool is installed."""
    stop = pytest.fail if os.environ.get("MORPHSTORE_TEST_STRICT") else pytest.skip
    stop(reason)


def need(tool, why):
    return shutil.which(tool) or lack(f"{why} needs {tool}")


@functools.cache
def command(kind):
    """How to start the runner of a kind: asan (with UBSan), tsan or qemu."""
    folder = ROOT / "build" / f"runner-{kind}"
    # The standard headers are then read once. CMake leaves out the kernels, which have own flags.
    options = {"MORPHSTORE_MODULE": "OFF", "MORPHSTORE_RUNNER": "ON", "CMAKE_UNITY_BUILD": "ON"}
    prefix = []
    if kind == "qemu":
        need(_CROSS, "the NEON build")
        need("qemu-aarch64", "the NEON build")
        prefix = ["qemu-aarch64"]
        options |= {
            "CMAKE_SYSTEM_NAME": "Linux",
            "CMAKE_CXX_COMPILER": _CROSS,
            "CMAKE_BUILD_TYPE": "Release",
            "CMAKE_EXE_LINKER_FLAGS": "-static",
        }
    else:
        options["CMAKE_CXX_FLAGS"] = _SANITIZERS[kind]
        options["MORPHSTORE_EMULATE_AVX512"] = "ON" if kind == "asan" and EMULATES_AVX512 else "OFF"
        # Always, since ASan cannot see what the real instructions read and write.
        options["MORPHSTORE_EMULATE_AMX"] = "ON" if kind == "asan" else "OFF"
        options["MORPHSTORE_EMULATE_CUDA"] = "ON" if kind == "asan" and EMULATES_CUDA else "OFF"
        # Older sanitizers crash on the wider address randomisation of newer kernels.
        fixed = ["setarch", platform.machine(), "-R"]
        if shutil.which("setarch") and not subprocess.run([*fixed, "true"]).returncode:
            prefix = fixed
    build(folder, options, "runner")
    return [*prefix, folder / "runner"]


def configure(folder, options, **environment):
    need("cmake", "building test code")
    need("ninja", "building test code")
    options = {"MORPHSTORE_WERROR": os.environ.get("MORPHSTORE_WERROR", "OFF"), **options}
    defines = [f"-D{name}={value}" for name, value in options.items()]
    command = ["cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", *defines]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def build(folder, options, target):
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):  # against the other test process
        done = configure(folder, options)
        if done.returncode == 0:
            command = ["cmake", "--build", folder, "--target", target]
            done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def module_options():
    """For building an extension module for this Python."""
    import pybind11

    return {"Python_EXECUTABLE": sys.executable, "pybind11_DIR": pybind11.get_cmake_dir()}


def start(kind, arguments, arrays):
    blobs = (b"" if a is None else np.ascontiguousarray(a).tobytes() for a in arrays)
    data = b"".join(len(blob).to_bytes(8, "little") + blob for blob in blobs)
    line = [*command(kind), *map(str, arguments)]
    return subprocess.run(line, input=data, capture_output=True, timeout=120)


def run(kind, arguments, arrays):
    """Yield the bytes of each output array. Anything that a sanitizer prints is a failure."""
    done = start(kind, arguments, arrays)
    assert (done.returncode, done.stderr) == (0, b""), f"{done.returncode}: {done.stderr.decode()}"
    at = 0
    while at < len(done.stdout):
        size = int.from_bytes(done.stdout[at : at + 8], "little")
        yield done.stdout[at + 8 : at + 8 + size]
        at += 8 + size


def call_arrays(pool, probes, multiple=1):
    """Each layer is padded with zeros to a `multiple` of values."""
    _, layers, dim = pool.values.shape
    values = np.pad(pool.values, ((0, 0), (0, 0), (0, -dim % multiple)))
    yield from (np.int32([layers, dim, values.itemsize, values.shape[2]]), values, pool.scales)
    yield np.int32(len(probes))
    for probe in probes:
        s = probe.spec
        yield np.int32(
            [s.hidden, probe.classes, s.batch_size, s.max_epochs, s.seed, s.concat, s.relu]
        )
        yield from (np.float32([s.dropout, s.lr]), np.int32(s.layers), probe.layer_scales)
        for split in (probe.train, probe.dev, probe.test):
            yield from (split.rows, split.labels)


def mma_count(pool, probe):
    """How many tensor-core instructions the emulated CUDA kernel issues for a probe."""
    *_, count = run("asan", ["count", "cuda", 1], call_arrays(pool, [probe], _CUDA_CHUNK))
    return int.from_bytes(count, "little")


def train(kind, build, pool, probes, threads):
    arrays = call_arrays(pool, probes, _CUDA_CHUNK if build == "cuda" else 1)
    outputs = run(kind, ["train", build, threads], arrays)
    outcomes = []
    for probe in probes:
        predictions, loss, shares, dev_loss, dev_correct, weights, moments, logits, counts = (
            np.frombuffer(next(outputs), code) for code in "ifffifffi"
        )
        epochs, best = counts
        curves = dev_loss[:epochs], dev_correct[:epochs]
        logits = logits.reshape(-1, probe.classes)
        outcomes.append(
            Outcome(predictions, loss, shares, *curves, best, 0.0, weights, moments, logits)
        )
    return outcomes
