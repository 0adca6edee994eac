import os
import socket

import pytest
from huggingface_hub import constants
from support import servers


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Every source points here, in this process and its children, and no other host resolves."""
    resolve = socket.getaddrinfo

    def local_only(host, *rest, **options):
        if host != "127.0.0.1":
            pytest.fail(f"A test asked for {host}")
        return resolve(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", local_only)
    for name in list(os.environ):
        if name.startswith("HF_") or name == "MORPHSTORE_CACHE":
            monkeypatch.delenv(name)
    with servers.serving() as server:
        for name in ("MORPHSTORE_MIRROR", "HF_ENDPOINT"):
            monkeypatch.setenv(name, server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hf" / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        for name in ("HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_IMPLICIT_TOKEN"):
            monkeypatch.setenv(name, "1")
            monkeypatch.setattr(constants, name, True)
        yield server


@pytest.fixture
def cache(tmp_path):
    """The default one, for tasks and treebanks."""
    return tmp_path / "cache" / "morphstore" / "downloads"
