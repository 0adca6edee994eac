"""Ctrl-C, and the SIGTERM with which a cluster ends a job. Both let finished work be published."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# A signal often comes twice: to the whole process group, and from a parent that passes it on.
_ECHO_SECONDS = 5
# One that comes later than that, and within this, is from someone who will not wait.
_INSISTING_SECONDS = 120
_heard: list[float] = []  # when the last signal came
_deferring: list[bool] = []  # a block within another leaves the signals to the outer one


class _Terminated(KeyboardInterrupt):
    pass


def _once(kind: type[KeyboardInterrupt]) -> Callable[[int, object], None]:
    raised = -float("inf")

    def handle(number: int, frame: object) -> None:
        nonlocal raised
        _heard[:] = [time.monotonic()]
        if time.monotonic() - raised > _ECHO_SECONDS:
            raised = time.monotonic()
            raise kind

    return handle


@contextmanager
def handled() -> Iterator[None]:
    """For a process of morphstore's own. A shell's background job goes on ignoring Ctrl-C."""
    handle, ignoring = _once(KeyboardInterrupt), signal.getsignal(signal.SIGINT) == signal.SIG_IGN
    before = {n: signal.signal(n, handle) for n in _SIGNALS if n == signal.SIGTERM or not ignoring}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def unwinding() -> Iterator[None]:
    """In a user's program, SIGTERM still ends the process, but only once the block has unwound."""
    if not _is_main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, _once(_Terminated))
    try:
        yield
    except _Terminated:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGTERM)
        raise
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextmanager
def deferred() -> Iterator[None]:
    """A signal waits for the end of the block. A second does not, as a server may have stalled."""
    if not _is_main_thread() or _deferring:
        yield
        return
    caught: list[int] = []

    def hold(number: int, frame: object) -> None:
        now = time.monotonic()
        if any(_ECHO_SECONDS < now - then < _INSISTING_SECONDS for then in _heard):
            caught.clear()
            raise KeyboardInterrupt
        _heard[:] = _heard if caught else [now]
        caught.append(number)

    before = {n: signal.signal(n, hold) for n in _SIGNALS if callable(signal.getsignal(n))}
    try:
        _deferring.append(True)
        yield
    finally:
        _deferring.clear()
        for number, handler in before.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
