"""Handing work to other processes, one job to each at a time, and handing it out again if lost."""

import logging
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from morphstore.errors import MorphstoreError
from morphstore.progress import Advance, log
from morphstore.run.executors.cluster import Cluster, Lost
from morphstore.run.executors.failures import Failure
from morphstore.run.executors.worker import Report, Summary, Worker
from morphstore.run.plan import Work, halves
from morphstore.store.files import UnusableError

# A job that kills every worker, as by filling its memory, must not go on for ever.
_ATTEMPTS = 4
# A worker with a faulty GPU or no mount fails at once, and so is always the free one. After this
# many failures in a row it gets no more, while another does better.
_STRIKES = 2


@dataclass
class _Part:
    """Of one task's work with one model."""

    work: Work
    share: float = 1
    losses: int = 0
    failed_on: frozenset[str] = frozenset()
    counted: Report = Report()  # noqa: RUF009


def dispatch(
    plan: Sequence[Work], cluster: Cluster, encoded: Advance, trained: Advance
) -> Iterator[Failure]:
    """Jobs go out in the plan's order, which is by model, so a worker loads each model once."""
    queue, running = _Queue(plan), dict[str, _Part]()
    warned: set[str] = set()
    while queue.waiting or running:
        workers = queue.trusted(cluster.workers())
        for worker in workers:
            if worker not in running and (part := queue.take(worker, workers)):
                running[worker] = part
                cluster.start(worker, partial(Worker.carry_out, work=part.work))
        for worker, news in cluster.news():
            if worker not in running:
                continue
            part = running[worker]
            if not isinstance(news, Lost):
                report = news.report if isinstance(news, Summary) else news
                encoded(report.encoded - part.counted.encoded)
                trained(report.trained - part.counted.trained)
                part.counted = report
                _pass_on(report, worker, warned)
            if not isinstance(news, Report):
                del running[worker]
                if error := queue.settle(part, worker, news, workers):
                    yield Failure(part.work.task.name, part.work.label, error)


class _Queue:
    """The parts that wait, and the failures that count against each worker."""

    def __init__(self, plan: Sequence[Work]) -> None:
        self.waiting = deque(map(_Part, plan))
        self._strikes: dict[str, list[Work]] = defaultdict(list)

    def trusted(self, workers: list[str]) -> list[str]:
        return [name for name in workers if len(self._strikes[name]) < _STRIKES] or workers

    def take(self, worker: str, workers: list[str]) -> _Part | None:
        """The first that has not failed on this worker, or has on all. When too few wait to keep
        all busy, it is cut. The finer, the more rows are encoded twice, so there is a limit."""
        for number, part in enumerate(self.waiting):
            if worker not in part.failed_on or part.failed_on.issuperset(workers):
                del self.waiting[number]
                break
        else:
            return None
        count = len(workers)
        while len(self.waiting) < count - 1 and part.share > 1 / (2 * count) and not part.failed_on:
            if not (both := halves(part.work)):
                break
            part, other = (replace(part, work=half, share=part.share / 2) for half in both)
            self.waiting.appendleft(other)
        return part

    def settle(
        self, part: _Part, worker: str, news: Summary | Lost, workers: list[str]
    ) -> MorphstoreError | None:
        """The part's error, if it is not to be tried again. Another worker gets a second try."""
        if isinstance(news, Lost):
            error = MorphstoreError(
                f"{_ATTEMPTS} workers were lost on it, and the last {news.cause}. If they ran out "
                "of memory, give each more, or use fewer."
            )
            cause, again = news.cause, part.losses + 1 < _ATTEMPTS
        elif news.error is None:
            self._strikes[worker].clear()
            return None
        elif isinstance(error := news.error, UnusableError):
            raise error
        else:
            cause = f"failed ({str(error).splitlines()[-1]})"
            untried = set(workers) - part.failed_on - {worker}
            again = bool(untried) and len(part.failed_on) <= part.losses
        if not again:  # so the fault was the task's
            for name in part.failed_on:
                self._strikes[name] = [w for w in self._strikes[name] if w is not part.work]
            return error
        log.warning(f"{worker} {cause}. Trying the rest of {part.work.task.name} again.")
        self._strikes[worker].append(part.work)
        losses = part.losses + isinstance(news, Lost)
        self.waiting.appendleft(_Part(part.work, part.share, losses, part.failed_on | {worker}))
        return None


def fastest_precision(cluster: Cluster) -> str:
    """On a worker, whose processor or GPU this machine may lack."""
    while not (workers := cluster.workers()):
        list(cluster.news())
    cluster.start(workers[0], Worker.fastest_precision)
    while True:
        for worker, news in cluster.news():
            if isinstance(news, Lost):
                raise MorphstoreError(f"{worker} {news.cause} before any work. See its own log.")
            if isinstance(news, Summary):
                if news.error:
                    raise news.error
                return str(news.answer)


def _pass_on(report: Report, worker: str, warned: set[str]) -> None:
    if report.notice and report.level < logging.WARNING:
        log.log(report.level, f"{worker}: {report.notice}")
    elif report.notice and report.notice not in warned:
        warned.add(report.notice)
        log.log(report.level, report.notice)
