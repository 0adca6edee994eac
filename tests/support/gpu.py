"""The cuda backend on an emulated GPU: the kernel's own source on fibers, and lazy streams."""

import functools
import importlib.util
import os
import threading
import weakref
from collections import deque
from math import prod

import pytest
import torch

from morphstore import machine
from morphstore.probes.cuda import discovery
from morphstore.probes.cuda.backend import CudaBackend
from morphstore.probes.cuda.gpu import Gpu
from support import runner


@functools.cache
def emulated_kernel():
    """The `_cuda` module, with tests/native/gpu in place of nvcc's code."""
    if not runner.EMULATES_CUDA:
        pytest.skip("this machine cannot run the cuda-emulated kernel")
    folder = runner.ROOT / "build" / "cuda-emulated"
    options = {"MORPHSTORE_EMULATE_CUDA": "ON", "CMAKE_BUILD_TYPE": "None"}  # quickest to compile
    runner.build(folder, options | runner.module_options(), "_cuda")
    path = folder / f"_cuda{importlib.machinery.EXTENSION_SUFFIXES[0]}"
    spec = importlib.util.spec_from_file_location("emulated._cuda", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _garbage(shape, dtype):
    size = prod(shape) * dtype.itemsize
    return torch.full((size,), 0xFF, dtype=torch.uint8).view(dtype).view(shape)


class LazyStream:
    """Does its work only when it is waited for, so that a missing wait gives a wrong result."""

    def __init__(self, gpu, name):
        self._gpu, self._name = gpu, name
        self._queue, self._done = deque(), 0
        self._lock = threading.Lock()

    def empty(self, shape, dtype, purpose):
        size = prod(shape) * dtype.itemsize
        with machine.DeviceMemory(purpose):
            if size > self._gpu.capacity - sum(self._gpu.held.values()):
                self._gpu.log.append(("refused", purpose))
                raise torch.OutOfMemoryError("CUDA out of memory")
        tensor, ticket = _garbage(shape, dtype), object()
        self._gpu.held[ticket] = size
        weakref.finalize(tensor.untyped_storage(), self._gpu.held.pop, ticket)
        return tensor

    def copy(self, target, source):
        self._gpu.log.append((self._name, threading.current_thread().name))
        self._queue.append(lambda: target.copy_(source))

    def launch(self, batch, parcel, workspace):
        self._gpu.log.append(("launch", workspace.nbytes // batch.block_bytes))
        # Later work on a stream may reuse a workspace, so the queue's copy does not count.
        size = workspace.shape
        self._queue.append(lambda: batch.start(parcel, _garbage(size, torch.uint8), 0, 0))

    def mark(self):
        with self._lock:
            end = self._done + len(self._queue)

        def wait():
            with self._lock:
                while self._done < end:
                    self._done += 1
                    self._queue.popleft()()

        return wait


class EmulatedGpu:
    name = "Emulated GPU"
    architecture = 80

    def __init__(self):
        self.kernel = emulated_kernel()
        self.capacity = 1 << 34
        self.held = {}
        self.log = []
        self.uploads, self.work = LazyStream(self, "upload"), LazyStream(self, "copy")

    def resident_blocks(self):
        return self.kernel.resident_blocks(0)

    def free_memory(self):
        return self.capacity - sum(self.held.values())

    def pinned(self, shape, dtype):
        return _garbage(shape, dtype)

    def logged(self, kind):
        return [detail for event, detail in self.log if event == kind]


def emulated_backend():
    gpu = EmulatedGpu()
    return CudaBackend(gpu, gpu.resident_blocks())


@functools.cache
def present():
    """MORPHSTORE_TEST_GPU says that there is one, so that its tests fail instead of skipping."""
    return bool(os.environ.get("MORPHSTORE_TEST_GPU")) or bool(
        discovery.load_kernel()
        and torch.cuda.is_available()
        and torch.cuda.get_device_capability() >= (8, 0)
    )


# For a test that the GPU check runs on the card, and that CI runs on what stands in for one.
EACH_GPU = [
    "simulated",
    pytest.param("hardware", marks=pytest.mark.skipif(not present(), reason="there is no GPU")),
]


def real_backend():
    """Without the self-check, which would hide a fault behind the torch backend."""
    gpu = Gpu(discovery.load_kernel(), torch.device("cuda"))
    return CudaBackend(gpu, gpu.resident_blocks())
