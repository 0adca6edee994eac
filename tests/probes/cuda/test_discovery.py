"""Which backend runs on which machine, and what the user is told."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from support import gpu as support

import morphstore
from morphstore import InputError, _core
from morphstore.probes.backends import choose_backend
from morphstore.probes.cuda import discovery, selfcheck
from morphstore.probes.cuda.backend import CudaBackend
from morphstore.probes.cuda.discovery import open_gpu

without_gpu = pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="a driver is installed")


def chosen(name="auto", device="auto"):
    """As in a new process."""
    discovery.find_gpu.cache_clear()
    backend, notice = choose_backend(name, device, None)
    return backend.name, notice


def raising(message):
    def fail(*arguments):
        raise RuntimeError(message)

    return fail


def test_an_emulated_gpu_is_the_default_unless_the_flags_say_otherwise(gpu):
    assert chosen() == chosen("cuda") == ("cuda", None)
    assert chosen("cpu") == chosen(device="cpu") == ("cpu", None)
    with pytest.raises(InputError, match="--backend: cuda cannot run here: --device is cpu"):
        chosen("cuda", "cpu")


@pytest.mark.parametrize("name", ["auto", "cuda"])
def test_an_older_emulated_card_gets_torch_and_a_notice(gpu, name):
    gpu.architecture = 75
    assert chosen(name) == (
        "torch",
        "Using the slower torch backend on the GPU: Emulated GPU is sm_75, "
        "and the kernel needs sm_80.",
    )


def test_an_emulated_card_that_the_build_lacks_gets_torch_and_a_notice(gpu, monkeypatch):
    monkeypatch.setattr(gpu.kernel, "resident_blocks", raising("no kernel image is available"))
    backend, notice = chosen()
    assert backend == "torch"
    assert "no kernel image" in notice


def test_an_old_emulated_driver_gets_the_cpu_and_a_notice(gpu, monkeypatch):
    monkeypatch.setattr(gpu.kernel, "device_count", raising("driver version is insufficient"))
    backend, notice = chosen()
    assert backend == "cpu"
    assert "driver version is insufficient" in notice


def test_a_full_or_busy_emulated_gpu_gets_the_cpu_and_a_notice(checked_gpu, monkeypatch):
    checked_gpu.capacity = 0
    assert chosen() == (
        "cpu",
        "Training on the CPU: the GPU is full, busy or at fault (CUDA out of memory).",
    )
    monkeypatch.setattr(discovery, "open_gpu", raising("devices are busy or unavailable"))
    assert "busy or unavailable" in chosen()[1]
    assert "busy or unavailable" in dict(morphstore.doctor().to_numpy())["GPU"]


def test_a_torch_without_cuda_gets_the_cpu_and_a_notice_beside_an_emulated_driver(monkeypatch):
    monkeypatch.setattr(discovery, "load_kernel", support.emulated_kernel)
    monkeypatch.setattr(discovery, "open_gpu", open_gpu)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert chosen() == ("cpu", "Training on the CPU: this build of torch cannot use the GPU.")


def test_a_missing_kernel_is_worth_a_notice_only_beside_a_driver(monkeypatch):
    monkeypatch.setattr(_core, "WHY_NO_CUDA", "no nvcc was found")
    monkeypatch.setattr(shutil, "which", lambda name: None)
    assert chosen() == ("cpu", None)
    monkeypatch.setattr(shutil, "which", lambda name: name)
    assert "not built, as no nvcc was found" in chosen()[1]


@pytest.mark.parametrize("fault", ["f16", "bf16"])
def test_the_self_check_catches_a_fault_of_the_emulated_kernel(checked_gpu, monkeypatch, fault):
    monkeypatch.setenv("MORPHSTORE_FAULT", fault)
    backend, notice = chosen()
    assert backend == "torch"
    assert "failed its self-check" in notice


def test_an_emulated_device_that_faults_in_the_self_check_leaves_the_cpu(checked_gpu, monkeypatch):
    monkeypatch.setenv("MORPHSTORE_FAULT", "order")
    backend, notice = chosen()
    assert backend == "cpu"
    assert "out of bounds" in notice


def test_a_failed_self_check_is_not_remembered_as_a_pass(gpu, monkeypatch):
    monkeypatch.setattr(selfcheck, "compare", lambda backend: "the logits differ")
    assert [chosen()[0], chosen()[0]] == ["torch", "torch"]


def test_the_self_check_notices_equal_emulated_probes_that_differ(checked_gpu, monkeypatch):
    train = CudaBackend.train

    def racy(self, pool, probes, finished):
        def nudge(index, outcome):
            outcome.moments[0] *= 1 + 1e-6 * index
            finished(index, outcome)

        train(self, pool, probes, nudge)

    monkeypatch.setattr(CudaBackend, "train", racy)
    assert "differ between equal probes" in chosen()[1]


def test_the_self_check_runs_once_for_an_emulated_model_and_driver(gpu, monkeypatch):
    checks = []
    monkeypatch.setattr(selfcheck, "compare", checks.append)

    def checks_so_far():
        assert chosen() == ("cuda", None)
        return len(checks)

    assert [checks_so_far(), checks_so_far()] == [1, 1]
    gpu.name = "Another model"
    assert checks_so_far() == 2
    monkeypatch.setattr(gpu.kernel, "driver_version", lambda: 2)
    assert checks_so_far() == 3
    Path("file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", "file")  # nothing can be written there
    assert [checks_so_far(), checks_so_far()] == [4, 5]


def test_doctor_says_what_is_built_what_runs_on_an_emulated_gpu_and_why(checked_gpu):
    def items():
        discovery.find_gpu.cache_clear()
        return dict(morphstore.doctor().to_numpy())

    assert items()["probe backend"] == "cuda, with the sm_80 kernel build"
    assert items()["CUDA kernel"] == "emulation"
    assert "passed the self-check" in items()["GPU"]
    checked_gpu.architecture = 70
    assert items()["probe backend"].startswith("torch")
    assert "sm_70" in items()["GPU"]


@without_gpu
@pytest.mark.skipif(bool(_core.WHY_NO_CUDA), reason=f"_cuda is not built: {_core.WHY_NO_CUDA}")
def test_the_module_imports_without_a_driver_and_the_choice_imports_no_torch():
    script = """
import sys, morphstore._cuda
from morphstore.probes.backends import choose_backend
print(morphstore._cuda.driver_version(), choose_backend("auto", "auto", 1).backend.name)
print("torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [
        b"0",
        b"cpu",
        b"False",
    ]


@pytest.mark.skipif(
    not support.present(), reason="this machine cannot run the cuda-hardware kernel"
)
def test_the_hardware_passes_the_self_check():
    assert chosen() == ("cuda", None)
