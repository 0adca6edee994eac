"""Whether the CUDA kernel can run here and, if not, why."""

import functools
import importlib
import shutil
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, Literal

from morphstore import _core, machine
from morphstore.errors import InputError, MorphstoreError, first_line

if TYPE_CHECKING:
    from morphstore.probes.cuda.backend import CudaBackend
    from morphstore.probes.cuda.gpu import Gpu

_OLDEST = 80  # the first architecture with bfloat16 tensor cores


@dataclass(frozen=True)
class Obstacle:
    """A GPU is `absent`, or this `setup` cannot reach it, or torch can and the `kernel` cannot."""

    kind: Literal["absent", "setup", "kernel"]
    reason: str


def load_kernel() -> ModuleType | None:
    return None if _core.WHY_NO_CUDA else importlib.import_module("morphstore._cuda")


@functools.cache
def find_gpu(device: str) -> "CudaBackend | Obstacle":
    """A backend that has passed its self-check. Without a GPU, this does not import torch."""
    if device.partition(":")[0] not in ("auto", "cuda"):
        return Obstacle("absent", f"--device is {device}")
    kernel = load_kernel()
    if kernel is None:
        return Obstacle(
            "setup" if shutil.which("nvidia-smi") else "absent",
            f"the CUDA kernel is not built, as {_core.WHY_NO_CUDA} when morphstore was installed",
        )
    if not kernel.driver_version():
        return Obstacle("absent", "there is no NVIDIA driver")
    try:
        if not kernel.device_count():
            return Obstacle("absent", "the NVIDIA driver sees no GPU")
    except RuntimeError as error:
        return Obstacle("setup", f"a kernel from {kernel.BUILT_WITH} cannot start ({error})")
    try:
        gpu = open_gpu(kernel, device)
        return gpu if isinstance(gpu, Obstacle) else _checked(gpu)
    except InputError:
        raise
    except (RuntimeError, MorphstoreError) as error:  # after which torch cannot use it either
        cause = first_line(error.__cause__ or error)
        return Obstacle("setup", f"the GPU is full, busy or at fault ({cause})")


def open_gpu(kernel: ModuleType, device: str) -> "Gpu | Obstacle":
    from morphstore.probes.cuda.gpu import Gpu

    chosen = machine.torch_device(device)
    if chosen.type != "cuda":
        return Obstacle("setup", "this build of torch cannot use the GPU")
    return Gpu(kernel, chosen)


def _checked(gpu: "Gpu") -> "CudaBackend | Obstacle":
    from morphstore.probes.cuda import selfcheck
    from morphstore.probes.cuda.backend import CudaBackend

    if gpu.architecture < _OLDEST:
        return Obstacle(
            "kernel", f"{gpu.name} is sm_{gpu.architecture}, and the kernel needs sm_{_OLDEST}"
        )
    try:
        backend = CudaBackend(gpu, gpu.resident_blocks())
    except RuntimeError as error:
        built = gpu.kernel.BUILT_WITH
        return Obstacle("kernel", f"a kernel from {built} cannot run on {gpu.name} ({error})")
    if mismatch := selfcheck.mismatch(backend):
        return Obstacle("kernel", f"the CUDA kernel failed its self-check ({mismatch})")
    return backend
