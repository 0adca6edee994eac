"""Workers on this machine: one for each GPU, or several that share its cores.

They are plain subprocesses on a socket pair. multiprocessing would run the user's script again in
each, and could not give each its own GPU before torch is imported.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import NamedTuple

from morphstore import interrupts, machine
from morphstore.errors import InputError
from morphstore.run.executors.dispatch import Lost, News
from morphstore.run.executors.worker import Job, Report, Worker
from morphstore.study.settings import Study

_NEWS_SECONDS = 1
STOP_SECONDS = 20  # SLURM waits 30 between SIGTERM and SIGKILL


class _Process(NamedTuple):
    handle: "subprocess.Popen[bytes]"
    connection: Connection


def worker_gpus(study: Study) -> list[str | None]:
    """For each worker, its value of CUDA_VISIBLE_DEVICES. They take the GPUs in turn."""
    gpus = machine.gpus() if study.device in ("auto", "cuda") else []
    if study.workers == "gpus" and not gpus:
        cause = "torch sees none" if study.device in ("auto", "cuda") else "--device rules them out"
        raise InputError(
            f"--workers: gpus needs GPUs, and {cause}. Give a number of workers, or run "
            "`morphstore doctor`."
        )
    count = len(gpus) if study.workers == "gpus" else int(study.workers or 1)
    return [gpus[number % len(gpus)] if gpus else None for number in range(count)]


class Processes:
    def __init__(self, study: Study) -> None:
        self._gpus = {f"Worker {n}": gpu for n, gpu in enumerate(worker_gpus(study), 1)}
        self._study = study.for_worker(max(1, machine.cores() // len(self._gpus)))
        self._running: dict[str, _Process] = {}

    def workers(self) -> list[str]:
        return list(self._gpus)

    def start(self, worker: str, job: Job) -> None:
        with suppress(ConnectionError):  # `news` finds that it has gone
            if worker not in self._running:
                with interrupts.deferred():
                    self._running[worker] = self._launch(self._gpus[worker])
                self._running[worker].connection.send(self._study)
            self._running[worker].connection.send(job)

    def news(self) -> Iterator[News]:
        ready = wait([process.connection for process in self._running.values()], _NEWS_SECONDS)
        for worker, (handle, connection) in list(self._running.items()):
            if connection in ready:
                try:
                    yield worker, connection.recv()
                except (EOFError, OSError):
                    connection.close()
                    del self._running[worker]
                    status = handle.wait()
                    killed = f"got signal {-status}"
                    yield worker, Lost(killed if status < 0 else f"ended with status {status}")

    def close(self) -> None:
        for process in self._running.values():
            process.handle.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        for handle, connection in self._running.values():
            with suppress(subprocess.TimeoutExpired):
                handle.wait(max(0, deadline - time.monotonic()))
            handle.kill()
            handle.wait()
            connection.close()
        self._running.clear()

    def _launch(self, gpu: str | None) -> _Process:
        ours, theirs = Pipe()
        own = {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": str(self._study.threads)}
        code = f"from {__name__} import serve; serve({theirs.fileno()}, {os.getpid()})"
        with theirs:
            handle = subprocess.Popen(
                [sys.executable, "-P", "-c", code],
                env=os.environ | own | ({"CUDA_VISIBLE_DEVICES": gpu} if gpu else {}),
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,  # so that the terminal's Ctrl-C reaches only the parent
            )
        return _Process(handle, ours)


def serve(descriptor: int, parent: int) -> None:
    """A worker's whole life."""
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    connection = Connection(descriptor)

    def report(news: Report) -> None:
        with suppress(ConnectionError):  # SIGTERM follows, and must find no error under way
            connection.send(news)

    with interrupts.handled(), suppress(KeyboardInterrupt, EOFError, ConnectionError):
        worker = Worker(connection.recv(), report, lambda: False)
        while True:
            connection.send(worker.run(connection.recv()))
    os._exit(0)  # all is published, and unloading torch takes a second


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_NEWS_SECONDS)
    os.kill(os.getpid(), signal.SIGTERM)
