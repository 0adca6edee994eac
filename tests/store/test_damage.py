"""Whatever happens to any one file, a result is right or the error is clear."""

import os
import re
import shutil
import subprocess
import sys
from itertools import cycle, islice, product
from pathlib import Path

import pandas as pd
import pytest
from support import stores
from support.runner import need
from support.suite import FULL

import morphstore
from morphstore.store.root import Store
from morphstore.tokenization.statistics import stored_statistics

WHOLE, HURT = Path("whole.zarr"), Path("hurt.zarr")
DAMAGE = {
    "flipped": lambda path, other: stores.flip(path),
    "truncated": lambda path, other: os.truncate(path, path.stat().st_size // 2),
    "emptied": lambda path, other: path.write_bytes(b""),
    "swapped": lambda path, other: path.write_bytes(other.read_bytes()),
    "deleted": lambda path, other: path.unlink(),
}


def files_by_kind():
    kinds = {}
    for path in sorted(stores.snapshot(WHOLE)):
        kind = re.sub("[0-9a-f]{24,}", "*", path.relative_to(WHOLE).as_posix())
        kinds.setdefault(kind, []).append(path)
    return kinds


@pytest.mark.parametrize("turn", range(len(DAMAGE) if FULL else 1))
def test_no_damage_gives_a_wrong_number(three, quick, roberta, turn):
    """The kinds of file take the kinds of damage in turn. Over all turns, each has had each."""
    damages = islice(cycle(DAMAGE.values()), turn, None)
    flags = quick | {"model": [quick["model"], roberta], "language": "Aa,Bb", "storage": "int8"}
    flags |= {"precision": "auto", "shard": "1/1", "seeds": 1}

    def results(store):
        """From stored results, then from stored rows, then from stored examples and statistics."""
        own = flags | {"store": store}
        tables = [morphstore.sweep(three, **own | {"seeds": seeds}) for seeds in (1, 2)]
        opened = Store(store)
        identities = (encoder.identity for encoder in opened.catalog.encoders())
        pairs = product(opened.catalog.tasks(), sorted(each["tokenizer"] for each in identities))
        statistics = pd.concat([stored_statistics(opened, *pair) for pair in pairs])
        return [*tables, morphstore.sweep("stored:", **own), statistics]

    morphstore.sweep(three, **flags, store=WHOLE)
    morphstore.tokenizers(three, model=flags["model"], store=WHOLE)
    wanted = results(shutil.copytree(WHOLE, "sound.zarr"))
    kinds = files_by_kind()
    assert {kind.partition("/")[0] for kind in kinds} == {
        *("zarr.json", "names", "encoders", "choices", "notes"),
        *("features", "ledger", "tasks", "statistics"),
    }
    for kind, (first, *others) in kinds.items():
        if not FULL and re.search(r"\.zarr/(?!activations/c|key/c|scale/c)", kind):
            continue  # only verify reads these, and test_upkeep.py flips each
        shutil.rmtree(HURT, ignore_errors=True)
        shutil.copytree(WHOLE, HURT)
        different = [path for path in others if path.read_bytes() != first.read_bytes()]
        next(damages)(HURT / first.relative_to(WHOLE), (different or kinds["names/*.json"])[0])
        try:
            got = results(HURT)
        except morphstore.DamageError as error:
            assert first.name in str(error), kind  # noqa: PT017
            if kind == "zarr.json":
                continue
            morphstore.store_verify(HURT, repair=True)
            got = results(HURT)
        assert all(a.equals(b) for a, b in zip(got[:3], wanted, strict=False)), kind
        assert len(got[3].merge(wanted[3])) == len(got[3]), kind


def without_privileges(*words):
    """root may write anywhere, unless it gives that up."""
    drop = ["--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    prefix = [need("setpriv", "a read-only store"), *drop] if os.geteuid() == 0 else []
    command = [*prefix, sys.executable, "-m", "morphstore", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_read_only_store_gives_its_results_and_serves_as_a_base(task, quick):
    morphstore.sweep(task, **quick, store=WHOLE)
    before = stores.snapshot(WHOLE)
    for path in (WHOLE, *WHOLE.rglob("*")):
        path.chmod(0o555)
    study = ["sweep", task, "--model", quick["model"], "--max-epochs=3", "--device=cpu"]
    assert without_privileges(*study, "--seeds=2", "--store", WHOLE).returncode == 0

    refused = without_privileges(*study, "--seeds=3", "--store", WHOLE)
    assert refused.returncode == 2
    assert f"Cannot write to the store {WHOLE} (Permission denied)" in refused.stderr
    assert "--base" in refused.stderr
    assert "Traceback" not in refused.stderr

    beside = without_privileges(*study, "--seeds=3", "--base", WHOLE)
    assert (beside.returncode, "0 rows to encode; 1 of 3" in beside.stderr) == (0, True)
    assert stores.snapshot(WHOLE) == before


def test_a_full_disk_ends_the_whole_run_with_one_message(three, quick, monkeypatch):
    if not Path("/dev/full").exists():
        pytest.skip("there is no /dev/full")
    opened = []

    def begin(medium, path):
        opened.append(path)
        return Path("/dev/full").open("wb")

    monkeypatch.setattr("morphstore.store.folder.Folder.begin", begin)
    with pytest.raises(
        morphstore.StoreError, match=r"^The disk that holds morphstore.zarr is full"
    ):
        morphstore.sweep(three, **quick)
    assert len(opened) == 1
    assert set(morphstore.store_verify()["status"]) == {"ok"}
