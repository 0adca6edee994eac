"""Reading and checking the generated rows of many tasks, against stock zarr and plain reads."""

import tempfile
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import workload
import zarr
from rich.filesize import decimal
from workload import DIM, LAYERS, ROWS

from benchmarks.timing import Options, evict, in_turns, seconds, show
from morphstore.probes.host import HostBuffer
from morphstore.run.rows import readers
from morphstore.store.catalog import EncoderRecord
from morphstore.store.root import Store
from morphstore.store.rows import Keys, Rows
from morphstore.store.segment import Origin

_TASKS = 20
_ENCODER = EncoderRecord({"storage": "float16"}, "generated", LAYERS, DIM, False, 0.0)
_LAYERS = {"all layers": range(LAYERS), "layer 6": [6]}


def write_rows(store: Store, tasks: int) -> list[Keys]:
    """A view of each task, on a shelf of its own."""
    store.create()
    rows = Rows(workload.view(0).numpy(), np.ones((ROWS, LAYERS), np.float32))
    keys = list(np.random.default_rng(0).integers(2**64, size=(tasks, ROWS, 2), dtype=np.uint64))
    for own in keys:
        with store.features.writer(_ENCODER, own[0, :1]) as writer:
            writer.append(own, rows, [Origin("", 0, "last")] * ROWS)
    return keys


def read_rows(
    store: Store, keys: Sequence[Keys], layers: Sequence[int], buffer: HostBuffer, count: int
) -> None:
    """As a launch does, from looking them up to their place in its pool."""
    with closing(readers.Readers(count)) as crew:
        lookups = (store.features.lookup(_ENCODER, own[0, :1], own, layers) for own in keys)
        orders = [crew.order([*own.stretches()], buffer, n * ROWS) for n, own in enumerate(lookups)]
        for order in orders:
            deque(order.arrivals(), 0)


def _read_plainly(folder: Path, buffer: HostBuffer, count: int) -> None:
    def read(path: Path, room: np.ndarray) -> None:
        with path.open("rb", buffering=0) as file:
            file.readinto(room.data)

    shards = sorted(folder.rglob("c.0.0.0"))
    rooms = buffer.pool().values.view(np.uint8).reshape(len(shards), -1)
    with ThreadPoolExecutor(count) as pool:
        deque(pool.map(read, shards, rooms), 0)


def _read_with_zarr(folder: Path, layers: Sequence[int]) -> None:
    for path in folder.rglob("activations"):
        zarr.open_array(path, mode="r")[:, layers[0] : layers[-1] + 1]


def _bytes_read(function: Callable[[], None]) -> list[int]:
    """From the system, and by it from the disk. Only Linux counts them."""

    def counters() -> np.ndarray:
        lines = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
        return np.array([int(lines["rchar"]), int(lines["read_bytes"])])

    before = counters()
    function()
    return list(map(int, counters() - before))


def _from_disk(folder: Path, function: Callable[[], None]) -> float:
    evict(folder)
    return seconds(function)


def measure(options: Options) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        keys = write_rows(store := Store(folder), _TASKS)
        for label, layers in _LAYERS.items():
            buffer = HostBuffer(_TASKS * ROWS, len(layers), DIM, "float16")
            counts = {"1 reader": 1} | {f"{n} readers": n for n in (2, readers.count_for(None))}
            sides = {
                k: partial(read_rows, store, keys, layers, buffer, n) for k, n in counts.items()
            }
            sides["1 reader"]()  # so that the pool's pages are there
            show(label, decimal(buffer.nbytes))
            if Path("/proc/self/io").exists():
                evict(folder)
                asked, fetched = map(decimal, _bytes_read(sides["1 reader"]))
                show("  read", asked, f"and {fetched} from the disk")
            sides["stock zarr"] = partial(_read_with_zarr, folder, layers)
            if len(layers) == LAYERS:
                for own, count in counts.items():
                    sides[f"floor of {own}"] = partial(_read_plainly, folder, buffer, count)
            cold = {own: partial(_from_disk, folder, side) for own, side in sides.items()}
            cached = {own: partial(seconds, side) for own, side in sides.items()}
            from_disk = in_turns(cold, options.rounds)
            for side in sides.values():
                side()
            for own, taken in in_turns(cached, options.rounds).items():
                rates = [
                    f"{buffer.nbytes / each / 1e9:.2f} GB/s" for each in (taken, from_disk[own])
                ]
                show(f"  {own}", rates[0], f"from the system's cache, and {rates[1]} from disk")
