"""A cluster that the user has started, on 127.0.0.1."""

import json
import subprocess
from pathlib import Path

import dask.config
import distributed
import pytest
from support import buckets
from support.runner import need

import morphstore
from morphstore.run.executors import cluster
from morphstore.run.executors.worker import Report


def local_cluster(protocol):
    """Its worker is a thread of this process."""
    own = dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")
    own |= {"host": "127.0.0.1", "n_workers": 1, "threads_per_worker": 1, "memory_limit": None}
    return distributed.LocalCluster(**own, processes=False, protocol=protocol)


@pytest.fixture(scope="module")
def client():
    with local_cluster("tcp") as place, distributed.Client(place, set_as_default=False) as client:
        yield client


def test_a_worker_chooses_the_precision_and_sends_notices(
    task, quick, client, monkeypatch, notices
):
    def fastest(device):
        asked.append(distributed.get_worker().name)
        return "float32"

    asked = []
    monkeypatch.setattr("morphstore.encoders.precision.fastest_precision", fastest)
    assert len(morphstore.sweep(task, **quick | {"precision": "auto"}, scheduler=client)) == 2
    assert asked == [0]
    assert "Worker 0: Loading" in notices.text
    assert "Encoded 120 rows and trained 2 probes" in notices.text


def test_ctrl_c_keeps_the_workers_results_and_the_user_s_client(task, quick, client, monkeypatch):
    flags = quick | {"seeds": 2000, "max_epochs": 200, "batch_size": 1, "backend": "cpu"}
    news, told = cluster.Cluster.news, []

    def interrupted(self):
        for worker, item in news(self):
            if isinstance(item, Report) and item.trained and not told:
                told.append(item.trained)
                raise KeyboardInterrupt
            yield worker, item

    monkeypatch.setattr(cluster.Cluster, "news", interrupted)
    monkeypatch.setattr("morphstore.run.executors.worker._REPORT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        morphstore.sweep(task, **flags, scheduler=client)
    assert told[0] <= morphstore.store_ls()["rows"][1] < 2000
    assert not cluster._workers
    assert client.status == "running"


def test_a_scheduler_is_a_client_or_a_file(task, client):
    Path("s.toml").write_text(
        'tasks = "."\n[[grid]]\nmodel = "majority"\n[[grid]]\nmodel = "majority"'
    )
    assert len(morphstore.sweep("s.toml", scheduler=client)) == 1
    Path("scheduler.json").write_text(json.dumps({"address": client.scheduler.address}))
    flags = {"model": "majority", "scheduler": "scheduler.json", "store": "other"}
    assert len(morphstore.sweep(task, **flags)) == 1
    (closed := distributed.Client(client.scheduler.address, set_as_default=False)).close()
    with pytest.raises(morphstore.MorphstoreError, match="the client is closed"):
        morphstore.sweep(task, model="majority", scheduler=closed, store="third")


def test_tls_settings_pass_through(task):
    command = [need("openssl", "certificates"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    names = ["-subj", "/CN=test", "-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run([*command, *names], check=True, capture_output=True)
    tls = {"distributed.comm.tls.ca-file": "cert.pem", "distributed.comm.require-encryption": True}
    for role in ("client", "scheduler", "worker"):
        tls |= {f"distributed.comm.tls.{role}.{part}": f"{part}.pem" for part in ("key", "cert")}
    with dask.config.set(tls):
        place = local_cluster("tls")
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
