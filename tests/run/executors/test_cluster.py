"""Real Dask workers, on 127.0.0.1."""

import json
import os
import signal
import subprocess
from pathlib import Path

import dask.config
import distributed
import psutil
import pytest
from support import buckets
from support.runner import need

import morphstore
from morphstore.run.executors import cluster
from morphstore.run.executors.worker import Report


def local_cluster(**options):
    own = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    return distributed.LocalCluster(**own | options, worker_dashboard_address="127.0.0.1:0")


def on_first_progress(monkeypatch, act):
    """Once a worker has trained a probe, and has others to go."""
    news, acted = cluster.Cluster.news, []

    def watched(crew):
        for worker, item in news(crew):
            if isinstance(item, Report) and item.trained and not acted:
                acted.append(worker)
                act(crew._client, worker)
            yield worker, item

    monkeypatch.setattr(cluster.Cluster, "news", watched)
    return acted


@pytest.fixture
def slow(quick):
    """A task takes long enough to be caught midway."""
    return quick | {"seeds": 200, "max_epochs": 200, "batch_size": 1, "backend": "cpu"}


def test_worker_processes_give_the_single_process_results_though_one_is_killed(
    three, slow, monkeypatch, notices
):
    wanted, listening = morphstore.sweep(three, **slow, store="alone", threads=1), set()
    before = set(psutil.Process().children(recursive=True))

    def kill(client, worker):
        for process in {psutil.Process(), *psutil.Process().children(recursive=True)} - before:
            sockets = process.net_connections()
            listening.update(s.laddr for s in sockets if s.status == psutil.CONN_LISTEN)
        os.kill(pids[worker], signal.SIGKILL)

    pids, start = {}, cluster.Cluster.start

    def note_pid(crew, worker, job):
        pids.update(crew._client.run(os.getpid, workers=[worker]))
        start(crew, worker, job)

    monkeypatch.setattr(cluster.Cluster, "start", note_pid)
    killed = on_first_progress(monkeypatch, kill)
    assert morphstore.sweep(three, **slow, scheduler="local", workers=2, threads=1).equals(wanted)
    assert f"{killed[0]} left the cluster. Trying the rest" in notices.text
    assert len(listening) > 4
    assert {address.ip for address in listening} == {"127.0.0.1"}


def test_ctrl_c_keeps_the_workers_results_and_the_user_s_client(task, slow, monkeypatch):
    def interrupt(client, worker):
        raise KeyboardInterrupt

    with (
        local_cluster(processes=False, n_workers=1, protocol="tcp") as place,
        distributed.Client(place) as client,
    ):
        with monkeypatch.context() as patch:
            on_first_progress(patch, interrupt)
            with pytest.raises(KeyboardInterrupt):
                morphstore.sweep(task, **slow | {"seeds": 5000}, scheduler=client)
        assert 0 < morphstore.store_ls()["rows"][1] < 5000
        assert not cluster._workers

        Path("s.toml").write_text(
            'tasks = "."\n[[grid]]\nmodel = "majority"\n[[grid]]\nmodel = "majority"'
        )
        assert len(morphstore.sweep("s.toml", scheduler=client)) == 1
        Path("scheduler.json").write_text(json.dumps({"address": place.scheduler_address}))
        flags = {"model": "majority", "scheduler": "scheduler.json", "store": "other"}
        assert len(morphstore.sweep(task, **flags)) == 1
    with pytest.raises(morphstore.MorphstoreError, match="the client is closed"):
        morphstore.sweep(task, model="majority", scheduler=client, store="third")


def test_tls_settings_pass_through(task):
    command = [need("openssl", "certificates"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    names = ["-subj", "/CN=test", "-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run([*command, *names], check=True, capture_output=True)
    tls = {"distributed.comm.tls.ca-file": "cert.pem", "distributed.comm.require-encryption": True}
    for role in ("client", "scheduler", "worker"):
        tls |= {f"distributed.comm.tls.{role}.{part}": f"{part}.pem" for part in ("key", "cert")}
    with dask.config.set(tls):
        place = local_cluster(processes=False, n_workers=1, protocol="tls")
    with place:
        flags = {"model": "majority", "scheduler": place.scheduler_address}
        with pytest.raises(morphstore.InputError, match="needs certificates"):
            morphstore.sweep(task, **flags)
        with dask.config.set(tls):
            assert len(morphstore.sweep(task, **flags)) == 1


def test_a_scheduler_that_does_not_answer_is_named_and_a_dry_run_needs_none(task, quick):
    address = f"tcp://127.0.0.1:{buckets.free_ports(1)[0]}"
    flags = quick | {"scheduler": address, "precision": "auto", "device": "cuda", "backend": "auto"}
    assert morphstore.sweep(task, **flags, dry_run=True)["probes_to_train"].tolist() == [2]
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}),
        pytest.raises(morphstore.InputError, match=f"--scheduler: cannot use {address}"),
    ):
        morphstore.sweep(task, **flags)
