"""Handing work to other processes, one job to each at a time, and handing it out again if lost."""

import logging
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from morphstore.errors import MorphstoreError
from morphstore.progress import Advance, counted, log
from morphstore.run.executors.cluster import Cluster, Lost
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

    number: int  # in the plan
    work: Work
    share: float = 1
    losses: int = 0
    failed_on: frozenset[str] = frozenset()


@dataclass
class _Job:
    parts: list[_Part]
    counted: Report = Report()  # noqa: RUF009


def dispatch(
    plan: Sequence[Work], cluster: Cluster, encoded: Advance, trained: Advance
) -> Iterator[tuple[int, Exception]]:
    """Jobs go out in the plan's order, which is by model, so a worker loads each model once. Gives
    the place in the plan of each work that fails, and its error."""
    queue, running = _Queue(plan), dict[str, _Job]()
    warned: set[str] = set()
    while queue.waiting or running:
        workers = queue.trusted(cluster.workers())
        for worker in workers:
            if worker not in running and (parts := queue.take(worker, workers)):
                running[worker] = _Job(parts)
                cluster.start(worker, partial(Worker.carry_out, works=[p.work for p in parts]))
        for worker, news in cluster.news():
            if worker not in running:
                continue
            job = running[worker]
            if not isinstance(news, Lost):
                report = news.report if isinstance(news, Summary) else news
                encoded(report.encoded - job.counted.encoded)
                trained(report.trained - job.counted.trained)
                job.counted = report
                _pass_on(report, worker, warned)
            if not isinstance(news, Report):
                del running[worker]
                yield from queue.settle(job.parts, worker, news, workers)


class _Queue:
    """The parts that wait, the failures that count against each worker, and what each can take."""

    def __init__(self, plan: Sequence[Work]) -> None:
        self.waiting = deque(_Part(number, work) for number, work in enumerate(plan))
        self._strikes: dict[str, list[Work]] = defaultdict(list)
        self._wanted: dict[str, int] = defaultdict(int)

    def trusted(self, workers: list[str]) -> list[str]:
        return [name for name in workers if len(self._strikes[name]) < _STRIKES] or workers

    def take(self, worker: str, workers: list[str]) -> list[_Part]:
        """The first that has not failed on this worker, or has on all. When too few wait to keep
        all busy, it is cut. The finer, the more rows are encoded twice, so there is a limit."""
        for number, part in enumerate(self.waiting):
            if worker not in part.failed_on or part.failed_on.issuperset(workers):
                del self.waiting[number]
                break
        else:
            return []
        count = len(workers)
        while len(self.waiting) < count - 1 and part.share > 1 / (2 * count) and not part.failed_on:
            if not (both := halves(part.work)):
                break
            part, other = (replace(part, work=half, share=part.share / 2) for half in both)
            self.waiting.appendleft(other)
        return [part, *self._companions(part, self._wanted[worker], len(self.waiting) // count)]

    def _companions(self, first: _Part, wanted: int, most: int) -> Iterator[_Part]:
        """The next parts, until the job has the probes that are wanted. What has failed goes alone,
        since it may kill its worker."""
        for _ in range(0 if first.failed_on else most):
            wanted -= first.work.probes
            following = self.waiting[0]
            if not 0 < following.work.probes <= wanted or following.failed_on:
                return
            if bool(following.work.encode) != bool(first.work.encode):
                return
            yield (first := self.waiting.popleft())

    def settle(
        self, parts: list[_Part], worker: str, news: Summary | Lost, workers: list[str]
    ) -> Iterator[tuple[int, MorphstoreError]]:
        """The errors of the parts that are not to be tried again."""
        faults: Mapping[int, MorphstoreError | Lost]
        if isinstance(news, Summary) and news.error is None:
            faults, self._wanted[worker] = news.answer
        else:
            fault = news if isinstance(news, Lost) else news.error
            assert fault is not None
            faults = dict.fromkeys(range(len(parts)), fault)
        if len(faults) < len(parts):
            self._strikes[worker].clear()
        again = []
        for place, fault in sorted(faults.items()):
            part = parts[place]
            if error := self._final(part, worker, fault, workers):
                yield part.number, error
            else:
                losses = part.losses + isinstance(fault, Lost)
                again.append(replace(part, losses=losses, failed_on=part.failed_on | {worker}))
                cause = _cause(fault)
        if again:
            names = again[0].work.task.name if len(again) == 1 else counted(len(again), "task")
            log.warning(f"{worker} {cause}. Trying the rest of {names} again.")
            self._strikes[worker].append(again[0].work)
            self.waiting.extendleft(reversed(again))

    def _final(
        self, part: _Part, worker: str, fault: MorphstoreError | Lost, workers: list[str]
    ) -> MorphstoreError | None:
        """The part's error, if it is not to be tried again. Another worker gets a second try."""
        if isinstance(fault, Lost):
            error = MorphstoreError(
                f"{_ATTEMPTS} workers were lost on it, and the last {fault.cause}. If they ran out "
                "of memory, give each more, or use fewer."
            )
            again = part.losses + 1 < _ATTEMPTS
        elif isinstance(error := fault, UnusableError):
            raise error
        else:
            untried = set(workers) - part.failed_on - {worker}
            again = bool(untried) and len(part.failed_on) <= part.losses
        if again:
            return None
        for name in part.failed_on:  # the fault was the task's
            self._strikes[name] = [w for w in self._strikes[name] if w is not part.work]
        return error


def _cause(fault: MorphstoreError | Lost) -> str:
    return fault.cause if isinstance(fault, Lost) else f"failed ({str(fault).splitlines()[-1]})"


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
