"""All that the backend asks of torch.cuda. tests/support/gpu.py has the same without a GPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from morphstore import machine
from morphstore.errors import MorphstoreError, first_line


@contextmanager
def gpu_errors() -> Iterator[None]:
    """A fault spoils the process's CUDA context, so nothing can take over on the same GPU."""
    try:
        yield
    except RuntimeError as error:
        raise MorphstoreError(
            f"The GPU failed ({first_line(error)}). Finished results are in the store. "
            "Run the command again, with --backend cpu if it recurs."
        ) from error


class Stream:
    """A queue of work on the GPU. Its methods return before that work is done."""

    def __init__(self, stream: torch.cuda.Stream) -> None:
        self._stream = stream

    def empty(self, shape: tuple[int, ...], dtype: torch.dtype, purpose: str) -> Tensor:
        """Once it is dropped, torch may give its memory to later work on this stream."""
        with machine.DeviceMemory(purpose), torch.cuda.stream(self._stream):
            return torch.empty(shape, dtype=dtype, device=self._stream.device)

    def copy(self, target: Tensor, source: Tensor) -> None:
        with torch.cuda.stream(self._stream):
            target.copy_(source, non_blocking=True)

    def launch(self, batch: Any, parcel: Tensor, workspace: Tensor) -> None:
        with torch.cuda.stream(self._stream):
            batch.start(parcel, workspace, self._stream.device.index, self._stream.cuda_stream)

    def mark(self) -> Callable[[], None]:
        """A function that waits for the work queued so far, asleep."""
        event = torch.cuda.Event(blocking=True)
        event.record(self._stream)
        return event.synchronize


class Gpu:
    def __init__(self, kernel: ModuleType, device: torch.device) -> None:
        self.kernel = kernel
        self._index = torch.cuda.current_device() if device.index is None else device.index
        self.name = torch.cuda.get_device_name(self._index)
        major, minor = torch.cuda.get_device_capability(self._index)
        self.architecture = 10 * major + minor
        self.uploads = Stream(torch.cuda.Stream(self._index))

    @property
    def work(self) -> Stream:
        """torch's current stream, which the encoder uses too."""
        return Stream(torch.cuda.current_stream(self._index))

    def resident_blocks(self) -> int:
        with torch.cuda.device(self._index):
            return int(self.kernel.resident_blocks(self._index))

    def free_memory(self) -> int:
        cached = torch.cuda.memory_reserved(self._index) - torch.cuda.memory_allocated(self._index)
        return torch.cuda.mem_get_info(self._index)[0] + cached

    def pinned(self, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
        """Host memory that copies can overlap. torch reuses it only once they are done."""
        with torch.cuda.device(self._index):
            return torch.empty(shape, dtype=dtype, pin_memory=True)
