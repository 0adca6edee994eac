"""Real workers on this machine, and signals."""

import asyncio
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import distributed
import psutil
import pytest
from support.children import PATIENCE
from support.suite import FULL

import morphstore
from morphstore import machine
from morphstore.run.executors import local
from morphstore.run.executors.cluster import Cluster
from morphstore.study.loading import load_study


@pytest.fixture
def shielded(monkeypatch):
    """Dask's blocking calls hold locks, which a KeyboardInterrupt would leave in any state."""
    calls, sync = set(), distributed.utils.sync

    def watched(loop, function, *args, **keywords):
        if threading.current_thread() is threading.main_thread():
            calls.add((str(function), signal.getsignal(signal.SIGINT)))
        return sync(loop, function, *args, **keywords)

    monkeypatch.setattr(distributed.utils, "sync", watched)
    monkeypatch.setattr(distributed.client, "sync", watched)
    yield
    assert calls
    assert [name for name, handler in calls if handler == signal.default_int_handler] == []


@pytest.mark.usefixtures("shielded")
def test_workers_have_a_gpu_each_are_private_and_outlive_a_kill(three, quick, monkeypatch, notices):
    flags = quick | {"perturb": "none,l1", "backend": "cpu"}
    morphstore.extract(three, **flags)
    wanted = morphstore.sweep(three, **flags, store="alone", base="morphstore.zarr")
    start, processes, gpus, listening = Cluster.start, {}, {}, set()
    before = set(psutil.Process().net_connections())

    def kill_the_first(cluster, worker, job):
        if not processes:
            with cluster._talking():
                for address, pid in cluster._client.run(os.getpid).items():
                    processes[cluster._names[address]] = psutil.Process(pid)
                gpus.update(cluster._client.run(os.getenv, "CUDA_VISIBLE_DEVICES"))
            for process in (psutil.Process(), *processes.values()):
                sockets = set(process.net_connections()) - before
                listening.update(s.laddr for s in sockets if s.status == psutil.CONN_LISTEN)
            assert cluster._client.scheduler.address.startswith("tls://")
            processes[worker].kill()
        start(cluster, worker, job)

    monkeypatch.setattr(machine, "gpus", lambda: ["GPU-a", "GPU-b"])
    monkeypatch.setattr(Cluster, "start", kill_the_first)
    assert morphstore.sweep(three, **flags, workers="gpus").equals(wanted)
    assert "Worker 1 left the cluster. Trying the rest of case_noun/Aa again." in notices.text
    assert sorted(gpus.values()) == ["GPU-a", "GPU-b"]
    assert all(address.startswith("tls://") for address in gpus)
    assert len(listening) > 4
    assert {address.ip for address in listening} == {"127.0.0.1"}
    assert not any(process.is_running() for process in processes.values())


def test_workers_start_and_close_quietly_despite_ctrl_c_and_a_slow_scheduler(capfd):
    with local.local_client(load_study(".", {"workers": 1, "device": "cpu"})) as client:
        (pid,) = client.run(os.getpid).values()
        os.kill(pid, signal.SIGINT)
        client.cluster.scheduler.handlers["heartbeat_worker"] = lambda **_: asyncio.sleep(5)
        time.sleep(1.2)  # Dask's workers would send one each second
        assert list(client.run(os.getpid).values()) == [pid]
    assert "Traceback" not in capfd.readouterr().err


@pytest.mark.parametrize(
    ("visible", "flags", "wanted"),
    [
        (None, {"workers": "gpus"}, ["0", "1"]),
        ("5, 7", {"workers": "gpus"}, ["5", "7"]),
        ("5,7", {"workers": 3}, ["5", "7", "5"]),
        ("5,7", {"workers": 2, "device": "cpu"}, [None, None]),
    ],
)
def test_workers_take_the_visible_gpus_in_turn(monkeypatch, visible, flags, wanted):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert local.worker_gpus(load_study(".", flags)) == wanted


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"workers": "gpus", "device": "cpu"}, "--workers: gpus needs GPUs"),
        ({"workers": 0}, "--workers: 0 is neither"),
        ({"workers": 2, "scheduler": "tcp://127.0.0.1:1"}, "has workers of its own"),
        ({"scheduler": 3}, "--scheduler: 3 is no scheduler"),
        ({"scheduler": "absent.json"}, "--scheduler: .*no such file"),
    ],
)
def test_a_wrong_choice_of_workers_is_refused(task, flags, message):
    with pytest.raises(morphstore.InputError, match=message):
        morphstore.sweep(task, model="majority", **flags)


