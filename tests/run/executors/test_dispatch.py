"""Which worker gets what, with workers that run in this process. And tasks that fail."""

import pickle
import shutil
from pathlib import Path

import pytest
from support import stores
from support.tasks import write_task

import morphstore
from morphstore.run import sweep as execute
from morphstore.run.executors.cluster import Lost
from morphstore.run.executors.worker import Report, Summary, Worker
from morphstore.run.rows.extraction import Extractor


class Crew:
    """`fate` may take a job's place, and gives the news of it."""

    def __init__(self, monkeypatch, fate=lambda job, run: run()):
        self.jobs, self.loads, self._fate, self._news = [], [], fate, []
        load = Extractor._load
        monkeypatch.setattr(Extractor, "_load", lambda e, *m: self.loads.append(e) or load(e, *m))
        monkeypatch.setattr(execute, "Cluster", self._open)

    def _open(self, study):
        own, count = study.for_worker(1), int(study.workers)
        self._workers = {f"w{n}": Worker(own, lambda _: None, bool) for n in range(count)}
        return self

    def workers(self):
        return list(self._workers)

    def start(self, worker, job):
        job = pickle.loads(pickle.dumps(job))
        self.jobs.append((worker, job.keywords["works"]))
        self._news.append((worker, self._fate(job, lambda: self._workers[worker].run(job))))

    def news(self):
        yield self._news.pop(0)

    def close(self):
        pass


def test_a_worker_loads_each_model_once(three, quick, roberta, monkeypatch):
    flags = quick | {"model": [quick["model"], roberta], "pooling": "first,last"}
    wanted, crew = morphstore.sweep(three, **flags, store="alone"), Crew(monkeypatch)
    assert morphstore.sweep(three, **flags, workers=2).equals(wanted)
    assert (len(crew.jobs), len(crew.loads), len(set(crew.loads))) == (6, 4, 2)


@pytest.mark.parametrize("verb", [morphstore.extract, morphstore.sweep])
def test_one_game_is_cut_for_all_workers_between_views_that_share_no_row(
    task, quick, monkeypatch, encoded, verb
):
    flags, crew = quick | {"shapley": "window:2", "seeds": 1}, Crew(monkeypatch)
    rows = morphstore.extract(task, **flags, dry_run=True)["rows"][0]
    verb(task, **flags, workers=2)
    assert {worker for worker, _ in crew.jobs} == {"w0", "w1"}
    assert sorted(len(work.conditions) for _, (work,) in crew.jobs) == [8, 8, 16]
    assert len(encoded) == rows
    wanted = morphstore.sweep(task, **flags, store="alone")
    stores.assert_alike(morphstore.sweep(task, **flags, extract="never"), wanted)


def test_workers_choose_the_best_pooling_and_keep_to_a_disk_budget(three, quick, monkeypatch):
    flags = quick | {"pooling": "best", "perturb": "none,l1", "disk_budget": "20kB"}
    wanted = morphstore.sweep(three, **flags, store="alone")
    Crew(monkeypatch)
    stores.assert_alike(morphstore.sweep(three, **flags, workers=3), wanted)
    assert morphstore.store_ls()["rows"][0] == morphstore.store_ls("alone")["rows"][0] > 0


def test_work_that_was_done_before_a_loss_is_not_done_again(task, quick, monkeypatch, notices):
    fates = iter([lambda run: run() and Lost("got signal 9"), lambda run: run()])
    crew = Crew(monkeypatch, lambda job, run: next(fates)(run))
    assert len(morphstore.sweep(task, **quick, workers=1)) == 2
    assert len(crew.jobs) == 2
    assert "w0 got signal 9. Trying the rest of case_noun/Toy again." in notices.text
    assert "Encoded 0 rows and trained 0 probes" in notices.text


def test_a_task_that_kills_every_worker_fails_alone(three, quick, monkeypatch):
    def fate(job, run):
        languages = [work.task.language for work in job.keywords["works"]]
        return Lost("got signal 9") if "Aa" in languages else run()

    Crew(monkeypatch, fate)
    with pytest.raises(morphstore.MorphstoreError, match=r"Aa with tiny\n    4 workers were lost"):
        morphstore.sweep(three, **quick, workers=1)
    assert morphstore.sweep(three, **quick, dry_run=True)["probes_to_train"].tolist() == [2, 0, 0]


