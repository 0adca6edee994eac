"""Gathering the probes of several tasks into one call of a backend, so that all its workers have
some. A probe's result does not depend on the others in its call."""

from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from morphstore.probes.spec import Backend, Finished, Pool, Probe, Split
from morphstore.store.rows import aligned_bytes


@dataclass(frozen=True)
class _Request:
    pool: Pool
    probes: Sequence[Probe]
    finished: Finished


class Launcher:
    """`add` takes what a backend's `train` does, and `flush` trains all that still waits."""

    def __init__(self, room: int) -> None:
        """Pools that are no part of a larger one wait until they fill `room` bytes."""
        self._room = room
        self._waiting: dict[tuple[Backend, Hashable], deque[_Request]] = defaultdict(deque)
        self._held = 0

    def add(self, backend: Backend, pool: Pool, probes: Sequence[Probe], done: Finished) -> None:
        values, request = pool.values, _Request(pool, probes, done)
        if pool.whole is not None:
            self._waiting[backend, id(pool.whole)].append(request)
        elif isinstance(values, np.ndarray):
            kind = values.shape[1:], values.dtype, pool.scales is None
            self._waiting[backend, kind].append(request)
            self._held += values.nbytes
            if self._held + values.nbytes > self._room:  # the next is probably as large
                self.flush()
        else:
            backend.train(pool, probes, done)

    def flush(self) -> None:
        for backend, kind in list(self._waiting):
            _train(backend, self._waiting.pop((backend, kind)))
        self._held = 0


def _train(backend: Backend, requests: deque[_Request]) -> None:
    if len(requests) == 1:
        backend.train(requests[0].pool, requests[0].probes, requests[0].finished)
        return
    whole = requests[0].pool.whole or _room_for([request.pool for request in requests])
    probes: list[Probe] = []
    owners: list[tuple[Finished, int]] = []
    used = 0
    while requests:  # each copy is freed as soon as it is in the whole
        request = requests.popleft()
        own, start = request.pool, request.pool.start
        if own.whole is None:
            start, used = used, used + len(own.values)
            whole.values[start:used] = own.values
            if own.scales is not None:
                whole.scales[start:used] = own.scales
        probes += _moved(request.probes, start)
        owners += [(request.finished, index) for index in range(len(request.probes))]
    backend.train(whole, probes, lambda n, outcome: owners[n][0](owners[n][1], outcome))


def _room_for(pools: Sequence[Pool]) -> Pool:
    first = pools[0].values
    shape = sum(len(pool.values) for pool in pools), *first.shape[1:]
    memory = aligned_bytes(sum(pool.values.nbytes for pool in pools))
    scales = None if pools[0].scales is None else np.empty(shape[:2], np.float32)
    return Pool(memory.view(first.dtype).reshape(shape), scales)


def _moved(probes: Sequence[Probe], start: int) -> list[Probe]:
    @cache  # probes that shared a split still do, so that a GPU gets one copy
    def moved(split: Split) -> Split:
        return Split(split.rows + start, split.labels)

    return [replace(p, train=moved(p.train), dev=moved(p.dev), test=moved(p.test)) for p in probes]
