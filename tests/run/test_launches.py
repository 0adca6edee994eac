"""Tasks that share a launch get the results, and the failures, that they would get alone."""

from collections import Counter
from dataclasses import dataclass

import pytest
from support import models, stores
from support.tasks import ROWS, write_task

import morphstore
from morphstore.errors import NoRoomError
from morphstore.learners.probe import ProbeLearner
from morphstore.probes.backends import Choice
from morphstore.probes.cpu import CpuBackend
from morphstore.run import launches, plan, training
from morphstore.run.rows import readers
from morphstore.store import shard, space
from morphstore.store.root import Store
from morphstore.study.grid import load_grids
from morphstore.study.loading import load_study

VIEW_BYTES = ROWS * models.LAYERS * models.DIM * 2


@pytest.fixture
def flags(quick, monkeypatch):
    monkeypatch.setattr(training, "_GATHER_SECONDS", 3600)
    return quick | {"backend": "cpu", "threads": 1, "protocol": "paper"}


@pytest.fixture
def calls(monkeypatch):
    """How many probes each call of the CPU kernel has."""
    counts, train = [], CpuBackend.train

    def spy(self, pool, probes, finished):
        counts.append(len(probes))
        train(self, pool, probes, finished)

    monkeypatch.setattr(CpuBackend, "train", spy)
    return counts


