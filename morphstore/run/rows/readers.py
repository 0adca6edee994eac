"""Threads that read stretches of stored rows straight into a backend's buffer."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from morphstore import machine
from morphstore.probes.spec import Buffer
from morphstore.store.rows import Indices
from morphstore.store.shard import Stretch

# Even one core gets two, since they wait for the disk or the network. Beyond eight they would
# mostly wait for Python's lock, and each holds a stretch of pinned memory.
_FEWEST, _MOST = 2, 8


def count_for(threads: int | None) -> int:
    return min(max(threads or machine.cores(), _FEWEST), _MOST)


@dataclass(frozen=True)
class Order:
    """Stretches that are on their way to a buffer, end to end."""

    buffer: Buffer
    parts: list[tuple[Indices, Future[bool]]]

    def arrivals(self) -> Iterator[Indices]:
        """Each one's places in turn, up to one that fails. The room from there on is then free."""
        try:
            for places, part in self.parts:
                if not part.result():
                    return
                yield places
        except Exception:
            wait([part for _, part in self.parts if not part.cancel()])
            self.buffer.pool()  # waits for their copies
            raise


class Readers:
    """They take no new stretch once `stop` is set, and write nothing after `close`."""

    def __init__(self, count: int, stop: threading.Event | None = None) -> None:
        self._threads = ThreadPoolExecutor(count, f"{threading.current_thread().name}-reader")
        self._stop = stop or threading.Event()

    def order(self, stretches: Sequence[Stretch], buffer: Buffer, start: int) -> Order:
        parts = []
        for stretch in stretches:
            parts.append((stretch.places, self._threads.submit(self._read, stretch, buffer, start)))
            start += len(stretch.places)
        return Order(buffer, parts)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    def _read(self, stretch: Stretch, buffer: Buffer, start: int) -> bool:
        if self._stop.is_set():
            return False
        buffer.fill(start, len(stretch.places), stretch.read_into)
        return True
