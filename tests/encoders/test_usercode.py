"""The code of a user's encoder is part of its fingerprint."""

import importlib
import linecache
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support.languages import Bag

import morphstore
from morphstore import InputError, ModelError, StoreError
from morphstore.encoders import own
from morphstore.encoders.usercode.loading import code_of, code_on_disk, load
from morphstore.store.root import Store

# The sample's words are short, so it shows no edit of LIMIT.
HELPER = "LIMIT = 10\ndef size(word):\n    return min(len(word or ''), LIMIT) + 0\n"
ENCODER = """
from pathlib import Path
{imports}
Path("ran").touch()
class Sizes:
    name = "sizes"
    def encode(self, sentences, targets):
        return [[[helper.size(s[t]), len(s)]] for s, t in zip(sentences, targets)]
"""
FILE, MODULE = "code/mine.py:Sizes", "mine:Sizes"
QUICK = {"seeds": 1, "max_epochs": 1}


@pytest.fixture(autouse=True)
def code(monkeypatch):
    Path("code").mkdir()
    Path("code/helper.py").write_text(HELPER)
    Path("code/mine.py").write_text(ENCODER.format(imports="import helper"))
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    yield
    for name in [name for name in sys.modules if name.split(".")[0] in ("mine", "helper", "lab")]:
        del sys.modules[name]


@pytest.fixture
def importable():
    sys.path.insert(0, str(Path("code").resolve()))


def edit(path, old="10", new="20"):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new))


def to_train(task, model, **flags):
    return morphstore.sweep(task, model=model, dry_run=True, **QUICK, **flags).probes_to_train.sum()


def long_word(encoder):
    return encoder.encode([["x" * 50]], [0])[0][0][0]


def snapshot():
    return {p: (p.stat().st_mtime_ns, p.stat().st_size) for p in Path().rglob("*")}


@pytest.mark.parametrize("place", [FILE, MODULE])
@pytest.mark.parametrize(
    ("change", "size"),
    [(("code/helper.py",), 20), (("code/mine.py", "s[t])", "s[t]) + (len(s[t]) > 9)"), 11)],
)
def test_an_edit_gives_new_results_and_the_old_ones_still_open(
    task, importable, notices, place, change, size
):
    model = f"encoder:{place}"
    old = morphstore.sweep(task, model=f"m={model}", **QUICK)
    version = f"encoder:sizes#{load(place)[1].digest}"
    assert to_train(task, model) == 0
    edit(*change)
    assert to_train(task, model) == 1
    with pytest.raises(StoreError):
        morphstore.compare(task, model=model, **QUICK)
    assert f"give --model {version}" in notices.text
    morphstore.sweep(task, model=model, **QUICK)
    assert long_word(load(place)[0]) == size
    assert morphstore.store_ls().query("kind == 'features'")["id"].nunique() == 2
    assert morphstore.sweep(task, model=f"m={version}", **QUICK).equals(old)
    catalog = Store(Path("morphstore.zarr")).catalog
    assert catalog.name("encoder:sizes")["content"] == f"sizes#{load(place)[1].digest}"


def test_a_study_that_lacks_results_names_the_other_versions(task):
    model = f"encoder:{FILE}"
    morphstore.sweep(task, model=model, shapley="sides", seeds=2, max_epochs=1)
    version = f"encoder:sizes#{load(FILE)[1].digest}"
    edit("code/helper.py")
    morphstore.sweep(task, model=model, **QUICK, head="linear")
    for verb in (morphstore.compare, morphstore.shapley, morphstore.tables):
        with pytest.raises(StoreError, match=f"other code, give --model {version}\\."):
            verb(task, model=model, shapley="sides", seeds=2, max_epochs=1, head="mlp50")


def test_moving_renaming_and_line_ends_change_nothing(task):
    morphstore.sweep(task, model=f"encoder:{FILE}", **QUICK)
    Path("code").rename("moved")
    Path("moved/new.py").write_bytes(Path("moved/mine.py").read_bytes().replace(b"\n", b"\r\n"))
    assert to_train(task, "encoder:moved/new.py:Sizes") == 0
    assert load("moved/new.py:Sizes")[1].digest == code_on_disk("moved/new.py:Sizes").digest


@pytest.mark.parametrize(
    ("imports", "file"),
    [
        ("def later():\n    import helper", "code/helper.py"),
        ("from lab import outer", "code/lab/inner.py"),
        ("import lab.outer", "code/lab/__init__.py"),
        ("import sys; sys.path.append('far'); import helper", "far/helper.py"),
        ("import importlib; helper = importlib.import_module('helper')", "code/helper.py"),
    ],
)
def test_every_way_to_import_counts(imports, file):
    Path("code/helper.py").unlink()
    Path("code/lab").mkdir()
    Path("code/lab/outer.py").write_text("from . import inner")
    for path in map(Path, ("code/lab/__init__.py", "code/lab/inner.py", file)):
        path.parent.mkdir(exist_ok=True)
        path.write_text(HELPER)
    Path("code/mine.py").write_text(ENCODER.format(imports=imports))
    before = load(FILE)[1]
    assert code_on_disk(FILE, before.files).digest == before.digest
    edit(file)
    assert before.digest != load(FILE)[1].digest == code_on_disk(FILE, before.files).digest


def test_two_folders_each_use_their_own_helper():
    shutil.copytree("code", "other")
    edit("other/helper.py")
    places = FILE, "other/mine.py:Sizes", FILE
    assert [long_word(load(place)[0]) for place in places] == [10, 20, 10]


