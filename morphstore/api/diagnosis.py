"""What is installed, and what would run."""

import platform
from importlib import metadata

import pandas as pd
from rich.filesize import decimal

from morphstore import _core, machine
from morphstore.errors import MorphstoreError
from morphstore.probes.backends import choose_backend
from morphstore.probes.cuda import discovery
from morphstore.store.root import Store
from morphstore.study.loading import Location
from morphstore.study.settings import store_path

_PACKAGES = ("morphstore", "torch", "transformers", "zarr", "numpy")


def doctor(store: Location | None = None) -> pd.DataFrame:
    """Return a row for each `item` that decides how morphstore runs here, with its `value`."""
    from morphstore.encoders.precision import fastest_precision

    builds = _core.builds()
    device = machine.torch_device("auto")
    backend = choose_backend("auto", "auto", None).backend
    kernel, gpu = discovery.load_kernel(), discovery.find_gpu("auto")
    items = {
        **{package: metadata.version(package) for package in _PACKAGES},
        "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "cores": str(machine.cores()),
        "free memory": decimal(machine.free_memory()),
        "probe backend": f"{backend.name}, with the {backend.build} kernel build"
        if backend.name != "torch"
        else "torch",
        "CUDA kernel": kernel.BUILT_WITH if kernel else f"not built: {_core.WHY_NO_CUDA}",
        "GPU": (
            f"not for the kernel: {gpu.reason}"
            if isinstance(gpu, discovery.Obstacle)
            else f"{gpu.gpu.name}, {decimal(gpu.free_memory())} free; passed the self-check"
        ),
        "usable kernel builds": ", ".join(name for name in builds if builds[name]),
        "builds the processor lacks": ", ".join(n for n in builds if not builds[n]) or "none",
        "encoding": f"on {device}, fastest in {fastest_precision('auto')}",
        "store": _store_state(store),
    }
    return pd.DataFrame(list(items.items()), columns=["item", "value"])


def _store_state(location: Location | None) -> str:
    try:
        store = Store(store_path(location))
    except (MorphstoreError, ValueError) as error:
        return str(error)
    state = "opens" if store.exists else "does not exist yet"
    free = store.files.medium.free()
    return f"{store.files.name} {state}" + ("" if free is None else f"; {decimal(free)} free")
