"""Handing work to other processes, one job to each at a time, and handing it out again if lost."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Protocol

from morphstore.errors import MorphstoreError
from morphstore.progress import Advance, log
from morphstore.store.files import UnusableError
from morphstore.study.executors.failures import Failure
from morphstore.study.executors.worker import Job, Report, Summary, Worker
from morphstore.study.plan import Work, halves

# A job that kills every worker, as by filling its memory, must not go on for ever.
_ATTEMPTS = 4


class Lost(NamedTuple):
    """The worker has gone, and its job with it."""

    cause: str


News = tuple[str, Report | Summary | Lost]


class Crew(Protocol):
    """Workers, by name. None starts until it is needed."""

    def workers(self) -> list[str]:
        """Those that are there now."""

    def start(self, worker: str, job: Job) -> None: ...

    def news(self) -> Iterator[News]:
        """Of the jobs under way. It waits a moment at most."""

    def close(self) -> None:
        """Let the workers publish what they have finished, and stop them."""


@dataclass
class _Part:
    """Of one task's work with one model."""

    work: Work
    share: float = 1
    losses: int = 0
    counted: Report = Report()  # noqa: RUF009


def dispatch(
    plan: Sequence[Work], crew: Crew, encoded: Advance, trained: Advance
) -> Iterator[Failure]:
    """Jobs go out in the plan's order, which is by model, so a worker loads each model once."""
    waiting, running = deque(map(_Part, plan)), dict[str, _Part]()
    warned: set[str] = set()
    while waiting or running:
        workers = crew.workers()
        for worker in workers:
            if waiting and worker not in running:
                running[worker] = part = _next_part(waiting, len(workers))
                crew.start(worker, partial(Worker.carry_out, work=part.work))
        for worker, news in crew.news():
            if worker not in running:
                continue
            part, error = running[worker], None
            if isinstance(news, Lost):
                error = _after_loss(running.pop(worker), worker, news, waiting)
            else:
                report = news.report if isinstance(news, Summary) else news
                encoded(report.encoded - part.counted.encoded)
                trained(report.trained - part.counted.trained)
                part.counted = report
                _pass_on(report, worker, warned)
            if isinstance(news, Summary):
                error = news.error
                del running[worker]
            if isinstance(error, UnusableError):
                raise error
            if error:
                yield Failure(part.work.task.name, part.work.label, error)


def fastest_precision(crew: Crew) -> str:
    """On a worker, whose processor or GPU this machine may lack."""
    while not (workers := crew.workers()):
        list(crew.news())
    crew.start(workers[0], Worker.fastest_precision)
    while True:
        for worker, news in crew.news():
            if isinstance(news, Lost):
                raise MorphstoreError(f"{worker} {news.cause} before any work. See its own log.")
            if isinstance(news, Summary):
                if news.error:
                    raise news.error
                return str(news.answer)


def _next_part(waiting: deque[_Part], workers: int) -> _Part:
    """When too few wait to keep all busy, a task is cut. The finer, the more rows are shared
    between its parts and encoded twice, so there is a limit."""
    part = waiting.popleft()
    while len(waiting) < workers - 1 and part.share > 1 / (2 * workers):
        if not (both := halves(part.work)):
            break
        part, other = (replace(part, work=half, share=part.share / 2) for half in both)
        waiting.appendleft(other)
    return part


def _after_loss(
    part: _Part, worker: str, lost: Lost, waiting: deque[_Part]
) -> MorphstoreError | None:
    if part.losses + 1 == _ATTEMPTS:
        return MorphstoreError(
            f"{_ATTEMPTS} workers were lost on it, and the last {lost.cause}. If they ran out of "
            "memory, give each more, or use fewer."
        )
    log.warning(f"{worker} {lost.cause}. Trying the rest of {part.work.task.name} again.")
    waiting.appendleft(_Part(part.work, part.share, part.losses + 1))
    return None


def _pass_on(report: Report, worker: str, warned: set[str]) -> None:
    if report.notice and report.level < logging.WARNING:
        log.log(report.level, f"{worker}: {report.notice}")
    elif report.notice and report.notice not in warned:
        warned.add(report.notice)
        log.log(report.level, report.notice)
