"""Each mistake gets one message and exit status 2, and leaves the store as it was."""

import errno
import os
import resource

import pytest
from support import stores


@pytest.fixture
def refusal(run, study):
    assert run("sweep", *study).status == 0

    def refusal(*flags):
        before = stores.snapshot()
        done = run("sweep", *study, *flags)
        assert (done.status, done.out, done.err.count("Error: ")) == (2, "", 1)
        assert stores.snapshot() == before
        return done.err.partition("Error: ")[2]

    return refusal


def test_a_missing_file(refusal, task):
    (task / "test.tsv").unlink()
    assert refusal().startswith(f"{task}/test.tsv is missing.")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("to Rome", "expected 4 columns"),
        ("to Rome\tRome\t0\tDat", "word 0 is 'to', not the target 'Rome'"),
        ("to Rome\tRome\t1\tVoc", "the label 'Voc' is not in train.tsv"),
    ],
)
def test_a_bad_line(refusal, task, line, cause):
    with (task / "test.tsv").open("a") as file:
        print(line, file=file)
    assert refusal().startswith(f"{task}/test.tsv:41: {cause}")


def test_a_table_of_results_cannot_replace_a_task(refusal, task):
    train = (task / "train.tsv").rename(task / "train.csv")
    before = train.read_bytes()
    assert refusal("--out", train).startswith(f"--out: {train} holds a task")
    assert train.read_bytes() == before


def test_an_unknown_model(refusal, monkeypatch):
    def not_found(name, hurried):
        raise OSError("404 Client Error.\n\nRepository Not Found")

    monkeypatch.setattr("morphstore.hub.current_commit", not_found)
    message = refusal("--model", "someone/typo")
    assert message.startswith("--model: there is no folder someone/typo")
    assert message.count("\n") == 1


def test_a_full_disk(refusal, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    assert refusal("--perturb", "l1").startswith("The disk that holds morphstore.zarr is full.")


def test_a_write_that_the_system_cuts_short(refusal):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (8000, limits[1]))
    try:
        message = refusal("--perturb", "l1")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert message.startswith("Cannot write to the store morphstore.zarr (File too large).")


def test_a_damaged_chunk(refusal):
    stores.flip(stores.shard(stores.segments()[0]), 0)
    assert "Run `morphstore store verify --repair" in refusal("--head", "linear")
