"""A worker's side: it keeps its model between jobs, and writes to the store itself."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from morphstore import progress
from morphstore.errors import MorphstoreError, StoreError
from morphstore.probes.host import HostBackend
from morphstore.run import plan, preflight
from morphstore.run.executors.failures import explained
from morphstore.run.executors.here import run_here
from morphstore.run.launches import probes_to_fill
from morphstore.run.plan import Work
from morphstore.run.rows.extraction import Extractor
from morphstore.store.root import Store
from morphstore.study.settings import Study

_REPORT_SECONDS = 1


class Report(NamedTuple):
    """How far a job has come, perhaps with a notice."""

    encoded: int = 0
    trained: int = 0
    level: int = logging.INFO
    notice: str = ""


class Summary(NamedTuple):
    """All that a job returns."""

    report: Report
    answer: Any = None
    error: MorphstoreError | None = None


class Receipt(NamedTuple):
    """The answer of `carry_out`."""

    errors: dict[int, MorphstoreError]  # by their works' places
    wanted: int  # probes that the worker's next job needs, to keep its backend busy


Job = Callable[["Worker"], Any]


class Worker:
    def __init__(
        self, study: Study, send: Callable[[Report], None], stopping: Callable[[], bool]
    ) -> None:
        """`study` has only the settings that say how to run."""
        self._study, self._send, self._stopping = study, send, stopping
        self._done, self._sent = Report(), 0.0

    def run(self, job: Job) -> Summary:
        """Raises KeyboardInterrupt, with finished work published, if it is told to stop."""
        self._done = Report()
        try:
            with progress.redirected(self._notify):
                answer = job(self)
        except Exception as error:
            return Summary(self._done, error=explained(error))
        return Summary(self._done, answer)

    def fastest_precision(self) -> str:
        from morphstore.encoders.precision import fastest_precision

        return fastest_precision(self._study.device)

    def carry_out(self, works: Sequence[Work]) -> Receipt:
        """Units are cut here, for this machine, from what the store still lacks."""
        errors: dict[int, MorphstoreError] = {}
        planned: dict[int, Work] = {}
        for number, work in enumerate(works):
            try:
                planned[number] = self._planned(work)
            except Exception as error:
                errors[number] = explained(error)
        numbers, own = list(planned), list(planned.values())
        preflight.warn_of_backends(own)
        for place, cause in run_here(own, self._study, self._store, self._extractor, self._trained):
            errors[numbers[place]] = explained(cause)
        # Beside encoding on a processor, its idle threads cost nothing, and small jobs share best.
        wanted = (
            probes_to_fill(backend)
            for work in own
            for backend, _ in work.memory
            if not (work.encode and isinstance(backend, HostBackend))
        )
        return Receipt(errors, max(wanted, default=0))

    def _planned(self, work: Work) -> Work:
        study, store = self._study, self._store
        if not store.catalog.owns_task(work.task.digest):
            raise StoreError(
                f"A worker does not see the store {study.store} as this process does. Give a "
                "--store on a file system that all share, or in a bucket."
            )
        work = replace(work, learner=replace(work.learner, threads=study.threads))
        work = plan.plan_again(work, store, study)
        preflight.check_memory(work)
        return work

    @cached_property
    def _store(self) -> Store:
        return self._study.open_store()

    @cached_property
    def _extractor(self) -> Extractor:
        return Extractor(self._store, self._study.device, self._study.threads, self._encoded)

    def _encoded(self, rows: int) -> None:
        self._advance(self._done._replace(encoded=self._done.encoded + rows))

    def _trained(self, probes: int) -> None:
        self._advance(self._done._replace(trained=self._done.trained + probes))

    def _advance(self, done: Report) -> None:
        self._done = done
        if self._stopping():
            raise KeyboardInterrupt
        if time.monotonic() - self._sent > _REPORT_SECONDS:
            self._sent = time.monotonic()
            self._send(done)

    def _notify(self, level: int, notice: str) -> None:
        self._send(self._done._replace(level=level, notice=notice))
