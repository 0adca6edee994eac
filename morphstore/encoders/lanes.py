"""Running batches side by side on a CPU, each on its own share of torch's threads.

Threads that share one batch wait for each other after every operation, and for Python between them.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

Job = TypeVar("Job")
Done = TypeVar("Done")

_JOBS_PER_LANE = 3  # with fewer, too many lanes idle while the last jobs finish


def side_by_side(run: Callable[[Job], Done], jobs: Sequence[Job]) -> Iterator[Done]:
    """The results in order. Until the last, the caller too has only one lane's threads."""
    threads = torch.get_num_threads()
    most = max(1, min(threads, len(jobs) // _JOBS_PER_LANE))
    lanes = max(count for count in range(1, most + 1) if threads % count == 0)
    if lanes == 1:
        yield from map(run, jobs)
        return
    with threads_limited(threads // lanes):
        # A new thread takes over that setting when it first asks for it.
        pool = ThreadPoolExecutor(lanes, "morphstore-encoder", torch.get_num_threads)
        try:
            yield from pool.map(run, jobs)
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def threads_limited(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