@pytest.mark.parametrize("seen", [True, False])
@pytest.mark.parametrize("change", [("10", "20"), ("+ 0", "+ 1")])
def test_an_object_of_a_stale_module_does_not_pass_for_the_new_code(importable, seen, change):
    encoder = importlib.import_module("mine").Sizes()
    if seen:
        assert code_of(encoder).digest == code_on_disk(FILE).digest
    edit("code/helper.py", *change)
    assert code_of(encoder).digest != code_on_disk(FILE).digest
    fresh, code = load(MODULE)
    assert (long_word(fresh) > 10, code.digest) == (True, code_on_disk(FILE).digest)


CELL = """
import numpy as np
LIMIT, WEIGHTS, calls, cache, other = 10, np.ones(3), 0, {}, 1
def size(word):
    global calls
    calls += 1
    return cache.setdefault(word, min(len(word), LIMIT) * WEIGHTS[0])
class Base:
    extra, made = 5, 0
    def __init__(self):
        self.LIMIT, self.extra = LIMIT, Base.extra
class Sizes(Base):
    def encode(self, sentences, targets, more=7):
        Base.made += 1
        return [[[size(s[t]) + self.extra]] for s, t in zip(sentences, targets)]
"""


@pytest.mark.parametrize("has_source", [True, False])
def test_in_a_notebook_only_what_the_object_reaches_counts(monkeypatch, has_source):
    def run(text):
        if has_source:
            monkeypatch.setitem(linecache.cache, "<cell>", (0, None, text.splitlines(True), ""))
        exec(compile(text, "<cell>", "exec"), space := {"__name__": "__main__"})
        first = code_of(encoder := space["Sizes"]()).digest
        long_word(encoder)
        assert code_of(encoder).digest == first
        return first

    assert run(CELL) == run("\nprint\n" + CELL.replace("{}, 1", "{}, 2"))
    edits = [
        ("10", "20"),
        ("ones", "zeros"),
        ("min", "max"),
        ("5", "6"),
        ("7", "8"),
        ("+ s", "- s"),
    ]
    assert len({run(CELL), *(run(CELL.replace(*each)) for each in edits)}) == 1 + len(edits)


def test_a_worker_refuses_a_file_that_was_edited_after_the_plan():
    model = own.own_model(FILE, Store(Path("s")).catalog, "float16", offline=False)
    edit("code/helper.py")
    with pytest.raises(ModelError, match="has changed since the command began"):
        own.OwnRows(model)


def test_an_export_keeps_to_its_version(task):
    flags = QUICK | {"model": f"m=encoder:{FILE}"}
    old = morphstore.sweep(task, **flags)
    morphstore.store_export(task, **flags, out="study.zip")
    edit("code/helper.py")
    morphstore.sweep(task, **flags, store="later")
    morphstore.store_import("study.zip", store="later")
    assert morphstore.sweep("later/studies/study.toml").equals(old)


def test_results_and_probes_that_name_no_code_still_open(task, monkeypatch):
    def nameless(place):
        found, code = load(place)
        return found, replace(code, digest="0", written="")

    flags = QUICK | {"model": f"m=encoder:{FILE}"}
    for path in Path("code").iterdir():
        os.utime(path, (1, 1))
    with monkeypatch.context() as patch:
        patch.setattr(own, "load", nameless)
        old = morphstore.sweep(task, **flags)
        morphstore.predict(task, **flags, export="probe")
    assert "accuracy_by_task" in morphstore.tables(task, **flags)
    assert len(morphstore.predict("probe", input=task / "test.tsv", model=f"encoder:{FILE}"))
    assert to_train(task, flags["model"]) == 1
    morphstore.sweep(task, **flags)
    assert morphstore.sweep(task, **QUICK, model="m=encoder:sizes#0").equals(old)


def test_two_encoders_of_one_name_are_refused(task):
    with pytest.raises(InputError, match="two encoders have the name 'bag'"):
        morphstore.sweep(task, model=[Bag(), Bag(scale=2)])
    with pytest.raises(InputError, match="--against: two encoders have the name 'bag'"):
        morphstore.tables(task, model=["majority", Bag()], against=Bag(scale=2))
    shutil.copy("code/mine.py", "code/copy.py")
    both = f"encoder:{FILE},encoder:code/copy.py:Sizes"
    assert len(morphstore.sweep(task, model=both, **QUICK)) == 2
    edit("code/copy.py", "len(s)", "len(s) + (len(s) > 9)")
    with pytest.raises(ModelError, match=r"two encoders, .* have the name 'sizes'"):
        morphstore.sweep(task, model=both)


@pytest.mark.parametrize("place", [FILE, MODULE, "lab.mine:Sizes"])
@pytest.mark.parametrize("verb", ["extract", "sweep", "shapley", "compare", "predict", "transfer"])
def test_a_dry_run_runs_no_code_and_changes_nothing(three, importable, place, verb):
    Path("code/lab").mkdir()
    for name in ("__init__.py", "mine.py"):
        shutil.copy("code/mine.py", f"code/lab/{name}")
    Path("s.toml").write_text(f'tasks = "tasks"\nmodel = "encoder:{place}"\nlayers = 3\nseeds = 1')
    before = snapshot()
    plan = getattr(morphstore, verb)("s.toml", dry_run=True)
    assert (len(plan), plan["rows_to_encode"].all(), snapshot()) == (3, True, before)
