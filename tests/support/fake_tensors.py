"""Tensors that say they are on a GPU and compute on the CPU, with a count of the host's waits.

torch's own fake tensors have no values, and without CUDA they cannot even be indexed. transformers
also recognises them, and then leaves out the very reads that are to be counted.
"""

import threading
import weakref
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("cuda", 0)
_aten = torch.ops.aten
_INDEXING = {_aten.index, _aten.index_put, _aten.index_put_, _aten._index_put_impl_}
_VALUE_TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class FakeGpu:
    """Its one stream finishes work only when the host waits for it."""

    def __init__(self):
        self.memory, self.pinned = weakref.WeakSet(), weakref.WeakSet()
        self.queued = self.finished = 0
        self._downloads, self._lock = [], threading.Lock()
        self.forget()

    def forget(self):
        self.waits = []  # the cause of each
        self.idle = 0  # how many of them left the GPU with nothing to do
        self.attention = []  # for each call, whether torch was free to choose cuDNN

    def holds(self, value):
        return isinstance(value, Tensor) and value.untyped_storage() in self.memory

    def wait(self, cause, mark=None):
        """For all work, or for that up to an event. An event that has passed costs nothing."""
        with self._lock:
            if mark is None or mark > self.finished:
                self.finished = self.queued if mark is None else mark
                self.waits.append(cause)
                self.idle += self.finished == self.queued
            while self._downloads and self._downloads[0][0] <= self.finished:
                _, target, source = self._downloads.pop(0)
                target[:] = source

    def download(self, copy):
        """Until it is waited for, the host sees zeros."""
        self.queued += 1
        memory = copy.reshape(-1).view(torch.uint8).numpy()
        self._downloads.append((self.queued, memory, memory.copy()))
        memory[:] = 0

    def synchronize(self, device=None):
        self.wait("synchronize")

    def record_event(self):
        mark = self.queued
        return SimpleNamespace(synchronize=lambda: self.wait("event", mark))


class _Operators(TorchDispatchMode):
    """What is computed from the GPU's memory lies there too."""

    def __init__(self, gpu):
        super().__init__()
        self._gpu = gpu

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        gpu, result = self._gpu, operator(*arguments, **options or {})
        given = _tensors((arguments, options))
        if not any(map(gpu.holds, given)):
            return result
        on_host = [tensor for tensor in given if tensor.ndim and not gpu.holds(tensor)]
        if operator.overloadpacket in _INDEXING:
            if on_host or any(index.dtype == torch.bool for index in _tensors(arguments[1])):
                gpu.wait("index")
        elif on_host:
            raise RuntimeError(f"{operator} expected all tensors to be on the same device")
        elif _VALUE_TAGS & set(operator.tags):
            gpu.wait(operator.overloadpacket.__name__)
        gpu.queued += not operator.is_view
        gpu.memory.update(tensor.untyped_storage() for tensor in _tensors(result))
        return result


class _Functions(TorchFunctionMode):
    """Answers questions about devices, and makes the copies between them."""

    def __init__(self, gpu):
        super().__init__()
        self._gpu = gpu

    def __torch_function__(self, function, types, arguments=(), options=None):
        gpu, options, name = self._gpu, options or {}, function.__name__
        own = arguments[0] if arguments else None
        if name == "__get__" and function.__self__.__name__ in ("device", "is_cuda"):
            if gpu.holds(own):
                return DEVICE if function.__self__.__name__ == "device" else True
        elif name in ("to", "cpu"):
            return self._moved(*arguments, *["cpu"] * (name == "cpu"), **options)
        elif name == "pin_memory":
            gpu.pinned.add((copy := own.clone()).untyped_storage())
            return copy
        elif name == "new_tensor" and gpu.holds(own):
            return self._moved(torch.tensor(arguments[1]), own)
        elif name in ("numpy", "__array__") and gpu.holds(own):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        elif name == "tolist" and gpu.holds(own):
            gpu.wait(name)
        elif name == "scaled_dot_product_attention":
            gpu.attention.append(torch.backends.cuda.cudnn_sdp_enabled())
        elif name != "_parse_to" and str(options.get("device")).startswith("cuda"):
            if name in ("tensor", "as_tensor") and not gpu.holds(own):
                gpu.wait("upload")
            made = function(*arguments, **options | {"device": "cpu"})
            gpu.memory.add(made.untyped_storage())
            return made
        return function(*arguments, **options)

    def _moved(self, tensor, *arguments, copy=False, **options):
        gpu = self._gpu
        device, dtype, queued, _ = torch._C._nn._parse_to(*arguments, **options)
        if arguments and gpu.holds(arguments[0]):
            device = DEVICE
        if device is None or (device.type == "cuda") == gpu.holds(tensor):
            return tensor.to(dtype or tensor.dtype, copy=copy)
        moved = tensor.to(dtype or tensor.dtype, copy=True, memory_format=torch.contiguous_format)
        if device.type == "cuda":
            gpu.memory.add(moved.untyped_storage())
            if not (queued and tensor.untyped_storage() in gpu.pinned):
                gpu.wait("upload")
            return moved
        gpu.memory.discard(moved.untyped_storage())
        if queued:
            gpu.download(moved)
        else:
            gpu.wait("download")
        return moved


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


@contextmanager
def fake_gpu():
    """Within it, this thread may use the device `cuda`."""
    gpu = FakeGpu()
    with (
        mock.patch.object(torch.cuda, "current_stream", return_value=gpu),
        mock.patch.object(torch.cuda, "synchronize", gpu.synchronize),
        _Functions(gpu),
        _Operators(gpu),
    ):
        yield gpu


class _Graph(TorchDispatchMode):
    """As in a CUDA graph, a replay runs no Python, and uses the memory of the recording."""

    def __init__(self):
        super().__init__()
        self._calls = []

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        result = operator(*arguments, **options or {})
        if not operator.is_view:
            self._calls.append((operator, arguments, options or {}, _tensors(result)))
        return result

    @torch.no_grad()
    def replay(self):
        for operator, arguments, options, targets in self._calls:
            results = _tensors(operator(*arguments, **options))
            for target, result in zip(targets, results, strict=True):
                target.copy_(result)


@contextmanager
def fake_graphs():
    """torch.cuda's graphs, for tensors on the CPU. Calls must fit torch's own signatures."""
    answers = {
        "CUDAGraph": _Graph,
        "graph": lambda graph, **options: graph,
        "Stream": object,
        "stream": nullcontext,
        "synchronize": lambda: None,
        "mem_get_info": lambda: (1 << 30, 1 << 30),
    }
    with ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(
                mock.patch.object(torch.cuda, name, autospec=True, side_effect=answer)
            )
        yield