def alone(tasks, flags, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(launches, "_PROBES_PER_WORKER", 0)
        return morphstore.sweep(tasks, **flags | {"store": "alone"})


@pytest.mark.parametrize(
    "own",
    [
        {},
        {"protocol": "auto"},
        {"extract": "stream", "perturb": "none,targ"},
        {"storage": "int8", "layers": "1", "standardize": True},
    ],
    ids=["kept", "z-scores", "streamed", "one layer"],
)
def test_tasks_train_in_one_call_to_the_results_of_each_alone(
    three, flags, calls, monkeypatch, own
):
    train = three / "case_noun" / "Bb" / "train.tsv"
    train.write_text(train.read_text().replace("Dat\n", "Abl\n", 9))  # a third class
    wanted = alone(three, flags | own, monkeypatch)
    assert morphstore.sweep(three, **flags | own).equals(wanted)
    assert calls == [len(wanted) // 3] * 3 + [len(wanted)]


def test_tasks_share_a_launch_of_the_emulated_gpu(three, flags, gpu, monkeypatch):
    flags |= {"backend": "cuda", "seeds": 1, "head": "linear", "max_epochs": 1}
    wanted = alone(three, flags, monkeypatch)
    morphstore.extract(three, **flags)
    assert morphstore.sweep(three, **flags).equals(wanted)
    assert gpu.logged("launch") == [1, 1, 1, 2]  # blocks, of which it has two


def test_a_launch_ends_when_it_has_enough_probes_or_no_more_room(three, flags, calls, monkeypatch):
    morphstore.sweep(three, **flags | {"seeds": 8})
    monkeypatch.setattr(plan, "_UNIT_BYTES_PER_WORKER", 2 * VIEW_BYTES)
    morphstore.sweep(three, **flags, head="linear")
    assert calls == [16, 8, 4, 2]


def test_streamed_rows_wait_for_their_own_task_s_later_launches(three, flags, encoded, monkeypatch):
    flags |= {"shapley": "window:1", "seeds": 1, "extract": "stream"}
    rows = morphstore.sweep(three, **flags, dry_run=True)["rows"].sum()
    monkeypatch.setattr(plan, "_UNIT_BYTES_PER_WORKER", 5 * VIEW_BYTES // 2)
    table = morphstore.sweep(three, **flags)
    assert len(encoded) == rows
    stores.assert_alike(table, alone(three, flags, monkeypatch))


def test_ctrl_c_keeps_what_each_task_has_finished(three, flags, monkeypatch):
    wanted, train = alone(three, flags, monkeypatch), CpuBackend.train

    def interrupted(self, pool, probes, finished):
        train(self, pool, probes, lambda n, outcome: n in (0, 1, 5) and finished(n, outcome))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(CpuBackend, "train", interrupted)
        with pytest.raises(KeyboardInterrupt):
            morphstore.sweep(three, **flags)
    assert morphstore.sweep(three, **flags, dry_run=True)["probes_to_train"].tolist() == [0, 2, 1]
    assert morphstore.sweep(three, **flags).equals(wanted)


def test_a_task_with_fewer_layers_left_goes_on_after_memory_runs_out(three, flags, monkeypatch):
    write_task(three / "case_noun" / "Dd", 3)  # so that the first half has two tasks
    flags |= {"layers": "0,2", "seeds": 1}
    wanted, train = alone(three, flags, monkeypatch), CpuBackend.train

    def short(self, pool, probes, finished):
        monkeypatch.setattr(CpuBackend, "train", train)
        train(self, pool, probes[:1], finished)
        raise NoRoomError

    monkeypatch.setattr(CpuBackend, "train", short)
    assert morphstore.sweep(three, **flags).equals(wanted)


def test_a_probe_that_fails_its_call_fails_only_its_task(three, flags, monkeypatch):
    probes = ProbeLearner.probes

    def faulty(self, task, *rest):
        groups = probes(self, task, *rest)
        if task.language == "Bb":
            groups[0][0].train.labels[0] = 99
        return groups

    monkeypatch.setattr(ProbeLearner, "probes", faulty)
    with pytest.raises(morphstore.MorphstoreError, match=r"^1 of 3 runs.*\n.*Bb with tiny"):
        morphstore.sweep(three, **flags)
    assert morphstore.sweep(three, **flags, dry_run=True)["probes_to_train"].tolist() == [0, 2, 0]


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_a_prune_amid_several_readers_changes_no_result(
    three, flags, request, monkeypatch, backend
):
    if backend == "cuda":
        request.getfixturevalue("gpu")
    flags |= {"backend": backend, "seeds": 1, "head": "linear", "max_epochs": 1}
    morphstore.extract(three, **flags)
    wanted = morphstore.sweep(three, **flags, store="whole", base=stores.DEFAULT)
    monkeypatch.setattr(shard, "_STRETCH_BYTES", 1)
    monkeypatch.setattr(readers, "count_for", lambda threads: 4)
    read, store, seen = shard.Shard.read, Store(stores.DEFAULT), Counter()

    def pruning(self, rows, out, cache):
        if rows[0] and not seen.setdefault("pruned", 0):
            seen["pruned"] = 1
            space.remove(store, space.segments(store))
        read(self, rows, out, cache)

    monkeypatch.setattr(shard.Shard, "read", pruning)
    stores.assert_alike(morphstore.sweep(three, **flags), wanted)
    assert seen["pruned"]


@dataclass(frozen=True)
class H100:
    workers = 132

    def free_memory(self):
        return 78 << 30


def first_launch(tasks, monkeypatch):
    """The probes of a default sweep with a model of mBERT's shape."""
    from transformers import BertConfig

    BertConfig().save_pretrained("model")
    monkeypatch.setattr(ProbeLearner, "choice", lambda *_: Choice(H100(), None))
    study = load_study(tasks, {"model": "model", "precision": "float32"})
    store = study.open_store()
    launch = launches.launches_of(plan.plan_sweep(load_grids(study, store), store))[0]
    return sum(len(unit.conditions) for unit in launch.values())


def test_small_tasks_fill_a_large_card(tmp_path, monkeypatch):
    for seed in range(14):
        write_task(tmp_path / "tasks" / f"task{seed}" / "Toy", seed)
    assert first_launch(tmp_path / "tasks", monkeypatch) == 140


@pytest.mark.full
def test_the_authors_tasks_fill_a_large_card(data, monkeypatch):
    tasks = len(list((data / "probes").glob("*/*/train.tsv")))
    assert first_launch(data / "probes", monkeypatch) == 10 * tasks >= 132
