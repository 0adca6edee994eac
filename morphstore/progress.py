"""Notices and progress bars, on standard error.

`logging.getLogger("morphstore").setLevel(logging.WARNING)` silences all but the warnings.
"""

import logging
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import TypeVar

from rich import progress
from rich.console import Console

# A log file gets a line this often in place of a bar.
_LINE_SECONDS = 30

_console = Console(stderr=True, markup=False, emoji=False, highlight=False)
_bars = progress.Progress(
    progress.TextColumn("{task.description}", markup=False),
    progress.BarColumn(),
    progress.MofNCompleteColumn(),
    progress.TimeElapsedColumn(),
    progress.TextColumn("left:"),
    progress.TimeRemainingColumn(),
    console=_console,
    transient=True,
    refresh_per_second=4,
    speed_estimate_period=600,
)


_sink: ContextVar[Callable[[int, str], None] | None] = ContextVar("sink", default=None)


class _Handler(logging.Handler):
    """Prints through the console, so that a notice lands above the bars."""

    def emit(self, record: logging.LogRecord) -> None:
        if sink := _sink.get():
            sink(record.levelno, record.getMessage())
            return
        style = "yellow" if record.levelno >= logging.WARNING else None
        _console.print(record.getMessage(), style=style, soft_wrap=True)


log = logging.getLogger("morphstore")
log.addHandler(_Handler())
log.propagate = False
if log.level == logging.NOTSET:
    log.setLevel(logging.INFO)

Advance = Callable[[int], None]
T = TypeVar("T")


@contextmanager
def redirected(sink: Callable[[int, str], None]) -> Iterator[None]:
    """This thread's notices go to `sink`, with their levels."""
    token = _sink.set(sink)
    try:
        yield
    finally:
        _sink.reset(token)


@contextmanager
def bar(description: str, total: int) -> Iterator[Advance]:
    """Yield a function that counts work done toward `total`."""
    if total == 0 or not log.isEnabledFor(logging.INFO):
        yield lambda _: None
    elif not _console.is_terminal or _sink.get():
        yield _lines(description, total)
    else:
        task = _bars.add_task(description, total=total)
        _bars.start()
        try:
            yield lambda amount: _bars.advance(task, amount)
        finally:
            _bars.remove_task(task)
            if not _bars.tasks:
                _bars.stop()


def tracked(description: str, items: Collection[T]) -> Iterator[T]:
    """With a bar that counts each item once the loop has dealt with it."""
    with bar(description, len(items)) as advance:
        for item in items:
            yield item
            advance(1)


def _lines(description: str, total: int) -> Advance:
    """The clock starts with the first count, so that loading a model does not skew the rate."""
    start = printed = 0.0
    done = first = 0

    def advance(amount: int) -> None:
        nonlocal start, printed, done, first
        done += amount
        now = time.monotonic()
        if not first:
            start, printed, first = now, now, done
        if now - printed >= _LINE_SECONDS and first < done < total:
            printed = now
            left = timedelta(seconds=round((now - start) * (total - done) / (done - first)))
            log.info(f"{description}: {done:,} of {total:,}, about {left} left")

    return advance


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
