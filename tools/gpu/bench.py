"""What the measurements share: the device, the sizes, the clock and the record of results."""

import json
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from statistics import median

import torch
from workload import USUAL, Shape

from morphstore.probes.cuda import discovery
from morphstore.probes.cuda.backend import CudaBackend

_ROUNDS = 3
_PATIENCE = 4  # seconds, after which no further round begins


@dataclass(frozen=True)
class Sizes:
    shape: Shape = USUAL
    epochs: int = 20  # of the probes that every rate is given in
    waves: int = 32  # probes for each block, in one call
    batches: tuple[int, ...] = (32, 128, 512, 2048)  # of PyTorch's probes
    tasks: int = 64
    seeds: int = 10
    sentences: int = 4096  # that the encoder gets at once, as from `extract`
    matrix: int = 8192  # the side of the matrices that show the card's limits


SMALL = Sizes(
    Shape(3, 24, 16, 4, 4),
    epochs=2,
    waves=1,
    batches=(2,),
    tasks=2,
    seeds=1,
    sentences=16,
    matrix=64,
)


class Bench:
    def __init__(self, folder: Path, step: str, rehearsal: bool) -> None:
        self._path, self._step = folder / "results.jsonl", step
        self.rehearsal = rehearsal
        self.device, self.sizes = ("cpu", SMALL) if rehearsal else ("cuda", Sizes())
        self.failed = False

    @cached_property
    def backend(self) -> CudaBackend:
        """Without the self-check, so that a kernel which fails it is still timed."""
        kernel = discovery.load_kernel()
        gpu = discovery.open_gpu(kernel, "cuda") if kernel else discovery.find_gpu("cuda")
        if isinstance(gpu, discovery.Obstacle):
            raise RuntimeError(f"The cuda backend cannot run: {gpu.reason}.")
        assert not isinstance(gpu, CudaBackend)
        return CudaBackend(gpu, gpu.resident_blocks())

    def record(
        self, name: str, value: float, unit: str, note: str = "", goal: float | None = None
    ) -> float:
        """`goal` is for an H100."""
        result = {"step": self._step, "name": name, "value": value, "unit": unit, "note": note}
        with self._path.open("a", encoding="utf-8") as file:
            print(json.dumps(result | {"goal": goal, "rehearsal": self.rehearsal}), file=file)
        figure = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        notes = [note] * bool(note) + ([f"the goal on an H100 is {goal:,g}"] if goal else [])
        print("; ".join([f"* {name}: {figure} {unit}", *notes]), flush=True)
        return value

    def recorded(self, step: str, name: str) -> float | None:
        """The latest figure of an earlier step."""
        lines = self._path.read_text(encoding="utf-8").splitlines() if self._path.exists() else []
        wanted = {"step": step, "name": name, "rehearsal": self.rehearsal}.items()
        found = [r["value"] for r in map(json.loads, lines) if wanted <= r.items()]
        return float(found[-1]) if found else None

    @contextmanager
    def part(self, name: str) -> Iterator[None]:
        """If it fails, so does the step, but the other parts still run."""
        try:
            yield
        except Exception as error:
            traceback.print_exc()
            print(f"* {name} FAILED: {error!r}", flush=True)
            self.failed = True

    def seconds(self, work: Callable[[], object]) -> float:
        """Until the device has finished."""
        torch.cuda.synchronize()
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        return time.perf_counter() - start

    def warm_seconds(self, work: Callable[[], object]) -> float:
        """The median of a few runs, after a first that does not count. Slow work gets fewer."""
        first, rounds = self.seconds(work), [self.seconds(work)]
        while len(rounds) < _ROUNDS and first + sum(rounds) < _PATIENCE:
            rounds.append(self.seconds(work))
        return median(rounds)

    @cached_property
    def bandwidth(self) -> float:
        """Bytes a second that a copy on the device reads and writes."""
        source = torch.randn(4 * self.sizes.matrix, self.sizes.matrix, device=self.device)
        rate = 2 * source.nbytes * self._per_second(partial(source.clone().copy_, source))
        return 1e9 * self.record("a copy on the device", rate / 1e9, "GB/s")

    @cached_property
    def arithmetic(self) -> float:
        """FLOP/s of a large product of random matrices."""
        side = self.sizes.matrix
        left, right = torch.randn(2, side, side, device=self.device, dtype=torch.bfloat16)
        rate = 2 * side**3 * self._per_second(partial(torch.mm, left, right))
        return 1e12 * self.record("a product in bfloat16", rate / 1e12, "TFLOP/s")

    def _per_second(self, operation: Callable[[], object], times: int = 10) -> float:
        return times / self.warm_seconds(lambda: [operation() for _ in range(times)])
