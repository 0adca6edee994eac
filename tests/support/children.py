"""Processes that run morphstore. They fork from one that has imported torch, so start at once."""

import logging
import multiprocessing
import os
import signal
import time
from contextlib import contextmanager
from pkgutil import resolve_name

import morphstore
from morphstore.run import training
from morphstore.run.rows import extraction
from morphstore.store import features
from morphstore.store.files import Files
from morphstore.store.ledger import Ledger

PATIENCE = 120  # seconds, for what should take a few

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        *("morphstore.api.public", "morphstore.encoders.forward", "boto3", "pytest", "zarr"),
        *(f"transformers.models.bert.{part}_bert" for part in ("modeling", "tokenization")),
    ]
)


def publish_often(set_attribute=setattr):
    """Many segments and ledger parts, where a small study would have one of each."""
    set_attribute(features, "_SEGMENT_SECONDS", 0)
    set_attribute(extraction, "_SLAB_ROWS", 64)
    set_attribute(training, "_PUBLISH_SECONDS", -1)


@contextmanager
def child(function, *arguments):
    """Yield the process, and a connection whose other end is the function's first argument."""
    ours, theirs = _CONTEXT.Pipe()
    process = _CONTEXT.Process(target=_main, args=(dict(os.environ), function, theirs, *arguments))
    process.start()
    theirs.close()
    try:
        yield process, ours
    finally:
        process.kill()
        process.join()


def _main(environment, function, *arguments):
    os.environ.clear()
    os.environ.update(environment)
    logging.getLogger("morphstore").setLevel(logging.WARNING)
    publish_often()
    function(*arguments)


def receive(connection):
    assert connection.poll(PATIENCE)
    return connection.recv()


def sweep(connection, tasks, flags):
    connection.send(morphstore.sweep(tasks, **flags))


def die_at_third_result(connection, tasks, flags):
    publish, calls = Files.publish, []

    def publish_or_die(files, path, *rest, **options):
        calls.append("ledger" in path.parts)
        if sum(calls) == 3:
            os.kill(os.getpid(), signal.SIGKILL)
        publish(files, path, *rest, **options)

    Files.publish = publish_or_die
    morphstore.sweep(tasks, **flags)


def prune_until_told(connection, store):
    freed = 0
    while not connection.poll(0.02):
        freed += morphstore.store_prune(store, max_size="0")["segments"].sum()
    connection.send(freed)


def watched(connection, tasks, flags, phase, call):
    """Sweep and prune. Say when a call of `phase` begins and ends, and which results are published.

    It goes no further than that call's end, so that a kill which comes late is still a kill.
    """
    owner, _, name = phase.rpartition(".")
    inner, add, calls = resolve_name(phase), Ledger.add, []

    def timed(*arguments):
        calls.append(1)
        if len(calls) != call:
            return inner(*arguments)
        connection.send(("begun", time.monotonic()))
        inner(*arguments)
        connection.send(("ended", time.monotonic()))
        return time.sleep(PATIENCE)

    def told(ledger, task, entries):
        add(ledger, task, entries)
        connection.send(("published", [(task, entry.key) for entry in entries]))

    setattr(resolve_name(owner), name, timed)
    Ledger.add = told
    morphstore.sweep(tasks, **flags)
    morphstore.store_prune(flags["store"], max_size="0")
