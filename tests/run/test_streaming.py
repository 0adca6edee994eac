"""Streaming and the disk budget, in units so small that a game needs many."""

import pytest
from support import models, stores
from support.tasks import ROWS, toy_task, write_task

import morphstore
from morphstore import InputError, StoreError, machine
from morphstore.run import plan
from morphstore.run.rows import waiting
from morphstore.store.root import Store
from morphstore.study.grid import load_grids
from morphstore.study.loading import load_study

ROW_BYTES = models.LAYERS * models.DIM * 2


@pytest.fixture
def flags(quick, monkeypatch):
    monkeypatch.setattr(plan, "_UNIT_BYTES_PER_WORKER", 2 * ROWS * ROW_BYTES)
    return quick | {"shapley": "window:2", "seeds": 1, "max_epochs": 1, "threads": 1}


def stored_rows():
    return morphstore.store_ls().query("kind == 'features'")["rows"].sum()


@pytest.mark.parametrize(
    "more",
    [{}, {"storage": "int8"}, {"layers": "0,1", "head": "mlp50,mlp50x50", "train_size": "20,60"}],
    ids=str,
)
def test_no_row_is_encoded_twice_and_no_result_changes(task, flags, encoded, more):
    kept = morphstore.sweep(task, **flags, **more, store="kept")
    distinct = sorted(encoded, key=str)
    encoded.clear()
    assert morphstore.sweep(task, **flags, **more, extract="stream").equals(kept)
    assert sorted(encoded, key=str) == distinct
    assert not stores.segments()


def test_few_rows_wait_and_none_outlives_its_last_unit(task, flags, monkeypatch):
    study = load_study(task, flags | {"extract": "stream", "shapley": "window:3"})
    store = Store(study.store)
    (work,) = plan.plan_sweep(load_grids(study, store), store)
    with monkeypatch.context() as patch:
        patch.setattr(plan, "_sharing_order", lambda views, causal: list(views))
        (unordered,) = plan.plan_sweep(load_grids(study, store), store)
    assert 0 < work.waiting < unordered.waiting / 3

    held, end = [], waiting.WaitingRows.end_unit

    def spy(self):
        held.append((self._slots >= 0).sum())
        end(self)
        held.append((self._slots >= 0).sum())

    monkeypatch.setattr(waiting.WaitingRows, "end_unit", spy)
    morphstore.sweep(study)
    assert (max(held) * ROW_BYTES, held[-1]) == (work.waiting, 0)

    monkeypatch.setattr(machine, "free_memory", lambda: work.waiting)
    with pytest.raises(StoreError, match=r"would hold .* for later views"):
        morphstore.sweep(study, store="small")


def test_a_budget_keeps_every_task_s_unperturbed_rows_first(flags, encoded, tmp_path):
    for seed in range(2):
        write_task(tmp_path / "tasks" / f"t{seed}", seed)
    kept = morphstore.sweep("tasks", **flags, store="kept")
    budget = f"{(2 * ROWS + 10) * ROW_BYTES}B"
    planned = morphstore.sweep("tasks", **flags, disk_budget=budget, dry_run=True)
    assert planned["disk_bytes"].sum() == (2 * ROWS + 10) * ROW_BYTES
    encoded.clear()
    assert morphstore.sweep("tasks", **flags, disk_budget=budget).equals(kept)
    assert 2 * ROWS < stored_rows() <= 2 * ROWS + 10
    assert len(encoded) <= planned["rows_to_encode"].sum()

    encoded.clear()
    morphstore.sweep("tasks", **flags | {"shapley": []}, head="linear", extract="never")
    before = stored_rows()
    morphstore.sweep("tasks", **flags, head="linear", disk_budget=budget)
    assert stored_rows() == before  # the budget is the store's, not each command's


def test_after_those_it_keeps_the_rows_that_most_views_read(task, flags):
    def lacking(perturb):
        return morphstore.extract(task, **flags | {"shapley": []}, perturb=perturb, dry_run=True)[
            "rows_to_encode"
        ][0]

    shared = lacking("keep:0")  # each is read by several coalitions, and by many examples
    table = morphstore.extract(task, **flags, disk_budget=f"{6 * ROWS * ROW_BYTES}B")
    assert table["rows_to_encode"][0] == stored_rows() == 6 * ROWS
    assert lacking("none") == 0
    assert lacking("keep:0") < shared
    whole = [len(e.words) == 6 for e in toy_task().examples]
    assert lacking("keep:01110") >= sum(whole) > 0  # with all five players, one view reads a row


@pytest.mark.parametrize("size", ["20", "lots", "-1GB", "2.5"])
def test_a_budget_needs_a_unit(task, size):
    with pytest.raises(InputError, match=r"--disk-budget: .* such as 20GB"):
        morphstore.sweep(task, disk_budget=size)
