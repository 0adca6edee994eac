import shutil
from pathlib import Path

import pandas as pd
import pytest

import morphstore


@pytest.mark.parametrize("indices", [(1, 2, 3), (2, 0, 1)])
def test_three_shards_give_the_single_process_results(three, quick, indices):
    flags = quick | {"shapley": "sides", "seeds": 1, "protocol": "paper"}
    wanted = morphstore.sweep(three, **flags, store="whole")
    parts = [morphstore.sweep(three, **flags, shard=f"{index}/3") for index in indices]
    assert [part["task"].nunique() for part in parts] == [1, 1, 1]
    assert pd.concat(parts).sort_values("task", kind="stable", ignore_index=True).equals(wanted)
    values = morphstore.shapley(three, **flags, shard="1/3")
    assert values.equals(morphstore.shapley(three, **flags, store="whole"))


def test_a_share_does_not_depend_on_names_order_or_the_store(three):
    def share(*tasks):
        table = morphstore.sweep(list(tasks), model="majority", shard="2/2")
        return sorted(name[-1] for name in table["task"])

    folders = sorted(three.glob("*/*"))
    wanted = share(*folders)
    renamed = [shutil.copytree(f, f"x/{3 - i}{f.name}") for i, f in enumerate(folders)]
    assert share(*reversed(folders)) == share(*renamed) == wanted
    assert len(wanted) == 1


def test_shards_on_unlike_machines_agree_on_the_precision(three, quick, monkeypatch):
    from morphstore.run.sweep import executing
    from morphstore.study.loading import load_study

    chosen = []
    for index, fastest in enumerate(("float32", "bfloat16")):  # before either has a record
        monkeypatch.setattr(
            "morphstore.encoders.precision.fastest_precision", {"auto": fastest}.get
        )
        study = load_study(three, quick | {"precision": "auto", "shard": f"{index}/2"})
        with executing(study, study.open_store()) as execution:
            chosen.append(execution.grids()[0].learner.model.encoder.identity["precision"])
    assert chosen == ["float32", "float32"]


@pytest.mark.parametrize("verb", [morphstore.extract, morphstore.sweep])
def test_a_shard_with_no_task_succeeds(task, quick, verb):
    assert verb(task, **quick, shard="2/2").empty


def test_shards_divide_a_disk_budget_and_leave_a_file_s_table_alone(three, quick):
    plan = morphstore.extract(three, **quick, shard="1/3", disk_budget="9600B", dry_run=True)
    assert 3000 < plan["disk_bytes"].sum() <= 3200
    Path("s.toml").write_text('tasks = "tasks"\nmodel = "majority"\nout = "all.csv"')
    morphstore.sweep("s.toml", shard="1/3")
    assert not Path("all.csv").exists()


@pytest.mark.parametrize("shard", ["4/3", "0/0", "1", "/3", "-1/3", "1 of 3", 0.5])
def test_a_mistyped_shard_is_refused(task, shard):
    with pytest.raises(morphstore.InputError, match=r"--shard: .* is not I/N"):
        morphstore.sweep(task, model="majority", shard=shard)
