"""One step of the GPU check. Each has a process of its own, since a fault spoils CUDA for good."""

import argparse
import importlib
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

from gpu import encoder, probes, sweep
from gpu.bench import Bench
from morphstore.probes.cuda import discovery, selfcheck


def _agreement(bench: Bench, blocks: int | None = None) -> None:
    backend = replace(bench.backend, workers=blocks or bench.backend.workers)
    if mismatch := selfcheck.compare(backend):
        raise RuntimeError(f"The kernel failed its self-check: {mismatch}.")
    print(f"* The kernel agrees with the torch backend on {backend.workers} blocks.")


_STEPS: dict[str, Callable[[Bench], None]] = {
    "agreement": _agreement,
    "two-blocks": partial(_agreement, blocks=2),  # as much as a sanitizer has time for
    **{name: partial(probes.measure, kind) for name, kind in probes.KINDS.items()},
    "sweep": sweep.measure,
    "encoder": encoder.measure,
}


@contextmanager
def _stand_ins(bench: Bench, step: str) -> Iterator[None]:
    """The tests' fake tensors for the encoder, and their emulator and graphs for probes."""
    with ExitStack() as stack:
        fakes = importlib.import_module("support.fake_tensors")
        if step == "encoder":
            stack.enter_context(fakes.fake_gpu())
            bench.device = "cuda"
        else:
            stack.enter_context(fakes.fake_graphs())
            gpu = importlib.import_module("support.gpu").EmulatedGpu()
            stack.enter_context(mock.patch.object(discovery, "open_gpu", return_value=gpu))
            stack.enter_context(
                mock.patch.object(discovery, "load_kernel", return_value=gpu.kernel)
            )
        yield


def run(step: str, folder: Path, rehearsal: bool) -> bool:
    """Return whether it passed."""
    bench = Bench(folder, step, rehearsal)
    with _stand_ins(bench, step) if rehearsal else ExitStack(), bench.part(step):
        _STEPS[step](bench)
    return not bench.failed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=_STEPS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rehearse", action="store_true")
    given = parser.parse_args()
    logging.getLogger("morphstore").setLevel(logging.WARNING)
    sys.exit(not run(given.step, given.folder, given.rehearse))
