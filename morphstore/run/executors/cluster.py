"""Workers of a Dask cluster. Each gets one job at a time, which uses all its threads."""

import os
import queue
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import Any, NamedTuple

from morphstore import interrupts, machine
from morphstore.errors import InputError, MorphstoreError, first_line
from morphstore.progress import log
from morphstore.run.executors.local import local_client
from morphstore.run.executors.worker import Job, Report, Summary, Worker
from morphstore.store.files import random_name
from morphstore.study.settings import Study

_NEWS_SECONDS = 0.5
_STOP_SECONDS = 20  # SLURM waits 30 between SIGTERM and SIGKILL

# In a worker's process: the runs that it serves, by their names and its own address.
_workers: dict[tuple[str, str], Worker] = {}
_stopped: set[str] = set()
_busy = threading.Event()
_signals: list[int] = []


class Lost(NamedTuple):
    """The worker has gone, and its job with it."""

    cause: str = "left the cluster"


class Cluster:
    """Workers, by name. One that starts again keeps its name, and gets another address.

    Nothing starts or connects until it is needed.
    """

    def __init__(self, study: Study) -> None:
        self._study, self._run = study, f"morphstore-{random_name()}"
        self._names: dict[str, str] = {}  # these three are by address
        self._threads: dict[str, int] = {}
        self._futures: dict[str, Any] = {}
        self._news: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self._told_of_waiting = False
        self._owned = ExitStack()

    def workers(self) -> list[str]:
        """Those that are there now."""
        if new := sorted(self._addresses() - self._names.keys()):
            with self._talking():
                names = self._client.run(_enlist, workers=new, on_error="ignore")
            self._names |= {address: f"Worker {names.get(address, address)}" for address in new}
        if not self._threads and not self._told_of_waiting:
            log.info("Waiting for Dask workers.")
        self._told_of_waiting = not self._threads
        return sorted(self._names[address] for address in self._threads)

    def start(self, worker: str, job: Job) -> None:
        """Tied to its worker, so that Dask runs no two on one. `news` reports the worker's end."""
        address = next(address for address in self._threads if self._names[address] == worker)
        study, key = self._study.for_worker(self._threads[address]), f"morphstore-{random_name()}"
        with self._talking():
            future = self._client.submit(_serve, self._run, study, job, key=key, workers=[address])
            self._futures[address] = future
            future.add_done_callback(lambda _: self._news.put((key, None)))

    def news(self) -> Iterator[tuple[str, Report | Summary | Lost]]:
        """Of the jobs under way. It waits a moment at most."""
        with suppress(queue.Empty):
            waiting = _NEWS_SECONDS
            while True:
                key, report = self._news.get(timeout=waiting)
                waiting = 0
                for address in [at for at, future in self._futures.items() if future.key == key]:
                    yield self._names[address], Report(*report) if report else self._ending(address)
        for address in self._futures.keys() - self._threads.keys():
            with interrupts.deferred():
                self._futures.pop(address).cancel()
            yield self._names[address], Lost()

    def close(self) -> None:
        """Workers publish what is finished, and free the model. A user's client stays open."""
        with interrupts.deferred(), self._owned, suppress(MorphstoreError):
            if "_client" not in vars(self):
                return
            with self._talking():
                self._client.run(_stop, self._run, on_error="ignore")
                deadline = time.monotonic() + _STOP_SECONDS
                while self._futures and time.monotonic() < deadline:
                    self._addresses()
                    list(self.news())
                self._client.unsubscribe_topic(self._run)

    def _addresses(self) -> set[str]:
        with self._talking():
            self._threads = self._client.nthreads()
        return set(self._threads)

    @interrupts.deferred()
    def _ending(self, address: str) -> Summary | Lost:
        """Its future is dropped here, before the summary can be lost with its worker."""
        future = self._futures.pop(address)
        while address in self._addresses():
            try:
                summary: Summary | None = future.result(timeout=_NEWS_SECONDS)
            except Exception as error:  # Dask's own, or whatever kept the job from loading
                if isinstance(error, TimeoutError) and future.status != "error":
                    continue
                return Lost(f"could not run its job ({type(error).__name__}: {first_line(error)})")
            return summary or Lost("was stopped")
        future.cancel()
        return Lost()

    @cached_property
    def _client(self) -> Any:
        client = self._study.scheduler
        if client in (None, "local"):
            client = self._owned.enter_context(local_client(self._study))
        elif isinstance(client, str):
            client = self._owned.enter_context(self._connect(client))
        if client.status == "running":  # or else `_talking` says what it is
            with interrupts.deferred():
                client.subscribe_topic(self._run, lambda event: self._news.put(event[1]))
        return client

    def _connect(self, address: str) -> Any:
        """Dask reads its TLS settings and its time limits from its own configuration."""
        from distributed import Client

        try:
            if address.lower().endswith(".json"):
                if not (file := machine.user_path(address)).is_file():
                    raise ValueError("there is no such file")
                return Client(scheduler_file=str(file), set_as_default=False)
            return Client(address, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(
                f"--scheduler: cannot use {address} ({first_line(error)}). Give local, the address "
                "that `dask scheduler` printed, or its --scheduler-file. A tls:// address needs "
                "certificates in Dask's configuration."
            ) from error

    @contextmanager
    def _talking(self) -> Iterator[None]:
        """Ctrl-C waits for Dask's answer: raised inside a call, it can break the call's locks."""
        try:
            if self._client.status != "running":
                raise OSError(f"the client is {self._client.status}")
            with interrupts.deferred():
                yield
        except (OSError, RuntimeError) as error:
            raise MorphstoreError(
                f"--scheduler: the scheduler has gone ({first_line(error)}). Finished work is in "
                "the store: start it again, and run the command again to resume."
            ) from error


def _serve(run: str, study: Study, job: Job) -> Summary | None:
    """None if it was stopped, by the client or by the worker's own end."""
    import distributed

    host = distributed.get_worker()

    def send(report: Report) -> None:
        host.log_event(run, (host.get_current_task(), tuple(report)))

    def stopping() -> bool:
        return bool(_signals) or run in _stopped or host.status.name not in ("running", "paused")

    if (run, host.address) not in _workers:
        _workers[run, host.address] = Worker(study, send, stopping)
    _busy.set()
    try:
        return None if stopping() else _workers[run, host.address].run(job)
    except KeyboardInterrupt:
        return None
    finally:
        _busy.clear()
        if run in _stopped:
            _stop(run)
        if signal.SIGTERM in _signals:
            os.kill(os.getpid(), signal.SIGTERM)
        _signals.clear()


def _enlist(dask_worker: Any) -> str:
    """The worker's name. SLURM and terminals signal every process, and a worker would die with its
    results in hand. A job now stops first. Handlers that another has set stay."""

    def handle(number: int, frame: object) -> None:
        if _busy.is_set():
            _signals.append(number)
        elif number == signal.SIGTERM:
            signal.signal(number, signal.SIG_DFL)
            os.kill(os.getpid(), number)

    if threading.current_thread() is threading.main_thread():
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, handle)
        if dask_worker.nanny and callable(signal.getsignal(signal.SIGINT)):  # which is asyncio's
            signal.signal(signal.SIGINT, handle)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    return str(dask_worker.name)


def _stop(run: str) -> None:
    _stopped.add(run)
    for name in [name for name in _workers if name[0] == run]:
        _workers.pop(name, None)
