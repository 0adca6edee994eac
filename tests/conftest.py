import gc
import logging
import os
import secrets
import signal
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import pytest
from hypothesis import settings
from support import buckets, models, pictures, tasks

from morphstore.cli.main import main
from morphstore.probes.cuda import discovery, selfcheck
from morphstore.progress import log

settings.register_profile("seeded", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("seeded")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
os.environ["MPLCONFIGDIR"] = matplotlib.get_cachedir()  # or each subprocess lists the fonts again
gc.set_threshold(50_000)  # a full collection walks all of torch and transformers


@pytest.fixture(autouse=True)
def _no_hardware(request, monkeypatch):
    """Only the tests that say so train on a real GPU, so the rest mean the same everywhere."""
    discovery.find_gpu.cache_clear()
    if "hardware" not in request.node.name:
        hidden = discovery.Obstacle("absent", "the tests hide it")
        monkeypatch.setattr(discovery, "open_gpu", lambda kernel, device: hidden)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Each test runs in an empty folder, so the default store is its own."""
    monkeypatch.delenv("MORPHSTORE_STORE", raising=False)
    monkeypatch.delenv("MORPHSTORE_BASE", raising=False)
    monkeypatch.delenv("MORPHSTORE_KERNEL", raising=False)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")  # boto3 would ask there for a role
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("morphstore.interrupts._heard", [])


@pytest.fixture(autouse=True)
def _same_verbosity():
    """An example or a tool that quietens the log does so for its own test alone."""
    level = log.level
    yield
    log.setLevel(level)


@pytest.fixture(autouse=True)
def _blank_pictures(request):
    with nullcontext() if request.node.get_closest_marker("renders") else pictures.rendering():
        yield


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    return models.save_bert(tmp_path_factory.mktemp("models") / "bert")


@pytest.fixture(scope="session")
def roberta(tmp_path_factory):
    return models.save_roberta(tmp_path_factory.mktemp("models") / "roberta")


@pytest.fixture
def task(tmp_path):
    return tasks.write_task(tmp_path / "case_noun" / "Toy")


@pytest.fixture
def three(tmp_path):
    """A folder of tasks."""
    for seed, language in enumerate(("Aa", "Bb", "Cc")):
        tasks.write_task(tmp_path / "tasks" / "case_noun" / language, seed)
    return tmp_path / "tasks"


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with buckets.server(tmp_path_factory.mktemp("seaweedfs")) as endpoint:
        yield endpoint


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """The URL of a store that does not exist yet."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in buckets.environment(s3_server).items():
        monkeypatch.setenv(name, value)
    return f"s3://{buckets.NAME}/{secrets.token_hex(4)}/lab.zarr"


@pytest.fixture(params=["folder", "bucket"])
def place(request):
    """Of a store, on each medium."""
    return request.getfixturevalue("bucket") if request.param == "bucket" else Path("lab.zarr")


@pytest.fixture
def quick(bert):
    """Keywords for a study that runs in milliseconds."""
    return {"model": f"tiny={bert}", "precision": "float32", "seeds": 2, "max_epochs": 3}


@pytest.fixture
def thorough(quick):
    """Keywords for a study whose probes learn the toy task."""
    return quick | {"model": models.save_bag_of_words(Path("bag")), "max_epochs": 60, "lr": 0.02}


@pytest.fixture
def encoded(monkeypatch):
    """Every request that reaches a model."""
    from morphstore.encoders.forward import Encoder

    requests, encode = [], Encoder.encode

    def spy(self, new, *depth):
        requests.extend(new)
        return encode(self, new, *depth)

    monkeypatch.setattr(Encoder, "encode", spy)
    return requests


@pytest.fixture
def checked_gpu(monkeypatch):
    """An emulated GPU, which `--backend auto` finds."""
    from support.gpu import EmulatedGpu

    gpu = EmulatedGpu()
    monkeypatch.setattr(discovery, "load_kernel", lambda: gpu.kernel)
    monkeypatch.setattr(discovery, "open_gpu", lambda kernel, device: gpu)
    return gpu


@pytest.fixture
def gpu(checked_gpu, monkeypatch):
    """The same without the self-check, which takes a second."""
    monkeypatch.setattr(selfcheck, "compare", lambda backend: None)
    return checked_gpu


@pytest.fixture
def notices(caplog, monkeypatch):
    monkeypatch.setattr(log, "propagate", True)
    caplog.set_level(logging.INFO, log.name)
    return caplog


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("MORPHSTORE_TEST_DATA"):
        pytest.skip("MORPHSTORE_TEST_DATA does not name the folder of real tasks")
    return Path(__file__).parents[1] / os.environ["MORPHSTORE_TEST_DATA"]


@pytest.fixture
def run(monkeypatch, capsys):
    """Run the command line. Any exception but an exit fails the test, as a traceback should."""

    def run(*words):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["morphstore", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return run
