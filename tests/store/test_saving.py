"""Every --out goes through `replacing`."""

import os
import resource
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import morphstore
from morphstore import InputError
from morphstore.store.saving import replacing
from morphstore.study.output import deliver

TABLE = pd.DataFrame({"score": np.random.default_rng(0).random(10_000)})


@contextmanager
def room_for(size):
    """The system cuts a longer file short, as a full disk does."""
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.getsignal(signal.SIGXFSZ)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("name", ["r.csv", "r.parquet", "r.jsonl"])
def test_a_table_that_does_not_fit_leaves_the_old_one(name):
    Path(name).write_text("old")
    with pytest.raises(InputError, match=f"--out: cannot write {name} .*too large"), room_for(9999):
        deliver(TABLE, Path(name))
    assert {path.name: path.read_text() for path in Path().iterdir()} == {name: "old"}


def test_ctrl_c_leaves_the_old_file():
    def write():
        with replacing(Path("r.csv")) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    Path("r.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write()
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


@pytest.mark.parametrize(("verb", "name"), [("sweep", "r.csv"), ("store_export", "r.zip")])
def test_a_link_and_the_permissions_are_kept(task, verb, name):
    morphstore.sweep(task, model="majority")
    Path(name).symlink_to(real := Path("real"))
    getattr(morphstore, verb)(task, model="majority", out=name)
    real.chmod(0o640)
    os.utime(real, (1, 1))
    getattr(morphstore, verb)(task, model="majority", out=name)
    assert Path(name).is_symlink()
    assert (real.stat().st_mode & 0o777, real.stat().st_mtime > 1) == (0o640, True)


def test_a_write_protected_file_is_refused(monkeypatch):
    Path("r.csv").write_text("old")
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root may write anything
    with pytest.raises(InputError, match="write-protected"):
        deliver(TABLE, Path("r.csv"))
    assert Path("r.csv").read_text() == "old"


def test_a_pipe_is_written_in_place():
    os.mkfifo("r.csv")
    with ThreadPoolExecutor() as pool:
        text = pool.submit(Path("r.csv").read_text)
        deliver(TABLE, Path("r.csv"))
    assert (text.result().count("\n"), Path("r.csv").is_fifo()) == (10_001, True)