SIGNALS = [
    (signal.SIGINT, {"workers": 1}, False, 130),
    (signal.SIGTERM, {}, True, -signal.SIGTERM),
    (signal.SIGTERM, {"scheduler": "local"}, False, 130),
    (signal.SIGTERM, {}, False, 130),
    (signal.SIGTERM, {"workers": 2}, True, -signal.SIGTERM),
    (signal.SIGKILL, {"workers": 1}, False, -signal.SIGKILL),
]


@pytest.mark.parametrize(
    ("number", "executor", "program", "status"), SIGNALS[: None if FULL else 3]
)
def test_a_signal_publishes_finished_work_and_leaves_no_process(
    task, quick, number, executor, program, status
):
    """The script has no `if __name__ == "__main__":`."""
    flags = quick | {"seeds": 10_000, "max_epochs": 200, "batch_size": 1, "backend": "cpu"}
    morphstore.extract(task, **quick)
    flags |= executor | {"device": "cpu"}
    words = ["sweep", str(task), *(f"--{n.replace('_', '-')}={v}" for n, v in flags.items())]
    Path("script.py").write_text(
        "import morphstore.cli.main as m, morphstore.progress as p; p._LINE_SECONDS = 0.2; "
        + (f"m.morphstore.sweep({str(task)!r}, **{flags!r})" if program else "m.main()")
    )
    log, deadline = Path("log"), time.monotonic() + PATIENCE
    with log.open("w") as file:
        process = subprocess.Popen([sys.executable, "script.py", *words], stderr=file)
    while "Training probes: " not in log.read_text():
        assert (process.poll(), time.monotonic() < deadline) == (None, True), log.read_text()
        time.sleep(0.05)
    family = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(number)
    for member in family if number != signal.SIGKILL else ():  # as SLURM and terminals do
        member.send_signal(number)
    time.sleep(0.01)
    process.send_signal(number)
    assert process.wait(PATIENCE) == status
    while any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in family):
        assert time.monotonic() < deadline
        time.sleep(0.05)

    text = log.read_bytes().decode()
    assert not any(part in text for part in ("Traceback", "Waiting", "\x1b", "\r")), text
    shown = int(text.rpartition("Training probes: ")[2].partition(" of")[0].replace(",", ""))
    if number != signal.SIGKILL:
        assert shown <= morphstore.store_ls()["rows"][1] < 10_000


@pytest.mark.parametrize(
    ("line", "folder", "limit", "used"),
    [
        ("0::", ".", "memory.max", "anon"),
        ("4:memory:", "memory", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_a_job_s_memory_is_that_of_its_control_group(monkeypatch, line, folder, limit, used):
    Path("cgroup").write_text(f"5:cpu:/other\n{line}/job/step\n")
    for group, value in (("job", "5000"), ("job/step", "max")):
        Path(folder, group).mkdir(parents=True)
        Path(folder, group, limit).write_text(f"{value}\n")
        Path(folder, group, "memory.stat").write_text(f"file 3000\n{used} 1200\n")
    monkeypatch.setattr(machine, "_GROUPS", Path("cgroup"))
    monkeypatch.setattr(machine, "_GROUP_ROOT", Path())
    assert machine.free_memory() == 3800


def test_a_worker_that_is_slow_to_exit_can_be_killed():
    local.register_loky()
    process = multiprocessing.get_context("loky").Process(target=time.sleep, args=(60,))
    process.start()
    process.kill()
    process.join(30)
    assert process.exitcode == -signal.SIGKILL
