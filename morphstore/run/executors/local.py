"""A Dask cluster on this machine: a process for each GPU, or several that share its cores."""

import logging
import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from morphstore import interrupts, machine
from morphstore.errors import InputError, MorphstoreError, first_line
from morphstore.study.settings import Study

_LOOPBACK = "127.0.0.1"
_SETTINGS: dict[str, Any] = {
    # Unlike multiprocessing, loky does not run the user's script again in each process.
    "distributed.worker.multiprocessing-method": "loky",
    "distributed.worker.daemon": False,  # the user's own encoder may start processes
    # Dask would set these in our process too, and have malloc map every large tensor afresh.
    "distributed.nanny.pre-spawn-environ": {},
    # The web pages lie outside TLS.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # A death is seen at once. A worker that is silent, or slow to start again, is only busy.
    "distributed.scheduler.worker-ttl": None,
    "distributed.deploy.lost-worker-timeout": "1d",
    "distributed.admin.large-graph-warning-threshold": "1TB",  # a job holds its task's sentences
    # Watching itself would take CPU time.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
}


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


def register_loky() -> None:
    """Importing it adds its way of starting processes, which lacks the `kill` that Dask calls on a
    worker that is slow to exit."""
    from loky.backend.popen_loky_posix import Popen

    def kill(process: Any) -> None:
        with suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGKILL)

    Popen.kill = kill


def _deaf_nanny(*args: Any, **options: Any) -> Any:
    """A terminal's Ctrl-C reaches every process, and one that is starting would print a traceback.
    This runs on Dask's own thread, whose mask a worker inherits, and lifts when it enlists."""
    import multiprocessing.resource_tracker

    import loky.backend.resource_tracker
    from distributed import Nanny

    for tracker in (multiprocessing.resource_tracker, loky.backend.resource_tracker):
        tracker.ensure_running()  # starting one later would lift the mask
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    return Nanny(*args, **options)


@contextmanager
def local_client(study: Study) -> Iterator[Any]:
    """TLS with a key of its own keeps out the machine's other users."""
    import dask.config
    from distributed import Client, Scheduler, Security, SpecCluster

    register_loky()
    gpus, security = worker_gpus(study), Security.temporary()
    threads = study.threads or max(1, machine.cores() // len(gpus))
    private = {"host": _LOOPBACK, "dashboard_address": f"{_LOOPBACK}:0", "security": security}
    private |= {"protocol": "tls", "port": 0, "dashboard": False}

    def worker(gpu: str | None) -> dict[str, Any]:
        env = {"OMP_NUM_THREADS": str(threads)} | ({"CUDA_VISIBLE_DEVICES": gpu} if gpu else {})
        own = {"env": env, "nthreads": threads, "memory_limit": None, "silence_logs": logging.ERROR}
        own["heartbeat_interval"] = "52w"  # nothing needs one, and closing may cut one off noisily
        return {"cls": _deaf_nanny, "options": private | own}

    with dask.config.set(_SETTINGS), ExitStack() as stack:
        try:
            with interrupts.deferred():  # a cluster that has half started cannot be closed
                cluster = SpecCluster(
                    workers={number: worker(gpu) for number, gpu in enumerate(gpus, start=1)},
                    scheduler={"cls": Scheduler, "options": private},
                    security=security,
                    silence_logs=logging.ERROR,
                )
                stack.enter_context(cluster)
                client = stack.enter_context(Client(cluster, set_as_default=False))
        except (OSError, RuntimeError) as error:
            raise MorphstoreError(
                f"--workers: the workers did not start ({first_line(error)}). Leave it out to run "
                "in this process."
            ) from error
        yield client
