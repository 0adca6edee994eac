"""SIGKILL at random moments, and several processes on one store."""

import random
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from support import children, stores
from support.children import child, receive
from support.suite import FULL

import morphstore
from morphstore.store.root import Store

# A function that each phase runs in, and how many times a study of three tasks calls it at least.
PHASES = {
    "extraction": ("morphstore.run.rows.extraction.Extractor.to_store", 3),
    "training": ("morphstore.probes.cpu.CpuBackend.train", 1),
    "compaction": ("morphstore.store.ledger.Ledger.compact", 3),
    "pruning": ("morphstore.store.space.remove", 1),
}
KILLS = 50 if FULL else 4


@pytest.fixture
def flags(quick, monkeypatch):
    children.publish_often(monkeypatch.setattr)
    return quick | {"perturb": "none,l1", "threads": 1, "backend": "cpu", "protocol": "paper"}


def assert_sound(store):
    assert set(morphstore.store_verify(store)["status"]) == {"ok"}


def kill_after(delay, *arguments):
    """What it said after the phase began, or before. With no delay, the phase runs to its end."""
    said = []
    with child(children.watched, *arguments) as (process, connection):
        while not said or said[-1][0] != ("ended" if delay is None else "begun"):
            said.append(receive(connection))
        time.sleep(delay or 0)
        process.kill()
        process.join()
        with suppress(EOFError, OSError):
            while True:
                said.append(connection.recv())
    assert process.exitcode == -9
    return said


def test_a_kill_at_any_moment_loses_nothing_that_was_published(three, flags, capsys):
    whole, chance = morphstore.sweep(three, **flags), random.Random(0)
    seconds, landed = {}, Counter()
    for number in range(10 * KILLS):
        phase = list(PHASES)[landed.total() % len(PHASES)]
        function, calls = PHASES[phase]
        if phase not in seconds:
            times = dict(kill_after(None, three, flags | {"store": phase}, function, calls))
            seconds[phase] = times["ended"] - times["begun"]
        own = flags | {"store": Path(f"killed-{number}")}
        delay = chance.uniform(0, seconds[phase])
        said = kill_after(delay, three, own, function, chance.randint(1, calls))

        assert_sound(own["store"])
        ledger = Store(own["store"]).ledger
        for task, key in (pair for kind, pairs in said if kind == "published" for pair in pairs):
            assert key in ledger.results(task)
        resumed = morphstore.sweep(three, **own)
        if phase == "extraction":
            stores.assert_alike(resumed, whole)
        else:
            assert resumed.equals(whole)

        if "ended" in dict(said):
            seconds[phase] = min(seconds[phase], 2 * delay)
        else:
            landed[phase] += 1
        if landed.total() == KILLS:
            break
    assert landed.total() == KILLS
    if FULL:
        with capsys.disabled():
            print(f"\n{number + 1} kills, of which within a phase: {dict(landed)}")


@pytest.mark.parametrize("place", ["folder", "bucket"] * 3 if FULL else ["folder"], indirect=True)
def test_four_writers_a_pruner_and_a_repair_share_a_store(three, flags, place):
    languages = ["Aa,Bb", "Bb,Cc", "Cc,Aa", "Aa,Bb,Cc"]
    perturbations = ["none,l1", "none,r1", "l1,r1", "none"]
    flags |= {"seeds": 6 if FULL else 1}
    studies = [
        flags | {"language": own, "perturb": perturb}
        for own, perturb in zip(languages, perturbations, strict=True)
    ]
    Store(place).create()
    with ExitStack() as stack:
        _, pruner = stack.enter_context(child(children.prune_until_told, place))
        writers = [
            stack.enter_context(child(children.sweep, three, study | {"store": place}))[1]
            for study in studies
        ]
        while not all(writer.poll(0.1) for writer in writers):
            assert set(morphstore.store_verify(place, repair=True)["status"]) <= {"ok"}
        tables = [receive(writer) for writer in writers]
        pruner.send("stop")
        assert receive(pruner) > 0

    assert_sound(place)
    for study, table in zip(studies, tables, strict=True):
        assert not morphstore.sweep(three, **study, store=place, dry_run=True).probes_to_train.any()
        assert morphstore.sweep(three, **study, store=place).equals(table)
        stores.assert_alike(table, morphstore.sweep(three, **study, store="alone"))