def test_a_worker_that_has_another_folder_at_the_store_s_path_writes_nothing(
    task, quick, monkeypatch
):
    Crew(monkeypatch, lambda job, run: shutil.rmtree(stores.DEFAULT) or run())
    with pytest.raises(morphstore.StoreError, match="A worker does not see the store"):
        morphstore.sweep(task, **quick, workers=1)
    assert not stores.DEFAULT.exists()


@pytest.mark.parametrize("workers", [None, 2])
def test_failing_tasks_are_listed_and_do_not_stop_the_others(three, quick, monkeypatch, workers):
    from morphstore.learners.probe import ProbeLearner

    morphstore.extract(three, **quick, language="Aa")
    stores.flip(stores.shard(stores.segments()[0]), 0)
    run = ProbeLearner.run

    def faulty(self, task, *rest):
        return 1 / 0 if task.language == "Bb" else run(self, task, *rest)

    Crew(monkeypatch)
    monkeypatch.setattr(ProbeLearner, "run", faulty)
    with pytest.raises(morphstore.MorphstoreError, match=r"^2 of 3 runs") as caught:
        morphstore.sweep(three, **quick, workers=workers)
    for part in ("Aa with tiny\n    The store is damaged", "Bb with tiny", "ZeroDivisionError"):
        assert part in str(caught.value)
    assert morphstore.sweep(three, **quick, dry_run=True)["probes_to_train"].tolist() == [2, 2, 0]


def test_a_broken_model_is_tried_once_and_the_other_runs(three, quick, bert, monkeypatch):
    broken = shutil.copytree(bert, "broken")
    Path(broken, "model.safetensors").write_bytes(b"not weights")
    flags, crew = quick | {"model": ["broken", quick["model"]]}, Crew(monkeypatch)
    with pytest.raises(
        morphstore.ModelError, match=r"^3 of 6 runs.*\n(  .* with broken\n){3}    --"
    ):
        morphstore.sweep(three, **flags)
    assert len(crew.loads) == 2
    assert not morphstore.sweep(three, **quick, dry_run=True)["probes_to_train"].any()


@pytest.mark.parametrize("fault", [Lost("ended with status 1"), None], ids=["dies", "fails"])
def test_a_faulty_worker_fails_no_task_and_soon_gets_none(
    three, quick, roberta, monkeypatch, fault
):
    failure = Summary(Report(), error=morphstore.ModelError("Its GPU is busy."))
    crew = Crew(monkeypatch, lambda _, run: fault or failure if crew.jobs[-1][0] == "w0" else run())
    crew.news = lambda: [crew._news.pop(crew._news.index(min(crew._news, key=lambda n: n[0])))]
    assert (
        len(morphstore.sweep(three, **quick | {"model": [quick["model"], roberta]}, workers=2))
        == 12
    )
    assert [worker for worker, _ in crew.jobs].count("w0") == 2


@pytest.mark.parametrize("killer", [None, "task3"])
def test_a_warm_job_has_several_tasks_and_one_that_kills_its_worker_fails_alone(
    quick, monkeypatch, killer
):
    for seed in range(6):
        write_task(Path("tasks", f"task{seed}", "Toy"), seed)
    morphstore.extract("tasks", **quick, store="rows")
    flags = quick | {"base": "rows"}

    def fate(job, run):
        names = [work.task.name for work in job.keywords["works"]]
        return Lost("got signal 9") if f"{killer}/Toy" in names else run()

    crew = Crew(monkeypatch, fate)
    if killer:
        with pytest.raises(morphstore.MorphstoreError, match=r"^1 of 6 runs.*\n.*task3"):
            morphstore.sweep("tasks", **flags, workers=1)
        left = morphstore.sweep("tasks", **flags, dry_run=True)["probes_to_train"]
        assert left.tolist() == [0, 0, 0, 2, 0, 0]
    else:
        wanted = morphstore.sweep("tasks", **flags, store="alone")
        assert morphstore.sweep("tasks", **flags, workers=1).equals(wanted)
    assert [len(works) for _, works in crew.jobs[:2]] == [1, 5]
