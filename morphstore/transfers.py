"""Copies between the host and a device, which queue behind a GPU's work and do not wait for it.

torch's own `to` and `cpu` wait, and so does indexing a tensor with a list or an array.
"""

from collections.abc import Callable
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor


def upload(array: NDArray[Any], device: torch.device) -> Tensor:
    tensor = torch.from_numpy(array)
    if device.type != "cuda":
        return tensor.to(device)
    return tensor.pin_memory().to(device, non_blocking=True)


def download(*tensors: Tensor) -> Callable[[], list[Tensor]]:
    """A function that gives them on the host. It waits for no work that is queued after now."""
    device = tensors[0].device
    if device.type != "cuda":
        copies = [tensor.cpu() for tensor in tensors]
        return lambda: copies
    copies = [tensor.to("cpu", non_blocking=True) for tensor in tensors]  # into pinned memory
    done = torch.cuda.current_stream(device).record_event()

    def wait() -> list[Tensor]:
        done.synchronize()
        return copies

    return wait
