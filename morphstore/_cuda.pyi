"""Built only where nvcc is. Errors of the driver are RuntimeErrors."""

from typing import Any

from torch import Tensor

CHUNK: int  # a pool's layers are padded with zeros to a multiple of this
BUILT_WITH: str  # the toolkit and the architectures

def driver_version() -> int:
    """0 without a driver."""

def device_count() -> int: ...
def resident_blocks(device: int) -> int:
    """How many probes train at once. It fails if the build has no code for the device."""

class Batch:
    """The `Probe`s of one launch, on a `Pool` in the device's memory."""

    def __init__(self, pool: Any, probes: list[Any]) -> None: ...
    @property
    def bytes(self) -> int:
        """Of the parcel that carries probes to the device and outcomes back."""
    @property
    def block_bytes(self) -> int:
        """Of the workspace that each block needs."""
    def pack(self, host: Tensor, device: Tensor) -> None:
        """Fill `host` with the parcel, as it must lie at `device`."""
    def start(self, parcel: Tensor, workspace: Tensor, device: int, stream: int) -> None:
        """Queue the kernel, with as many blocks as the workspace holds."""
    def unpack(self, host: Tensor) -> list[dict[str, Any]]:
        """Each probe's `Outcome` fields, from the parcel as the kernel left it."""
