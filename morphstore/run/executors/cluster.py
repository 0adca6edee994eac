"""Workers of a Dask cluster. Each gets one job at a time, which uses all its threads."""

import logging
import os
import queue
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import Any

from morphstore import extras, machine
from morphstore.errors import InputError, MorphstoreError, first_line
from morphstore.progress import log
from morphstore.run.executors.dispatch import Lost, News
from morphstore.run.executors.processes import STOP_SECONDS
from morphstore.run.executors.worker import Job, Report, Summary, Worker
from morphstore.store.files import random_name
from morphstore.study.settings import Study

_NEWS_SECONDS = 0.5
# With no address for its web pages, Dask serves them on every interface.
_LOOPBACK = "127.0.0.1"
# By default malloc would map every large tensor afresh, and Dask's profiler would take CPU time.
_LOCAL_SETTINGS = {
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
}
_LEFT = Lost("left the cluster")

# In a worker's process: the runs that it serves, by their names and its own address.
_workers: dict[tuple[str, str], Worker] = {}
_stopped: set[str] = set()
_busy = threading.Event()
_signals: list[int] = []


class Cluster:
    def __init__(self, study: Study) -> None:
        self._study, self._run = study, f"morphstore-{random_name()}"
        self._dask = extras.require("distributed", "dask", "a cluster", "--scheduler")
        self._futures: dict[str, Any] = {}
        self._news: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self._threads: dict[str, int] = {}
        self._told_of_waiting = False
        self._owned = ExitStack()

    def workers(self) -> list[str]:
        with self._talking():
            self._threads = self._client.nthreads()
        if not self._threads and not self._told_of_waiting:
            log.info("Waiting for Dask workers.")
        self._told_of_waiting = not self._threads
        return list(self._threads)

    def start(self, worker: str, job: Job) -> None:
        """Tied to its worker, so that Dask runs no two on one. `news` reports the worker's end."""
        study, key = self._study.for_worker(self._threads[worker]), f"morphstore-{random_name()}"
        with self._talking():
            self._client.run(_heed_signals, workers=[worker], on_error="ignore")
            future = self._client.submit(_serve, self._run, study, job, key=key, workers=[worker])
        self._futures[worker] = future
        future.add_done_callback(lambda _: self._news.put((key, None)))

    def news(self) -> Iterator[News]:
        with suppress(queue.Empty):
            waiting = _NEWS_SECONDS
            while True:
                key, report = self._news.get(timeout=waiting)
                waiting = 0
                for worker in [name for name, own in self._futures.items() if own.key == key]:
                    yield worker, Report(*report) if report else self._ending(worker)
        for worker in self._futures.keys() - self._threads.keys():
            self._futures.pop(worker).cancel()
            yield worker, _LEFT

    def close(self) -> None:
        """A client that the user gave stays open, and its workers free the model."""
        if "_client" not in vars(self):
            return
        with self._owned, suppress(MorphstoreError), self._talking():
            if self._client.status == "running":
                self._client.run(_stop, self._run, on_error="ignore")
                self._told_of_waiting = True
                deadline = time.monotonic() + STOP_SECONDS
                while self._futures and time.monotonic() < deadline:
                    self.workers()
                    list(self.news())
                self._client.unsubscribe_topic(self._run)

    def _ending(self, worker: str) -> Summary | Lost:
        """Its future is dropped here, before the summary can be lost with its worker."""
        future = self._futures.pop(worker)
        while worker in self.workers():
            try:
                summary: Summary | None = future.result(timeout=_NEWS_SECONDS)
            except Exception as error:  # Dask's own, or whatever kept the job from loading
                if isinstance(error, TimeoutError) and future.status != "error":
                    continue
                return Lost(f"could not run its job ({type(error).__name__}: {first_line(error)})")
            return summary or Lost("was stopped")
        future.cancel()
        return _LEFT

    @cached_property
    def _client(self) -> Any:
        client = self._study.scheduler
        if isinstance(client, str):
            client = self._owned.enter_context(self._connect(client))
        if client.status == "running":  # or else `_talking` says what it is
            client.subscribe_topic(self._run, lambda event: self._news.put(event[1]))
        return client

    def _connect(self, address: str) -> Any:
        """Dask reads its TLS settings and its time limits from its own configuration."""
        try:
            if address == "local":
                place = self._owned.enter_context(self._local_cluster())
                return self._dask.Client(place, set_as_default=False)
            if address.lower().endswith(".json"):
                if not (file := machine.user_path(address)).is_file():
                    raise ValueError("there is no such file")
                return self._dask.Client(scheduler_file=str(file), set_as_default=False)
            return self._dask.Client(address, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            if address == "local":
                raise InputError(
                    f"--scheduler: the local cluster did not start ({first_line(error)}). A script "
                    'needs `if __name__ == "__main__":` round the call. workers= alone does not.'
                ) from error
            raise InputError(
                f"--scheduler: cannot use {address} ({first_line(error)}). Give local, the address "
                "that `dask scheduler` printed, or its --scheduler-file. A tls:// address needs "
                "certificates in Dask's configuration."
            ) from error

    def _local_cluster(self) -> Any:
        import dask.config

        self._owned.enter_context(dask.config.set(_LOCAL_SETTINGS))
        count = int(self._study.workers or 1)
        return self._dask.LocalCluster(
            n_workers=count,
            threads_per_worker=self._study.threads or max(1, machine.cores() // count),
            memory_limit=None,
            host=_LOOPBACK,
            dashboard_address=f"{_LOOPBACK}:0",
            worker_dashboard_address=f"{_LOOPBACK}:0",
            silence_logs=logging.ERROR,
        )

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            if self._client.status != "running":
                raise OSError(f"the client is {self._client.status}")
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


def _heed_signals() -> None:
    """SLURM and terminals signal every process, and a worker would die with its results in hand.
    A job now stops first. Handlers that another has set stay."""

    def handle(number: int, frame: object) -> None:
        if _busy.is_set():
            _signals.append(number)
        elif number == signal.SIGTERM:
            signal.signal(number, signal.SIG_DFL)
            os.kill(os.getpid(), number)

    usual = {signal.SIGTERM: signal.SIG_DFL, signal.SIGINT: signal.default_int_handler}
    for number, handler in usual.items():
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(number) == handler:
            signal.signal(number, handle)


def _stop(run: str) -> None:
    _stopped.add(run)
    for name in [name for name in _workers if name[0] == run]:
        _workers.pop(name, None)
