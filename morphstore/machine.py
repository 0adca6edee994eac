"""What the machine offers: cores, instructions, memory, disk, home folders and torch devices."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ContextDecorator, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from morphstore import _core
from morphstore.errors import InputError, NoRoomError, first_line

if TYPE_CHECKING:
    import torch

_GROUPS, _GROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For control groups of versions 2 and 1: the limit's file, and the line of memory.stat that counts.
_GROUP_FILES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}
_UNLIMITED = 1 << 62  # version 1 writes about 2**63 for no limit. memory.stat is slow to read.


def cores() -> int:
    """The cores that this process may use, which on a cluster are fewer than the machine has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def kernel_build() -> str:
    """The fastest build that the processor can run, unless MORPHSTORE_KERNEL names another."""
    usable = [name for name, runs in _core.builds().items() if runs]
    name = os.environ.get("MORPHSTORE_KERNEL") or usable[0]
    if name not in usable:
        raise InputError(
            f"MORPHSTORE_KERNEL: {name!r} is no kernel build that this processor can run. "
            f"Unset it, or choose from {', '.join(usable)}."
        )
    return name


def free_memory() -> int:
    """On a cluster, a job's control group has less than the machine."""
    return max(0, min([psutil.virtual_memory().available, *_group_rooms()]))


def _group_rooms() -> Iterator[int]:
    """The bytes left in this process's group, and in each above it. Caches count as free."""
    with suppress(OSError):
        for line in _GROUPS.read_text().splitlines():
            _, controller, name = line.split(":", 2)
            if controller in _GROUP_FILES:
                limit, used = _GROUP_FILES[controller]
                for group in (Path(name), *Path(name).parents):
                    folder = _GROUP_ROOT / controller / group.relative_to("/")
                    with suppress(OSError, ValueError, KeyError):  # as when there is no limit
                        if (most := int((folder / limit).read_text())) < _UNLIMITED:
                            statistics = (folder / "memory.stat").read_text().splitlines()
                            yield most - int(dict(map(str.split, statistics))[used])


def gpus() -> list[str]:
    """What CUDA_VISIBLE_DEVICES calls each GPU that this process may use. This imports torch."""
    import torch

    count = torch.cuda.device_count()
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return [name.strip() for name in visible.split(",")[:count]]
    return [str(number) for number in range(count)]


def user_path(path: str | os.PathLike[str]) -> Path:
    """Expand `~` as a shell does, which leaves an unknown user's name as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def cache_folder() -> Path:
    """Where morphstore keeps what it can make or download again. It may not exist yet."""
    return user_path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "morphstore"


def free_disk(path: Path) -> int:
    """Bytes free where `path` is, or would be."""
    path = path.absolute()
    return shutil.disk_usage(next(p for p in (path, *path.parents) if p.exists())).free


def torch_device(name: str, threads: int | None = None) -> "torch.device":
    """Check that a device works, and limit torch to `threads`. This imports torch."""
    import torch

    if threads is not None:
        torch.set_num_threads(threads)
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = first_line(error).split(". ")[0].rstrip(".")
        raise InputError(
            f"--device: torch cannot use {name!r} here ({cause}). "
            "Use cpu, or run `morphstore doctor` to see the devices."
        ) from error
    return torch.device(name)


def is_out_of_memory(error: BaseException | None) -> bool:
    """torch's allocator, the CUDA runtime and cuBLAS each report a full device in their own way."""
    signs = ("out of memory", "CUBLAS_STATUS_ALLOC_FAILED")
    return isinstance(error, RuntimeError) and any(sign in str(error) for sign in signs)


class DeviceMemory(ContextDecorator):
    """Turns the report of a full device into a NoRoomError.

    With `contextmanager`, Python 3.12 would tie the error's frames into a cycle, and their tensors
    would outlive the handler that needs the room.
    """

    def __init__(self, purpose: str) -> None:
        self._purpose = purpose

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if is_out_of_memory(error):
            raise NoRoomError(
                f"The GPU has too little free memory for {self._purpose}. "
                "Stop other work on it, or use --device cpu."
            ) from error
