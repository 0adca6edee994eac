"""What the kernel may cost, as far as that shows without a GPU."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from support import runner
from support.problems import Shape, problem

from morphstore import _core
from morphstore.probes.cuda import discovery

# The product is unrolled for 7 chunks in flight (4 of a mix and 3 of rows), for float16 and int8,
# in training and scoring. Each chunk has a full group of 7 tiles and a short one of up to 6, and
# each tile takes two instructions. The gradient has one for each tile.
TENSOR_CORES = {"HMMA.16816.F32": 7 * 2 * 2 * (7 + 6) * 2, "HMMA.16816.F32.BF16": 7 + 6}

# Cards give shared memory out of L1 in steps, and the weights need all of L1 beyond this one.
SHARED_BYTES = 32 * 1024


def dump(binary, option):
    """What cuobjdump prints of each architecture's machine code."""
    runner.need("nvdisasm", "reading the kernel's code")
    command = [runner.need("cuobjdump", "reading the kernel's code"), option, binary]
    text = subprocess.check_output(command, text=True)
    parts = re.split(r"Fatbin elf code:\s+=+\s+arch = (sm_\d+)", text)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def assert_within_budgets(binary, architectures):
    resources, code = dump(binary, "--dump-resource-usage"), dump(binary, "--dump-sass")
    assert set(code) >= set(architectures)
    for name in architectures:
        used = {key: int(size) for key, size in re.findall(r"(\w+):(\d+)", resources[name])}
        opcodes = Counter(re.findall(r"\*/ +(?:@\S+ +)?([A-Z][\w.]+)", code[name]))
        spills = {op: count for op, count in opcodes.items() if op.startswith(("LDL", "STL"))}
        assert (used["STACK"], spills) == (0, {}), f"{name} spills"
        assert used["SHARED"] <= SHARED_BYTES, name
        assert {op: count for op, count in opcodes.items() if "MMA" in op} == TENSOR_CORES, name


def need_the_budgets_toolkit(version):
    """Each release of nvcc gives out registers in its own way."""
    if "13.0" not in version:
        runner.lack("the kernel's budgets are those of nvcc 13.0")


def test_the_installed_kernel_is_within_its_budgets():
    kernel = discovery.load_kernel() or runner.lack(f"_cuda is not built: {_core.WHY_NO_CUDA}")
    need_the_budgets_toolkit(kernel.BUILT_WITH)
    architectures = re.findall(r"sm_\d+", kernel.BUILT_WITH)
    assert architectures
    assert_within_budgets(kernel.__file__, architectures)


@pytest.mark.full
def test_every_default_architecture_compiles_with_no_warning_and_within_its_budgets():
    nvcc = runner.need("nvcc", "compiling the kernel")
    options = {"MORPHSTORE_CUDA": "ON", "MORPHSTORE_WERROR": "ON", **runner.module_options()}
    runner.build(Path("build").absolute(), options, "kernel_cuda")
    need_the_budgets_toolkit(subprocess.check_output([nvcc, "--version"], text=True))
    architectures = [f"sm_{number}" for number in (80, 86, 89, 90, 100, 120)]
    assert_within_budgets("build/libkernel_cuda.a", architectures)


# An instruction takes 16 lines (rows, or layers of a row) of 16 columns, and 8 units. So 768
# columns take 48 for each 16 lines and each tile of units: 7 tiles for mlp50, and 1 for 4 classes.
@pytest.mark.skipif(not runner.EMULATES_CUDA, reason="this machine cannot emulate the kernel")
@pytest.mark.parametrize(
    ("settings", "forward", "gradient"),
    [
        pytest.param({"layers": (6,)}, 21, 21, id="one-layer"),
        pytest.param({"layers": (6,), "head": "linear"}, 3, 3, id="one-layer-linear"),
        pytest.param({"layers": (5, 6), "concat": True}, 42, 42, id="concat"),
        pytest.param({}, 336, 21, id="mix"),
        pytest.param({"head": "linear"}, 48, 3, id="mix-linear"),
    ],
)
def test_the_emulated_kernels_mma_instructions_for_each_row(settings, forward, gradient):
    shape = Shape(layers=13, dim=768, batch=128)
    pool, probe = problem(shape, train=32, dev=16, test=16, max_epochs=1, **settings)
    assert runner.mma_count(pool, probe) == 64 * forward + 32 * gradient
