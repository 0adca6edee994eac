import errno
from pathlib import Path

import pytest
from support.servers import contents
from support.treebanks import NOUN_CASE, write, write_treebank

from morphstore.api.treebanks import make_tasks
from morphstore.errors import InputError
from morphstore.treebanks import making

TASK = Path("out/case_noun/German")


def make(**flags):
    return make_tasks(write_treebank(), "out", **NOUN_CASE | flags)["status"].tolist()


def test_a_rerun_changes_nothing_and_restores_what_is_missing():
    assert make() == ["written"]
    write(TASK / "notes.txt", "mine")
    before = contents("out")
    assert make(max_imbalance=3) == ["unchanged"]
    (TASK / "dev.tsv").unlink()
    assert make() == ["written"]
    assert contents("out") == before


def test_a_clash_is_refused_before_anything_is_written():
    make(feature="Number[psor]")
    write("out/number[psor]_noun/German/test.tsv", "corrected by hand")
    before = contents("out")
    with pytest.raises(InputError, match=r"test\.tsv: it exists.*--overwrite"):
        make(feature="Case,Number[psor]")
    assert contents("out") == before


def test_overwriting_keeps_the_old_task_and_the_users_files():
    make()
    write(TASK / "notes/train.tsv", "mine")
    before = contents(TASK)
    assert make(seed=1, overwrite=True) == ["replaced"]
    (kept,) = Path("out/.replaced").glob("*/case_noun/German")
    assert contents(kept) == before
    assert contents(TASK)["notes/train.tsv"] == b"mine"
    assert contents(TASK)["train.tsv"] != before["train.tsv"]


@pytest.mark.parametrize(
    ("fault", "seen"),
    [(OSError(errno.ENOSPC, "No space"), InputError), (KeyboardInterrupt, KeyboardInterrupt)],
)
def test_a_failure_leaves_no_half_written_task(monkeypatch, fault, seen):
    def fail(*_):
        raise fault

    monkeypatch.setattr(making, "write_syntax", fail)
    with pytest.raises(seen):
        make()
    assert not Path("out").exists()


@pytest.mark.parametrize("file", ["out", "out/case_noun", TASK])
def test_a_file_in_the_way_is_left_alone(file):
    write(file, "mine")
    with pytest.raises(InputError, match="--out"):
        make(overwrite=True)
    assert Path(file).read_text() == "mine"
