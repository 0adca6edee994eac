"""Ctrl-C, a kill and a full disk lose nothing that was published, and a sweep resumes."""

import errno
import os
import shutil
import signal
from itertools import count

import pytest
from support import children, stores
from support.children import child
from support.suite import FULL
from support.tasks import ROWS

import morphstore
from morphstore.encoders import forward
from morphstore.probes.cpu import CpuBackend


def test_ctrl_c_while_encoding_keeps_the_rows_so_far(task, quick, monkeypatch):
    encode, done = forward.Encoder.encode, []

    def interrupted(self, *arguments):
        batch = next(encode(self, *arguments))
        done.extend(batch[0])
        yield batch
        raise KeyboardInterrupt

    monkeypatch.setattr(forward, "_CPU_BATCH_TOKENS", 200)
    monkeypatch.setattr(forward.Encoder, "encode", interrupted)
    with pytest.raises(KeyboardInterrupt):
        morphstore.sweep(task, **quick, device="cpu")
    assert 0 < len(done) < ROWS
    assert morphstore.sweep(task, **quick, dry_run=True)["rows_to_encode"][0] == ROWS - len(done)


def test_ctrl_c_while_training_keeps_the_results_so_far(task, quick, monkeypatch):
    flags, train = quick | {"seeds": 5, "backend": "cpu"}, CpuBackend.train

    def interrupted(self, pool, probes, finished):
        train(self, pool, probes[:2], finished)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(CpuBackend, "train", interrupted)
        with pytest.raises(KeyboardInterrupt):
            morphstore.sweep(task, **flags)
    assert morphstore.sweep(task, **flags, dry_run=True)["probes_to_train"][0] == 3
    assert morphstore.sweep(task, **flags).equals(morphstore.sweep(task, **flags, store="whole"))


@pytest.mark.full  # test_kills.py has the same in the quick run
def test_a_killed_sweep_resumes(task, quick):
    flags = quick | {"seeds": 5}
    morphstore.extract(task, **flags)
    with child(children.die_at_third_result, task, flags) as (process, _):
        process.join(children.PATIENCE)
        assert process.exitcode == -signal.SIGKILL
    assert morphstore.sweep(task, **flags, dry_run=True)["probes_to_train"][0] == 3
    assert morphstore.sweep(task, **flags).equals(morphstore.sweep(task, **flags, store="whole"))


def test_a_disk_that_fills_at_any_write_loses_nothing(task, quick, monkeypatch):
    """At every write with MORPHSTORE_TEST_FULL, and otherwise at every seventh."""
    quick |= {"protocol": "paper"}
    flags, fsync = quick | {"perturb": "none,targ", "store": "full"}, os.fsync
    wanted = morphstore.sweep(task, **flags | {"store": "whole"})
    morphstore.sweep(task, **quick)

    def fill_after(room):
        syncs = count()

        def sync_or_fail(descriptor):
            if next(syncs) >= room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            fsync(descriptor)

        return sync_or_fail

    failures = set()
    for room in count(step=1 if FULL else 7):
        shutil.rmtree("full", ignore_errors=True)
        shutil.copytree(stores.DEFAULT, "full")
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fill_after(room))
            try:
                morphstore.sweep(task, **flags)
                break
            except morphstore.StoreError as error:
                failures.add(str(error).split(".")[0])
        assert set(morphstore.store_verify("full")["status"]) == {"ok"}
        old = morphstore.sweep(task, **flags | {"perturb": "none", "dry_run": True})
        assert old["probes_to_train"][0] == 0
        assert (
            morphstore.extract(task, **quick, store="full", dry_run=True)["rows_to_encode"][0] == 0
        )
        assert morphstore.sweep(task, **flags).equals(wanted)
    assert room > 20
    assert failures == {"The disk that holds full is full"}
